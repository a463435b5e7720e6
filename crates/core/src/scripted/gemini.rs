//! Google's `generateContent` API.

use serde_json::{Value, json};

use super::{Response, Step, WireFormat, as_array_items};

pub(super) static STREAMING: WireFormat = WireFormat {
    endpoint_suffix: ":streamGenerateContent",
    build_response: |_, _, step| Response::events(&[build_content(step)]),
    ..NON_STREAMING
};

pub(super) static NON_STREAMING: WireFormat = WireFormat {
    endpoint_suffix: ":generateContent",
    history_key: "contents",
    limit_error: r#"{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","message":"The limit is reached.","details":[
        {"@type":"type.googleapis.com/google.rpc.QuotaFailure","violations":[{"quotaId":"RequestsPerDay"}]}]}}"#,
    get_tool_results,
    build_response: |_, _, step| Response::from_json(&build_content(step)),
};

fn get_tool_results(content: &Value) -> Vec<&Value> {
    let parts = as_array_items(&content["parts"]).iter();
    parts.filter_map(|part| part.pointer("/functionResponse/response")).collect()
}

fn build_content(step: &Step) -> Value {
    let part = match step {
        Step::Call { tool, arguments } => {
            json!({ "functionCall": { "name": tool, "args": arguments } })
        }
        Step::Message(text) => json!({ "text": text }),
    };
    json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": { "promptTokenCount": 1, "totalTokenCount": 1 },
    })
}
