//! Grok Build's protocol. It sends camelCase keys, and accepts Claude Code's replies.

use serde_json::json;

use super::claude::build_common_reply;
use super::{Capabilities, HookResponse, PayloadSchema, Protocol, Reply};
use crate::hook::Stage;
use crate::text;

/// Grok Build truncates the reason for a denied call after about this many characters.
const MAX_REASON_LENGTH: usize = 250;

pub(crate) static GROK: Protocol = Protocol {
    // Under `--yolo`, `ask` lets the call run.
    capabilities: Capabilities {
        can_rewrite: true,
        context_before_tool: true,
        context_after_tool: true,
        reports_failure: true,
        reports_last_message: true,
        ..Capabilities::NONE
    },
    schema: PayloadSchema {
        session: &["/sessionId"],
        tool: &["/toolName"],
        arguments: &["/toolInput"],
        output: &[
            "/toolResult/output_for_prompt",
            "/toolResult/FileContent/raw_output",
            "/toolResult",
            "/error",
        ],
        succeeded: |payload, _| {
            payload.exited_with_zero(&["/toolResult/exit_code"]).or(Some(!payload.has_key("error")))
        },
        last_message: &["/lastAssistantMessage"],
        // The event fires once more at shutdown.
        is_aborted: |payload| {
            payload.get_string(&["/reason"]).is_some_and(|reason| reason != "end_turn")
        },
        ..PayloadSchema::COMMON
    },
    format_reply,
};

fn format_reply(response: &HookResponse) -> Reply {
    Reply::from_json(match (response.stage, &response.deny_reason) {
        (Stage::PreTool, Some(reason)) => {
            json!({ "decision": "deny", "reason": shorten_reason(reason) })
        }
        _ => build_common_reply(response, json!({ "updatedInput": response.arguments })),
    })
}

/// Shortens `reason` to `MAX_REASON_LENGTH`, and keeps its `spine allow-once` command.
fn shorten_reason(reason: &str) -> String {
    let grant_command = reason
        .rfind("`spine allow-once ")
        .and_then(|start| reason[start + 1..].split_once('`'))
        .filter(|_| reason.chars().count() > MAX_REASON_LENGTH);
    let suffix = grant_command
        .map(|(command, _)| format!(" Only the user can allow it: `{command}`"))
        .unwrap_or_default();
    text::truncate(reason, MAX_REASON_LENGTH.saturating_sub(suffix.len())) + &suffix
}
