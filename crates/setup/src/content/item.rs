//! A rule, command or subagent: one file with front matter and a body.

use serde_json::Value;
use spine_core::text;
use spine_core::tools::content::Format;
use spine_core::tools::{self, AgentTool};
use spine_splice::front_matter::{Fields, MarkdownDocument};

use super::{Error, Result};
use crate::entry::BasedPath;

/// The maximum name length in the Agent Skills specification.
pub(super) const MAX_NAME_LENGTH: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct ContentItem {
    /// The path relative to its content directory, without the extension.
    pub(crate) name: String,
    pub(crate) location: BasedPath,
    pub(crate) page: MarkdownDocument,
}

impl ContentItem {
    pub(super) fn error_at_key(&self, key: &str, cause: impl std::fmt::Display) -> Error {
        Error::at_line(&self.location, self.page.get_line_number(key), cause)
    }

    /// Returns `true` if the item has no `only` list, or the list contains `tool`.
    pub(crate) fn applies_to(&self, tool: &AgentTool) -> Result<bool> {
        let Some(names) = self.page.get_list("only") else { return Ok(true) };
        let tools: Result<Vec<_>, _> = names.iter().map(|name| tools::find_tool(name)).collect();
        Ok(tools.map_err(|error| self.error_at_key("only", error))?.contains(&tool))
    }

    /// Returns the `description` field, or the first line of the body if it is absent.
    pub(crate) fn get_description(&self) -> String {
        self.page.get_text("description").unwrap_or_else(|| {
            let line = self.page.body.lines().next().unwrap_or(&self.name);
            text::truncate(line.trim_start_matches('#').trim(), 120)
        })
    }

    /// Copies the values of `keys` to `fields` unchanged.
    pub(super) fn copy_keys(&self, keys: &[&str], fields: &mut Fields) {
        for key in keys {
            let value = match *key {
                "description" | "argument-hint" => self.page.get_text(key).map(Value::from),
                _ => self.page.get(key).cloned(),
            };
            fields.extend(value.map(|value| ((*key).to_owned(), value)));
        }
    }

    /// Applies the overrides under the id or an alias of `tool` to `fields`. A null value removes
    /// the key.
    pub(crate) fn apply_tool_overrides(&self, tool: &AgentTool, fields: &mut Fields) {
        let names = [tool.id].into_iter().chain(tool.aliases.iter().copied());
        for (key, value) in names.filter_map(|name| self.page.get(name)?.as_object()).flatten() {
            if value.is_null() {
                fields.shift_remove(key);
            } else {
                fields.insert(key.clone(), value.clone());
            }
        }
    }

    /// Returns an error if an unknown key is one edit away from one of `restricting_keys`. `effect`
    /// describes the consequence of ignoring the key, for the error message.
    pub(super) fn reject_typos(
        &self,
        known_keys: &[&str],
        restricting_keys: &[&str],
        effect: &str,
    ) -> Result<()> {
        let is_typo = |key: &str, expected_key: &str| {
            strsim::osa_distance(&key.to_lowercase(), expected_key) == 1
        };
        for key in self.list_unknown_keys(known_keys) {
            if let Some(expected_key) =
                restricting_keys.iter().find(|expected_key| is_typo(key, expected_key))
            {
                return Err(self.error_at_key(
                    key,
                    format_args!(
                        "unknown key `{key}` would {effect}; did you mean `{expected_key}`?"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// Returns the keys that are neither in `known_keys` nor the name of a tool's override section.
    pub(super) fn list_unknown_keys<'a>(
        &'a self,
        known_keys: &'a [&str],
    ) -> impl Iterator<Item = &'a String> {
        self.page.fields.keys().filter(move |key| {
            let mut known_keys = known_keys.iter().chain(&["name", "description", "only"]);
            !known_keys.any(|name| name.eq_ignore_ascii_case(key)) && tools::find_tool(key).is_err()
        })
    }
}

/// An item's fields for one tool, and a description of each feature that the tool does not support.
#[derive(Debug, Default)]
pub(crate) struct Translation {
    pub(crate) fields: Fields,
    pub(super) unsupported_features: Vec<String>,
}

impl Translation {
    pub(super) fn set_field(&mut self, key: &str, value: impl Into<Value>) {
        self.fields.insert(key.to_owned(), value.into());
    }

    pub(super) fn record_unsupported(&mut self, reason: impl Into<String>) {
        self.unsupported_features.push(reason.into());
    }

    pub(super) fn record_unsupported_keys(&mut self, item: &ContentItem, known_keys: &[&str]) {
        self.unsupported_features.extend(
            item.list_unknown_keys(known_keys).map(|key| format!("does not receive `{key}`")),
        );
    }
}

pub(super) fn is_tool(name: &str, tool: &AgentTool) -> bool {
    tools::find_tool(name).is_ok_and(|named_tool| named_tool == tool)
}

/// Converts `name` to a form that every tool accepts: lowercase letters and digits, separated by
/// single hyphens.
pub(crate) fn slugify(name: &str) -> String {
    spine_core::text::slugify(name, MAX_NAME_LENGTH)
}

pub(crate) fn parse_item(
    location: &BasedPath,
    text: &str,
    format: Format,
) -> Result<MarkdownDocument> {
    let (mut fields, key): (Fields, _) = match format {
        Format::Markdown => {
            return MarkdownDocument::parse(text)
                .map_err(|error| Error::at_line(location, error.line, error));
        }
        Format::Toml(key) | Format::Json(key) => {
            (super::view::parse_settings(location, text)?, key)
        }
    };
    let body = fields.shift_remove(key);
    let body = body.as_ref().and_then(Value::as_str).unwrap_or_default();
    Ok(MarkdownDocument::new(fields, body.replace("\r\n", "\n").trim()))
}

pub(super) fn serialize_item(
    item: &ContentItem,
    page: &MarkdownDocument,
    format: Format,
) -> Result<String> {
    let add_body_field = |key: &str| {
        let mut fields = page.fields.clone();
        fields.insert(key.to_owned(), format!("{}\n", page.body).into());
        fields
    };
    match format {
        Format::Markdown => Ok(page.to_markdown()),
        Format::Json(key) => Ok(format!("{:#}\n", Value::from(add_body_field(key)))),
        Format::Toml(key) => toml::to_string(&add_body_field(key)).map_err(|error| {
            item.error_at_key("", format_args!("cannot serialize the fields as TOML: {error}"))
        }),
    }
}

/// Parses a `key: value` front matter `line` from a tool definition.
pub(crate) fn parse_field(line: &str) -> Option<(String, Value)> {
    let (key, value) = line.split_once(": ")?;
    Some((key.to_owned(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}
