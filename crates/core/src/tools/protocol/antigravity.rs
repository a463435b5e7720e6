//! Antigravity's protocol.

use serde_json::json;

use super::{Capabilities, PayloadSchema, Protocol, Reply};
use crate::hook::Stage;

pub(crate) static ANTIGRAVITY: Protocol = Protocol {
    capabilities: Capabilities::NONE,
    schema: PayloadSchema {
        session: &["/conversationId"],
        cwd: &["/workspacePaths/0"],
        tool: &["/toolCall/name"],
        arguments: &["/toolCall/args"],
        ..PayloadSchema::COMMON
    },
    format_reply: |response| {
        let decision = match response.stage {
            // A decision is required, and `allow` would skip the user's permission prompt.
            Stage::PreTool => response.get_deny_decision("deny").or(Some("ask")),
            _ => response.get_deny_decision("continue"),
        };
        Reply::from_json(json!({ "decision": decision, "reason": response.deny_reason }))
    },
};
