//! OpenAI's Responses API.

use serde_json::{Value, json};

use super::{Request, Response, Step, WireFormat};

pub(super) static RESPONSES: WireFormat = WireFormat {
    endpoint_suffix: "/responses",
    history_key: "input",
    limit_error: r#"{"error":{"type":"usage_limit_reached","message":"The limit is reached."}}"#,
    get_tool_results,
    build_response,
};

fn get_tool_results(item: &Value) -> Vec<&Value> {
    let is_result = item["type"].as_str().is_some_and(|kind| kind.ends_with("_call_output"));
    item.get("output").filter(|_| is_result).into_iter().collect()
}

fn build_response(_: &Request, request_number: usize, step: &Step) -> Response {
    let (id, call_id) = (format!("resp_{request_number}"), format!("call_{request_number}"));
    let item = match step {
        Step::Call { tool, arguments: Value::String(input) } => {
            json!({ "type": "custom_tool_call", "name": tool, "call_id": call_id, "input": input })
        }
        Step::Call { tool, arguments } => json!({
            "type": "function_call",
            "name": tool,
            "call_id": call_id,
            "arguments": arguments.to_string(),
        }),
        Step::Message(text) => json!({
            "type": "message",
            "id": format!("msg_{request_number}"),
            "role": "assistant",
            "content": [{ "type": "output_text", "text": text }],
        }),
    };
    let usage = json!({ "input_tokens": 0, "output_tokens": 0, "total_tokens": 0 });
    Response::events(&[
        json!({ "type": "response.created", "response": { "id": id } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": id, "usage": usage } }),
    ])
}
