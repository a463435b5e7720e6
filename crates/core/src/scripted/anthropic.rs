//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{Request, Response, Step, WireFormat, as_array_items};

pub(super) static MESSAGES: WireFormat = WireFormat {
    endpoint_suffix: "/messages",
    history_key: "messages",
    limit_error: r#"{"type":"error","error":{"type":"rate_limit_error","message":"The limit is reached."}}"#,
    get_tool_results,
    build_response,
};

fn get_tool_results(message: &Value) -> Vec<&Value> {
    let blocks = as_array_items(&message["content"]).iter();
    blocks.filter(|block| block["type"] == "tool_result").map(|block| &block["content"]).collect()
}

fn build_response(request: &Request, request_number: usize, step: &Step) -> Response {
    let (block, delta, stop_reason) = match step {
        Step::Call { tool, arguments } => (
            json!({ "type": "tool_use", "id": format!("toolu_{request_number}"), "name": tool, "input": {} }),
            json!({ "type": "input_json_delta", "partial_json": arguments.to_string() }),
            "tool_use",
        ),
        Step::Message(text) => (
            json!({ "type": "text", "text": "" }),
            json!({ "type": "text_delta", "text": text }),
            "end_turn",
        ),
    };
    let usage = json!({ "input_tokens": 0, "output_tokens": 0 });
    let message = json!({
        "type": "message",
        "id": format!("msg_{request_number}"),
        "model": request.body["model"],
        "role": "assistant",
        "content": [],
        "usage": usage,
    });
    Response::events(&[
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop_reason }, "usage": usage }),
        json!({ "type": "message_stop" }),
    ])
}
