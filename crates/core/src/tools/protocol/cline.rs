//! Cline's protocol, in the forms of its SDK and of its editor extension.

use serde_json::{Value, json};

use super::{Capabilities, HookResponse, PayloadSchema, Protocol, Reply};

pub(crate) static CLINE: Protocol = Protocol {
    capabilities: Capabilities {
        context_after_tool: true,
        context_before_tool: true,
        reports_failure: true,
        ..Capabilities::NONE
    },
    schema: PayloadSchema {
        session: &["/taskId"],
        cwd: &["/workspaceRoots/0"],
        tool: &[
            "/tool_call/name",
            "/tool_result/name",
            "/preToolUse/toolName",
            "/postToolUse/toolName",
        ],
        arguments: &[
            "/tool_call/input",
            "/tool_result/input",
            "/preToolUse/parameters",
            "/postToolUse/parameters",
        ],
        is_main_agent: |payload| payload.get_value(&["/parent_agent_id"]).is_none(),
        output: &["/postToolUse/result"],
        succeeded: |payload, _| {
            // `run_commands` reports one result per command.
            let results = payload.get_value(&["/tool_result/output"]).and_then(Value::as_array);
            let has_failed = results.into_iter().flatten().any(|result| result["success"] == false);
            Some(payload.get_value(&["/postToolUse/success"])?.as_bool()? && !has_failed)
        },
        injected_prompt_prefixes: &["[SYSTEM] "],
        ..PayloadSchema::COMMON
    },
    format_reply,
};

/// `cancel` ends the run and the CLI does not show its reason, so where possible a denial replaces
/// the arguments instead.
fn format_reply(response: &HookResponse) -> Reply {
    if let (Some(reason), Some(arguments)) =
        (&response.deny_reason, build_failing_arguments(response))
    {
        let reply =
            json!({ "cancel": false, "overrideInput": arguments, "contextModification": reason });
        return Reply { stdout: reply.to_string(), ..Reply::default() };
    }
    Reply::from_json(json!({
        "cancel": response.deny_reason.is_some(),
        "errorMessage": response.deny_reason,
        "contextModification": response.context,
    }))
}

/// Returns arguments with which the call fails without an effect. Only the SDK, which sends
/// `tool_call`, accepts replaced arguments.
fn build_failing_arguments(response: &HookResponse) -> Option<Value> {
    match response.payload.get_string(&["/tool_call/name"])? {
        "run_commands" => Some(json!({ "commands": ["exit 1"] })),
        "editor" | "apply_patch" | "read_files" => Some(json!({})),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hook::Stage;
    use crate::tools::find_tool;
    use crate::tools::protocol::Payload;

    #[test]
    fn injected_message_is_not_a_prompt() {
        let tool = find_tool("cline").unwrap();
        let parse_prompt = |prompt: &str| {
            let payload = json!({ "userPromptSubmit": { "prompt": prompt } }).to_string();
            let payload = Payload::parse(payload.as_bytes()).unwrap();
            payload.to_event(Stage::Prompt, tool.hooks.as_ref().unwrap(), tool).unwrap().prompt
        };
        assert_eq!(parse_prompt("Fix it").unwrap(), "Fix it");
        assert_eq!(parse_prompt("[SYSTEM] This run is not complete"), None);
    }
}
