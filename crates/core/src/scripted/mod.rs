//! A scripted model that implements the wire formats of agent tools.

mod anthropic;
mod calls;
mod chat;
mod gemini;
mod responses;

pub use calls::{CallTemplate, CallTemplates};
use serde_json::Value;

/// The model's response to one request.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// A tool call. If `arguments` is a string, the call is free-form, such as a patch.
    Call { tool: String, arguments: Value },
    /// Ends the turn.
    Message(String),
}

/// One wire format.
#[derive(Debug)]
struct WireFormat {
    /// The suffix of the request path.
    endpoint_suffix: &'static str,
    /// The key of the conversation history in the request body.
    history_key: &'static str,
    /// The body of the error that reports the usage limit.
    limit_error: &'static str,
    /// Returns the tool results in one history entry.
    get_tool_results: fn(&Value) -> Vec<&Value>,
    /// Builds the response to a request. The request number makes its ids unique.
    build_response: fn(&Request, usize, &Step) -> Response,
}

static WIRE_FORMATS: [&WireFormat; 5] = [
    &anthropic::MESSAGES,
    &responses::RESPONSES,
    &chat::CHAT,
    &gemini::STREAMING,
    &gemini::NON_STREAMING,
];

/// A request from a tool to the model.
#[derive(Clone, Debug)]
pub struct Request {
    wire_format: &'static WireFormat,
    pub body: Value,
}

#[derive(Debug)]
pub struct Response {
    pub content_type: &'static str,
    pub body: String,
}

impl Request {
    /// Parses a request to `url`. Returns `None` unless it is a valid completion request.
    pub fn parse(url: &str, body: &[u8]) -> Option<Self> {
        let path = url.split('?').next()?;
        let wire_format =
            WIRE_FORMATS.iter().find(|wire_format| path.ends_with(wire_format.endpoint_suffix))?;
        Some(Self { wire_format, body: serde_json::from_slice(body).ok()? })
    }

    /// Returns the names of the available tools.
    pub fn list_tool_names(&self) -> Vec<&str> {
        let tools = as_array_items(&self.body["tools"]).iter();
        let declarations = tools.flat_map(|tool| match tool.get("functionDeclarations") {
            Some(group) => as_array_items(group),
            None => std::slice::from_ref(tool.get("function").unwrap_or(tool)),
        });
        declarations.filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// Returns `true` for a request outside the conversation, such as title generation. It offers
    /// no tool, or only the one that takes its answer.
    pub fn is_auxiliary(&self) -> bool {
        self.list_tool_names().len() < 2
    }

    /// Returns the result of each tool call in the history, in order. A later user message that
    /// cites the id of the call, as some tools send a hook's reason, is appended to its result.
    pub fn get_tool_results(&self) -> Vec<String> {
        let (mut results, mut call_id) = (Vec::new(), None);
        for entry in as_array_items(&self.body[self.wire_format.history_key]) {
            results
                .extend((self.wire_format.get_tool_results)(entry).into_iter().map(extract_text));
            call_id = entry["tool_call_id"].as_str().or(call_id);
            if entry["role"] == "user"
                && let (Some(result), Some(call_id)) = (results.last_mut(), call_id)
                && let text = extract_text(&entry["content"])
                && text.contains(call_id)
            {
                *result = format!("{result}\n{text}");
            }
        }
        results
    }

    /// Returns all text in the request body, without JSON escapes.
    pub fn to_text(&self) -> String {
        extract_text(&self.body)
    }

    /// Returns the body of a response with status 429, which reports the usage limit.
    pub fn get_limit_error(&self) -> &'static str {
        self.wire_format.limit_error
    }

    pub fn build_response(&self, request_number: usize, step: &Step) -> Response {
        (self.wire_format.build_response)(self, request_number, step)
    }
}

impl Response {
    fn from_json(value: &Value) -> Self {
        Self { content_type: "application/json", body: value.to_string() }
    }

    /// Creates a stream of server-sent `events`, each named after its `type` if it has one.
    fn events(events: &[Value]) -> Self {
        let event = |event: &Value| match event["type"].as_str() {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        };
        Self { content_type: "text/event-stream", body: events.iter().map(event).collect() }
    }
}

fn as_array_items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Returns every string in `value`, one per line, except the values of `type` keys.
fn extract_text(value: &Value) -> String {
    let parts: Vec<_> = match value {
        Value::String(string) => return string.clone(),
        Value::Array(list) => list.iter().collect(),
        Value::Object(fields) => {
            fields.iter().filter(|(key, _)| *key != "type").map(|(_, part)| part).collect()
        }
        _ => Vec::new(),
    };
    parts
        .into_iter()
        .map(extract_text)
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check_round_trip(url: &str, body: Value) {
        let request = Request::parse(url, body.to_string().as_bytes()).unwrap();
        assert_eq!(request.list_tool_names(), ["shell"]);
        assert_eq!(request.get_tool_results(), ["say \"no\""]);
        let call = Step::Call { tool: "shell".into(), arguments: json!({ "command": "true" }) };
        assert!(request.build_response(1, &call).body.contains(r#""name":"shell""#));
        assert!(
            request.build_response(2, &Step::Message("over".into())).body.contains(r#":"over""#)
        );
    }

    #[test]
    fn handles_anthropic_messages_api() {
        let result =
            json!({ "type": "tool_result", "content": [{ "type": "text", "text": "say \"no\"" }] });
        let messages = json!([{ "content": "go" }, { "content": [result] }, { "role": "system" }]);
        check_round_trip(
            "/v1/messages?beta=true",
            json!({ "tools": [{ "name": "shell" }], "messages": messages }),
        );
    }

    #[test]
    fn handles_responses_api() {
        let input = json!([{ "type": "message" }, { "type": "custom_tool_call_output", "output": "say \"no\"" }]);
        check_round_trip(
            "/v1/responses",
            json!({ "tools": [{ "name": "shell" }], "input": input }),
        );
    }

    #[test]
    fn handles_chat_completions_api() {
        let list_tool_names = json!([{ "function": { "name": "shell" } }]);
        let messages = json!([{ "role": "user" }, { "role": "tool", "content": "say \"no\"" }]);
        for stream in [true, false] {
            check_round_trip(
                "/v1/chat/completions",
                json!({ "tools": list_tool_names, "messages": messages, "stream": stream }),
            );
        }
    }

    #[test]
    fn handles_generate_content_api() {
        let list_tool_names = json!([{ "functionDeclarations": [{ "name": "shell" }] }]);
        let part = json!({ "functionResponse": { "response": { "error": "say \"no\"" } } });
        for url in
            ["/v1beta/models/m:streamGenerateContent?alt=sse", "/v1beta/models/m:generateContent"]
        {
            check_round_trip(
                url,
                json!({ "tools": list_tool_names, "contents": [{ "parts": [part] }] }),
            );
        }
    }

    #[test]
    fn user_message_that_cites_a_call_is_part_of_its_result() {
        let messages = json!([
            { "role": "tool", "tool_call_id": "c1", "content": "failed" },
            { "role": "user", "content": "c1 was denied" },
            { "role": "user", "content": "go on" },
        ]);
        let body = json!({ "messages": messages }).to_string();
        let request = Request::parse("/chat/completions", body.as_bytes()).unwrap();
        assert_eq!(request.get_tool_results(), ["failed\nc1 was denied"]);
    }

    #[test]
    fn parse_rejects_non_completion_requests() {
        assert!(Request::parse("/v1/messages/count_tokens", b"{}").is_none());
        assert!(Request::parse("/v1/messages", b"junk").is_none());
    }
}
