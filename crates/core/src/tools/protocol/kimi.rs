//! Kimi Code's protocol.

use serde_json::json;

use super::claude::has_no_error;
use super::{Capabilities, HookResponse, PayloadSchema, Protocol, Reply};
use crate::hook::{ShellKind, Stage};

pub(crate) static KIMI: Protocol = Protocol {
    // In a headless run, `ask` lets the call run.
    capabilities: Capabilities {
        can_rewrite: true,
        context_after_tool: true,
        context_at_start: true,
        context_at_prompt: true,
        reports_failure: true,
        reports_last_message: true,
        ..Capabilities::NONE
    },
    schema: PayloadSchema {
        is_main_agent: |payload| payload.get_string(&["/agent_id"]) == Some("main"),
        output: &["/tool_output", "/error/message"],
        succeeded: has_no_error,
        last_message: &["/response_text"],
        windows_shell: ShellKind::Bash,
        ..PayloadSchema::COMMON
    },
    format_reply,
};

/// `permissionDecision` also continues a turn.
fn format_reply(response: &HookResponse) -> Reply {
    let context_key =
        if response.stage == Stage::PostTool { "appendToolOutput" } else { "additionalContext" };
    let reply = Reply::from_json(json!({
        "hookSpecificOutput": {
            "permissionDecision": response.get_deny_decision("deny"),
            "permissionDecisionReason": response.deny_reason,
            "updatedInput": response.arguments,
            context_key: response.context,
        },
    }));
    Reply { stderr: response.notice.clone().unwrap_or_default(), ..reply }
}
