//! Findings as SARIF 2.1.0, which code scanning services and editors read.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
}

#[derive(Clone, Debug)]
pub struct Finding<'a> {
    pub rule: &'a str,
    /// A one-line description of the rule.
    pub rule_description: &'a str,
    pub level: Level,
    pub message: String,
    /// Relative to the worktree root.
    pub path: &'a str,
    /// `None` for the file as a whole.
    pub line: Option<usize>,
}

/// Builds the SARIF log for one run of `tool`.
pub fn build_log<'a>(tool: &str, findings: impl IntoIterator<Item = Finding<'a>>) -> Value {
    let (mut rules, mut results) = (BTreeMap::new(), Vec::new());
    for finding in findings {
        rules.entry(finding.rule).or_insert(finding.rule_description);
        results.push(json!({
            "ruleId": finding.rule,
            "level": finding.level,
            "message": { "text": finding.message },
            "locations": [{ "physicalLocation": {
                "artifactLocation": { "uri": encode_uri(finding.path) },
                "region": { "startLine": finding.line.unwrap_or(1).max(1) },
            } }],
        }));
    }
    let format_rule = |(id, text)| json!({ "id": id, "shortDescription": { "text": text } });
    let rules: Vec<_> = rules.into_iter().map(format_rule).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": tool, "version": env!("CARGO_PKG_VERSION"), "rules": rules } },
            "results": results,
        }],
    })
}

fn encode_uri(path: &str) -> String {
    const ESCAPED_CHARACTERS: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(path, ESCAPED_CHARACTERS).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn build_log_deduplicates_rules_and_encodes_paths() {
        let finding = Finding {
            rule: "R1",
            rule_description: "No tabs",
            level: Level::Warning,
            message: "a tab".into(),
            path: "src/ä #1.rs",
            line: Some(3),
        };
        let run = &build_log("spine", [finding.clone(), finding])["runs"][0];
        assert_eq!(
            run["tool"]["driver"]["rules"],
            json!([{ "id": "R1", "shortDescription": { "text": "No tabs" } }])
        );
        assert_eq!(
            run["results"][1]["locations"][0]["physicalLocation"],
            json!({ "artifactLocation": { "uri": "src/%C3%A4%20%231.rs" }, "region": { "startLine": 3 } })
        );
    }
}
