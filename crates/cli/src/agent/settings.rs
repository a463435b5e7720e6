//! Reads and writes a tool's settings file as a JSON value. Writing drops comments, so it is only
//! for temporary copies.

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::Value;
use spine_splice::{Document, Format};
use spine_system::files;

fn detect_format(path: &Path) -> Format {
    Format::from_file_name(&path.to_string_lossy())
}

pub(crate) fn is_settings_file(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "toml" || extension == "json" || extension == "jsonc")
}

/// Parses `path` as TOML if it has that extension, and otherwise as JSON with comments. Returns
/// `None` if the file does not exist.
pub(crate) fn read_settings(path: &Path) -> Result<Option<Value>> {
    let Some(text) = files::read_text(path)? else { return Ok(None) };
    let document = Document::parse(detect_format(path), &text);
    Ok(Some(document.map_err(|error| anyhow!("{}:{error}", path.display()))?.value().clone()))
}

pub(crate) fn write_settings(path: &Path, settings: &Value) -> Result<()> {
    match detect_format(path) {
        Format::Toml => files::write(path, toml::to_string(settings)?),
        Format::Json => files::write_json(path, settings),
    }
}

/// Merges `overrides` into the file at `path`. The file's comments and formatting are lost.
pub(crate) fn merge_settings(path: &Path, overrides: Value) -> Result<()> {
    let mut settings = read_settings(path)?.unwrap_or_default();
    merge_values(&mut settings, overrides);
    write_settings(path, &settings)
}

fn merge_values(base: &mut Value, overrides: Value) {
    match (base, overrides) {
        (Value::Object(base), Value::Object(overrides)) => {
            for (key, value) in overrides {
                merge_values(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, overrides) => *base = overrides,
    }
}
