//! The protocol of Spine's own JavaScript plugins, for tools that have no command hooks.
//!
//! A plugin forwards its callback's arguments as they are, adding `cwd`, `session_id`, `agent_id`,
//! `last_assistant_message`, `model` and, after a tool, `output_text`.

use serde_json::json;

use super::{Capabilities, HookResponse, PayloadSchema, Protocol, Reply};

const SCHEMA: PayloadSchema = PayloadSchema {
    session: &["/session_id", "/sessionID", "/input/sessionID"],
    tool: &["/tool", "/toolName", "/input/tool"],
    arguments: &["/output/args", "/input/args", "/input"],
    output: &["/output_text"],
    succeeded: |payload, _| {
        let has_failed = payload.get_value(&["/isError"]) == Some(&true.into())
            || payload.get_string(&["/status"]) == Some("error");
        payload
            .exited_with_zero(&["/output/metadata/exit", "/result/metadata/exit"])
            .or(Some(!has_failed))
    },
    ..PayloadSchema::COMMON
};

pub(crate) static PLUGIN: Protocol = Protocol {
    capabilities: Capabilities {
        can_rewrite: true,
        can_replace_output: true,
        context_after_tool: true,
        context_at_start: true,
        context_at_prompt: true,
        reports_failure: true,
        reports_last_message: true,
        reports_model: true,
        ..Capabilities::NONE
    },
    schema: SCHEMA,
    format_reply,
};

pub(crate) static AMP: Protocol =
    Protocol { capabilities: Capabilities::NONE, schema: SCHEMA, format_reply };

fn format_reply(response: &HookResponse) -> Reply {
    Reply::from_json(json!({
        "deny": response.deny_reason,
        "arguments": response.arguments,
        "output": response.output,
        "context": response.context,
        "notice": response.notice,
    }))
}
