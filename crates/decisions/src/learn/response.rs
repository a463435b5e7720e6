//! Parses a model's response, keeping only what is safe to write into SPINE.md.

use serde_json::{Deserializer, Value};
use spine_core::{secrets, text};

use super::{Fields, to_check};
use crate::entry::parse_leading_id;
use crate::{Field, Kind, MAX_TEXT_LENGTH, lint};

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Finding {
    pub label: Label,
    /// One line with markup escaped. It may be empty only for `Label::Strengthens`.
    pub text: String,
    pub reason: String,
    /// A valid check, which never has a `run` command.
    pub check: Fields,
}

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Label {
    New(Kind),
    Strengthens(String),
    Weakens(String),
    Contradicts(String),
}

/// Returns the valid items of the first JSON array of objects in `response`. Returns `None` if
/// there is no array, or if it is non-empty and has no valid item.
pub fn parse_findings(response: &str) -> Option<Vec<Finding>> {
    const MAX_ATTEMPT_COUNT: usize = 20;
    const MAX_ITEM_COUNT: usize = 100;
    let parse_array_at = |(start, _)| {
        Deserializer::from_str(&response[start..]).into_iter::<Vec<Value>>().next()?.ok()
    };
    let lists = response.match_indices('[').take(MAX_ATTEMPT_COUNT).filter_map(parse_array_at);
    let items = lists.min_by_key(|list| (!list.iter().any(Value::is_object), !list.is_empty()))?;
    let valid_findings: Vec<_> =
        items.iter().take(MAX_ITEM_COUNT).filter_map(parse_finding).collect();
    (items.is_empty() || !valid_findings.is_empty()).then_some(valid_findings)
}

fn parse_finding(item: &Value) -> Option<Finding> {
    let get_field = |name: &str| item[name].as_str().unwrap_or_default().trim();
    let parse_id = || Some(parse_leading_id(&get_field("existingId").to_uppercase())?.0.to_owned());
    let label = match get_field("label").to_lowercase().as_str() {
        "new-addition" | "new" => Label::New(Kind::from_name(get_field("prefix"))?),
        "strengthens" => Label::Strengthens(parse_id()?),
        "weakens" => Label::Weakens(parse_id()?),
        "contradicts" => Label::Contradicts(parse_id()?),
        _ => return None,
    };
    let text = match (sanitize_statement(get_field("description")), &label) {
        (None, Label::Strengthens(_)) => String::new(),
        (text, _) => text?,
    };
    let reason = text::truncate(
        &text::to_single_line(&secrets::redact_secrets(get_field("rationale"))),
        MAX_TEXT_LENGTH,
    );
    Some(Finding { label, text, reason, check: parse_check(item) })
}

/// Redacts and escapes the untrusted `raw_text` for use as an entry. Returns `None` if it exceeds
/// `MAX_TEXT_LENGTH` or has no letters.
pub(super) fn sanitize_statement(raw_text: &str) -> Option<String> {
    let line = text::to_single_line(&secrets::redact_secrets(raw_text));
    // Markup is inert inside a code span, but only balanced single backticks are certain to form
    // one.
    let has_code_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    let has_code_spans = has_code_spans && !line.contains("\\`");
    let escape_markup = |(index, part): (usize, &str)| match has_code_spans && index % 2 == 1 {
        true => part.to_owned(),
        false => part.replace('<', "&lt;").replace("](", "]\\("),
    };
    let text = line.split('`').enumerate().map(escape_markup).collect::<Vec<_>>().join("`");
    (text.chars().count() <= MAX_TEXT_LENGTH && text.contains(char::is_alphabetic)).then_some(text)
}

fn parse_check(item: &Value) -> Fields {
    const MAX_VALUE_COUNT: usize = 10;
    let parse_values = |field: Field| {
        let json_value = item["check"].get(field.name()).or(item.get(field.name()));
        let elements = json_value
            .map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
        let texts =
            elements.unwrap_or_default().iter().filter_map(Value::as_str).take(MAX_VALUE_COUNT);
        let is_safe =
            |text: &&str| text.len() <= MAX_TEXT_LENGTH && secrets::redact_secrets(text) == *text;
        texts.filter(is_safe).map(move |text| (field, text.to_owned()))
    };
    let fields = Field::ALL.into_iter().filter(|field| *field != Field::Run);
    let full_check: Fields = fields.flat_map(parse_values).collect();
    let scope_only_check = parse_values(Field::Paths).collect();
    [full_check, scope_only_check]
        .into_iter()
        .find(|candidate| lint::find_check_error(&to_check(candidate)).is_none())
        .unwrap_or_default()
}
