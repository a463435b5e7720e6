//! Extracts the denied calls, errors and cost from each tool's output.

use serde_json::Value;

use super::Audit;

fn parse_events(output: &str) -> impl Iterator<Item = Value> {
    output.lines().filter_map(|line| line.parse().ok())
}

fn iter_array(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn to_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn sum_tokens(usage: &Value, keys: &[&str]) -> Option<u64> {
    keys.iter().filter_map(|key| usage[key].as_u64()).reduce(u64::saturating_add)
}

/// Parses Claude Code's output. Calls to unavailable tools are missing from `permission_denials`,
/// so they are detected by name.
pub(in crate::tools) fn audit_claude(stdout: &str, _: &str) -> Audit {
    const ALLOWED_TOOLS: [&str; 4] = ["Read", "Grep", "Glob", "StructuredOutput"];
    let events: Vec<_> = parse_events(stdout).collect();
    let result = events.iter().rfind(|event| event["type"] == "result").unwrap_or(&Value::Null);
    let is_denied = |call: &&Value| {
        !ALLOWED_TOOLS.iter().any(|name| call["name"] == *name)
            || iter_array(&result["permission_denials"])
                .any(|denial| denial["tool_use_id"] == call["id"])
    };
    let blocks = events.iter().flat_map(|event| iter_array(&event["message"]["content"]));
    let calls = blocks.filter(|block| block["type"] == "tool_use").filter(is_denied);
    let usage_keys =
        ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
    Audit {
        denied_calls: calls
            .map(|call| format!("{} {}", to_text(&call["name"]), call["input"]))
            .collect(),
        error: (result["is_error"] == true)
            .then(|| to_text(result.get("result").unwrap_or(&result["subtype"]))),
        token_count: sum_tokens(&result["usage"], &usage_keys),
        cost_usd: result["total_cost_usd"].as_f64(),
    }
}

/// Parses Codex's output. A command that the sandbox blocks appears only in the log on `stderr`,
/// not in the events.
pub(in crate::tools) fn audit_codex(stdout: &str, stderr: &str) -> Audit {
    let mut audit = Audit::default();
    for event in parse_events(stdout) {
        audit.token_count =
            sum_tokens(&event["usage"], &["input_tokens", "output_tokens"]).or(audit.token_count);
        // If the sandbox fails to start, the model cannot read any file and may still report no
        // findings.
        let output = event["item"]["aggregated_output"].as_str();
        let sandbox_error =
            output.filter(|text| text.starts_with("bwrap: ") && event["item"]["exit_code"] != 0);
        let sandbox_error =
            sandbox_error.map(|text| format!("its sandbox does not start: {}", text.trim()));
        let turn_error =
            (event["type"] == "turn.failed").then(|| to_text(&event["error"]["message"]));
        audit.error = audit.error.or(sandbox_error).or(turn_error);
    }
    let mut denied_call_ids = Vec::new();
    for (_, entry) in stderr.lines().filter_map(|line| line.split_once("codex_otel.log_only: ")) {
        let get_field = |name| entry.split(' ').find_map(|pair| pair.strip_prefix(name));
        if get_field("outcome=") == Some("denied") {
            denied_call_ids.push(get_field("call_id="));
        } else if let Some((_, remainder)) = entry.split_once(" arguments=")
            && (denied_call_ids.contains(&get_field("call_id="))
                || get_field("success=") == Some("false"))
        {
            let arguments = remainder.split(" output=").next().unwrap_or(remainder);
            audit
                .denied_calls
                .push(format!("{} {arguments}", get_field("tool_name=").unwrap_or_default()));
        }
    }
    audit
}

pub(in crate::tools) fn audit_opencode(stdout: &str, _: &str) -> Audit {
    const ALLOWED_TOOLS: [&str; 3] = ["read", "grep", "glob"];
    let mut audit = Audit::default();
    for event in parse_events(stdout) {
        let (part, state) = (&event["part"], &event["part"]["state"]);
        let error_message = state["error"].to_string().to_lowercase();
        let is_denied = ["permission", "rule which prevents"]
            .iter()
            .any(|phrase| error_message.contains(phrase));
        if event["type"] == "tool_use"
            && (is_denied || !ALLOWED_TOOLS.iter().any(|name| part["tool"] == *name))
        {
            audit.denied_calls.push(format!("{} {}", to_text(&part["tool"]), state["input"]));
        } else if event["type"] == "error" {
            let error = &event["error"];
            audit.error = Some(to_text(error.pointer("/data/message").unwrap_or(error)));
        } else if event["type"] == "step_finish" {
            let tokens = sum_tokens(&part["tokens"], &["input", "output", "reasoning"]);
            audit.token_count =
                audit.token_count.into_iter().chain(tokens).reduce(u64::saturating_add);
            audit.cost_usd =
                audit.cost_usd.into_iter().chain(part["cost"].as_f64()).reduce(|a, b| a + b);
        }
    }
    audit
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_error_flag_overrides_success_subtype() {
        let result =
            r#"{"type":"result","subtype":"success","is_error":true,"result":"Overloaded"}"#;
        assert_eq!(audit_claude(result, "").error.as_deref(), Some("Overloaded"));
    }

    #[test]
    fn sandbox_startup_error_is_reported() {
        let event = r#"{"item":{"aggregated_output":"bwrap: no namespace\n","exit_code":1}}"#;
        let error = audit_codex(&format!("{event}\n{{}}"), "").error;
        assert_eq!(error.as_deref(), Some("its sandbox does not start: bwrap: no namespace"));
    }
}
