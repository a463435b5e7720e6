//! Mistral Vibe's protocol. It accepts only JSON output with exit code 0.

use serde_json::json;

use super::{Capabilities, HookResponse, PayloadSchema, Protocol, Reply};

pub(crate) static VIBE: Protocol = Protocol {
    capabilities: Capabilities {
        can_rewrite: true,
        can_replace_output: true,
        context_after_tool: true,
        reports_failure: true,
        reports_last_message: true,
        ..Capabilities::NONE
    },
    schema: PayloadSchema {
        subagent: &["/parent_session_id"],
        output: &["/tool_output_text"],
        succeeded: |payload, _| {
            payload
                .exited_with_zero(&["/tool_output/returncode"])
                .or(Some(payload.get_string(&["/tool_status"])? == "success"))
        },
        last_message: &["/response_text"],
        ..PayloadSchema::COMMON
    },
    format_reply,
};

fn format_reply(response: &HookResponse) -> Reply {
    // After a tool call, the denial reason replaces the output.
    let reason = response.deny_reason.as_ref().or(response.output.as_ref());
    Reply::from_json(json!({
        "decision": reason.map(|_| "deny"),
        "reason": reason,
        "system_message": response.notice,
        "hook_specific_output": { "tool_input": response.arguments, "additional_context": response.context },
    }))
}
