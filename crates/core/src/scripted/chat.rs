//! OpenAI's Chat Completions API, which most other providers also implement.

use serde_json::{Value, json};

use super::{Request, Response, Step, WireFormat};

pub(super) static CHAT: WireFormat = WireFormat {
    endpoint_suffix: "/chat/completions",
    history_key: "messages",
    limit_error: r#"{"error":{"type":"insufficient_quota","code":"insufficient_quota","message":"The quota is used up."}}"#,
    get_tool_results,
    build_response,
};

fn get_tool_results(message: &Value) -> Vec<&Value> {
    message.get("content").filter(|_| message["role"] == "tool").into_iter().collect()
}

fn build_response(request: &Request, request_number: usize, step: &Step) -> Response {
    let (message, finish_reason) = match step {
        Step::Call { tool, arguments } => {
            let call = json!({
                "type": "function",
                // Mistral's clients require exactly nine alphanumeric characters.
                "id": format!("c{request_number:08}"),
                "index": 0,
                "function": { "name": tool, "arguments": arguments.to_string() },
            });
            (json!({ "role": "assistant", "tool_calls": [call] }), "tool_calls")
        }
        Step::Message(text) => (json!({ "role": "assistant", "content": text }), "stop"),
    };
    let build_completion = |object: &str, choice: Value| {
        json!({
            "object": object,
            "id": format!("chatcmpl-{request_number}"),
            "created": 1,
            "model": request.body["model"],
            "choices": [choice],
            "usage": { "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 },
        })
    };
    if request.body["stream"] != true {
        let choice = json!({ "index": 0, "message": message, "finish_reason": finish_reason });
        return Response::from_json(&build_completion("chat.completion", choice));
    }
    let choices = [
        json!({ "index": 0, "delta": message, "finish_reason": null }),
        json!({ "index": 0, "delta": {}, "finish_reason": finish_reason }),
    ];
    let mut response =
        Response::events(&choices.map(|choice| build_completion("chat.completion.chunk", choice)));
    response.body += "data: [DONE]\n\n";
    response
}
