//! Parses the YAML front matter of a Markdown file, as leniently as agent tools do.

use std::fmt::Write;

use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

/// Much larger than any real front matter. The lenient parser parses each key twice.
const MAX_FRONT_MATTER_BYTES: usize = 256 * 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct MarkdownDocument {
    pub fields: Fields,
    /// The body, with LF line endings and no leading or trailing blank lines.
    pub body: String,
    /// The line number and source text of each field.
    pub raw_fields: Vec<RawField>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RawField {
    pub key: String,
    pub line: usize,
    pub text: String,
    /// `false` if the value is not valid YAML and was parsed as plain text.
    pub is_valid_yaml: bool,
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub line: usize,
    pub cause: &'static str,
}

impl MarkdownDocument {
    pub fn new(fields: Fields, body: impl Into<String>) -> Self {
        Self { fields, body: body.into(), raw_fields: Vec::new() }
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let lines: Vec<_> =
            text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r')).collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let first_index = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        let parse_as_body = || Ok(Self::new(Fields::new(), join_body(&lines)));
        if !lines.get(first_index).is_some_and(is_fence) {
            return parse_as_body();
        }
        let build_error = |cause| Err(Error { line: first_index + 1, cause });
        let rest = &lines[first_index + 1..];
        let first_content_line =
            rest.iter().map(|line| line.trim()).find(|line| !is_blank_or_comment(line));
        let line_count = rest.iter().position(is_fence);
        let compute_size =
            |line_count: usize| rest[..line_count].iter().map(|line| line.len()).sum::<usize>();
        let is_yaml = |line_count| {
            compute_size(line_count) <= MAX_FRONT_MATTER_BYTES
                && parse_yaml(&rest[..line_count]).is_some_and(|fields| !fields.is_empty())
        };
        if first_content_line.is_none_or(|line| line != "---" && parse_key(line).is_none())
            && !line_count.is_some_and(is_yaml)
        {
            // The `---` is a horizontal rule, not front matter.
            return parse_as_body();
        }
        let Some(line_count) = line_count else {
            return build_error("the front matter is unterminated; close it with a line of `---`");
        };
        if compute_size(line_count) > MAX_FRONT_MATTER_BYTES {
            return build_error("the front matter is larger than 256 KiB; move text into the body");
        }
        let mut document = Self::new(Fields::new(), join_body(&rest[line_count + 1..]));
        document.read_fields(&rest[..line_count], first_index + 2);
        Ok(document)
    }

    /// Parses the fields in `lines`. If they are not valid YAML as a whole, parses each key
    /// separately, and falls back to plain text.
    fn read_fields(&mut self, lines: &[&str], first_line: usize) {
        let parsed_fields = parse_yaml(lines);
        let get_indent = |line: &str| line.len() - line.trim_start().len();
        let base_indent = lines
            .iter()
            .find(|line| !is_blank_or_comment(line.trim()))
            .map_or(0, |line| get_indent(line));
        let keys: Vec<_> = (lines.iter().enumerate())
            .filter(|(_, line)| get_indent(line) <= base_indent)
            .filter_map(|(index, line)| Some((index, parse_key(line.trim_start())?)))
            .collect();
        for (position, &(start, (key, rest))) in keys.iter().enumerate() {
            let end = keys.get(position + 1).map_or(lines.len(), |next| next.0);
            let continuation_lines = lines[start + 1..end].iter().map(|line| line.trim());
            let parts: Vec<_> = [rest.trim()]
                .into_iter()
                .chain(continuation_lines.filter(|line| !is_blank_or_comment(line)))
                .collect();
            let text = parts.join("\n").trim().to_owned();
            let value = match &parsed_fields {
                Some(fields) => fields.get(key).cloned(),
                None => parse_yaml(&lines[start..end]).and_then(|mut fields| fields.remove(key)),
            };
            let (key, is_valid_yaml) = (key.to_owned(), value.is_some());
            self.fields.insert(key.clone(), value.unwrap_or_else(|| parse_plain_value(&text)));
            self.raw_fields.push(RawField { key, line: first_line + start, text, is_valid_yaml });
        }
        // Add the YAML keys that are not identifiers, which `parse_key` skips.
        for (key, value) in parsed_fields.into_iter().flatten() {
            self.fields.entry(key).or_insert(value);
        }
    }

    /// Returns the value of `key`, matched case-insensitively. Returns `None` for a null or empty
    /// value.
    pub fn get(&self, key: &str) -> Option<&Value> {
        let (_, value) = self.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?;
        Some(value).filter(|value| !value.is_null() && *value != "")
    }

    /// Returns the value of `key` as text, even if YAML parses it as a list, as in `hint: [file]`.
    pub fn get_text(&self, key: &str) -> Option<String> {
        Some(match self.get(key)? {
            Value::String(text) => text.trim().to_owned(),
            other => self
                .find_raw_field(key)
                .map_or_else(|| other.to_string(), |raw_field| raw_field.text.clone()),
        })
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.get_text(key).is_some_and(|text| {
            ["true", "yes", "on"].iter().any(|keyword| text.eq_ignore_ascii_case(keyword))
        }) || self.get(key) == Some(&Value::Bool(true))
    }

    /// Returns the value of `key` as a list. Accepts a YAML list or comma-separated text.
    pub fn get_list(&self, key: &str) -> Option<Vec<String>> {
        Some(match self.get(key)? {
            Value::Array(items) => {
                items.iter().filter_map(Value::as_str).flat_map(split_list).collect()
            }
            _ => split_list(&self.get_text(key)?),
        })
    }

    /// Returns the line number of `key`, or 1 if it is missing.
    pub fn get_line_number(&self, key: &str) -> usize {
        self.find_raw_field(key).map_or(1, |raw_field| raw_field.line)
    }

    fn find_raw_field(&self, key: &str) -> Option<&RawField> {
        self.raw_fields.iter().rfind(|raw_field| raw_field.key.eq_ignore_ascii_case(key))
    }

    /// Serializes the document. Each value is written on one line, since some tools read only one.
    pub fn to_markdown(&self) -> String {
        let mut front_matter = String::new();
        write_fields(&mut front_matter, &self.fields, 0);
        format_with_front_matter(&front_matter, &self.body)
    }
}

/// Joins `front_matter` and `body` into a Markdown file. Omits empty front matter where that is
/// unambiguous.
pub fn format_with_front_matter(front_matter: &str, body: &str) -> String {
    // Without front matter, a body that starts with `---` could be parsed as front matter.
    let is_unambiguous =
        || MarkdownDocument::parse(body).is_ok_and(|document| document.fields.is_empty());
    if front_matter.is_empty() && is_unambiguous() {
        format!("{body}\n")
    } else {
        format!("---\n{front_matter}---\n\n{body}\n")
    }
}

pub fn write_fields(output: &mut String, fields: &Fields, depth: usize) {
    let indent = "  ".repeat(depth);
    for (key, value) in fields {
        // Writing to a string cannot fail.
        let _ = write!(output, "{indent}{}:", format_scalar(&key.as_str().into()));
        match value {
            Value::Object(inner) if !inner.is_empty() => {
                output.push('\n');
                write_fields(output, inner, depth + 1);
            }
            Value::Array(items) if !items.is_empty() => {
                output.extend(
                    items.iter().map(|item| format!("\n{indent}  - {}", format_scalar(item))),
                );
                output.push('\n');
            }
            _ => output.extend([" ", &format_scalar(value), "\n"]),
        }
    }
}

/// JSON is valid YAML, so it is used for any value that could be misread without quotes.
fn format_scalar(value: &Value) -> String {
    const YAML_KEYWORDS: [&str; 11] =
        ["true", "false", "null", "yes", "no", "on", "off", "y", "n", "nan", "inf"];
    let is_plain = |text: &&str| {
        text.starts_with(char::is_alphabetic)
            && !text.ends_with(' ')
            && text.chars().all(|c| c.is_alphanumeric() || " -_.,/()'".contains(c))
            && !YAML_KEYWORDS.iter().any(|keyword| text.eq_ignore_ascii_case(keyword))
    };
    value.as_str().filter(is_plain).map_or_else(|| value.to_string(), str::to_owned)
}

fn parse_yaml(lines: &[&str]) -> Option<Fields> {
    let options = serde_saphyr::options! { strict_booleans: true, with_snippet: false };
    serde_saphyr::from_str_with_options(&(lines.join("\n") + "\n"), options).ok()
}

fn is_blank_or_comment(line: &str) -> bool {
    line.is_empty() || line.starts_with('#')
}

fn parse_key(line: &str) -> Option<(&str, &str)> {
    let (key, rest) = line.split_once(':')?;
    let key = unquote(key);
    let is_name = key.starts_with(|c: char| c.is_alphabetic() || "_$".contains(c))
        && key.chars().all(|c| c.is_alphanumeric() || "-_.$".contains(c));
    (is_name && !rest.starts_with("//")).then_some((key, rest))
}

fn parse_plain_value(text: &str) -> Value {
    let items: Option<Vec<_>> =
        text.lines().map(|line| line.strip_prefix("- ").map(unquote)).collect();
    items.map_or_else(|| text.replace('\n', " ").into(), Value::from)
}

fn unquote(text: &str) -> &str {
    text.trim().trim_matches(['"', '\''])
}

/// Splits `text` at the commas outside braces and parentheses.
fn split_list(text: &str) -> Vec<String> {
    let text = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let mut depth = 0_usize;
    let parts = text.split(|c| {
        match c {
            '{' | '(' => depth += 1,
            '}' | ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    parts.map(unquote).filter(|part| !part.is_empty()).map(str::to_owned).collect()
}

fn join_body(lines: &[&str]) -> String {
    let start = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(lines.len());
    lines[start..].join("\n").trim_end().to_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn parse_front_matter(front_matter: &str) -> MarkdownDocument {
        MarkdownDocument::parse(&format!("---\n{front_matter}\n---\nBody\n")).unwrap()
    }

    #[test]
    fn invalid_yaml_values_parse_as_text() {
        let document =
            parse_front_matter("description: Use when: asked\nhint: [a] [b]\nmanual: true\nname:x");
        assert_eq!(
            Value::from(document.fields),
            json!({ "description": "Use when: asked", "hint": "[a] [b]", "manual": true, "name": "x" })
        );
        assert_eq!(parse_front_matter("hint: [file]").get_text("hint").unwrap(), "[file]");
        assert_eq!(parse_front_matter("answer: no").fields["answer"], "no");
        assert_eq!(
            parse_front_matter("text: >\n  one\n  two\nbad: a: b").get_text("text").unwrap(),
            "one two"
        );
    }

    #[test]
    fn all_list_syntaxes_parse_to_same_items() {
        for front_matter in [
            "globs: *.ts,src/*.{a,b}",
            "Globs: '*.ts, src/*.{a,b}'",
            "globs: [*.ts, src/*.{a,b}]",
            "globs: \"*.ts\", \"src/*.{a,b}\"",
            "globs:\n  - *.ts\n  - src/*.{a,b}",
            "globs:\n- '*.ts'\n- src/*.{a,b}",
            "  globs: ['*.ts', 'src/*.{a,b}']",
        ] {
            assert_eq!(
                parse_front_matter(front_matter).get_list("globs").unwrap(),
                ["*.ts", "src/*.{a,b}"],
                "{front_matter}"
            );
        }
    }

    #[test]
    fn non_identifier_key_preserves_all_fields() {
        for key in ["$schema", "_id", "Last updated", "2026"] {
            let fields = parse_front_matter(&format!("{key}: x\npaths: src")).fields;
            assert_eq!(Value::from(fields), json!({ key: "x", "paths": "src" }));
        }
    }

    #[test]
    fn parse_ignores_bom_and_line_endings() {
        let document =
            MarkdownDocument::parse("\u{feff}\r\n--- \r\nname: x\r\n---\r\n\r\nBody").unwrap();
        assert_eq!(document.to_markdown(), parse_front_matter("name: x").to_markdown());
        assert_eq!(
            MarkdownDocument::parse("---\rname: x\r---\rBody\r").unwrap(),
            parse_front_matter("name: x")
        );
    }

    #[test]
    fn parse_rejects_unclosed_front_matter_and_accepts_horizontal_rule() {
        assert_eq!(MarkdownDocument::parse("\n---\npaths: src\nBody").unwrap_err().line, 2);
        assert_eq!(
            MarkdownDocument::parse("---\nJust text\n---\n").unwrap().body,
            "---\nJust text\n---"
        );
    }

    proptest! {
        #[test]
        fn fields_round_trip_through_markdown(text in "[ -~äß\n\t]{0,24}") {
            let fields = json!({ "text": text, "list": [text], "map": { "inner": text } });
            let markdown = MarkdownDocument::new(fields.as_object().unwrap().clone(), "Body").to_markdown();
            prop_assert_eq!(Value::from(MarkdownDocument::parse(&markdown).unwrap().fields), fields);
        }
    }
}
