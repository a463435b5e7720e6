//! The hashes that the lock stores. They ignore differences that are not edits.

use std::borrow::Cow;
use std::path::Path;

use serde_json::Value;
use spine_core::{hash, paths};

/// Converts CRLF to LF if `bytes` is UTF-8, because git may check out any text file with CRLF.
pub(super) fn normalize_newlines(bytes: &[u8]) -> Cow<'_, [u8]> {
    match bytes.contains(&b'\r').then(|| std::str::from_utf8(bytes)) {
        Some(Ok(text)) => text.replace("\r\n", "\n").into_bytes().into(),
        _ => bytes.into(),
    }
}

pub(crate) fn hash_bytes(bytes: &[u8]) -> String {
    hash::sha256(normalize_newlines(bytes))
}

pub(super) fn hash_link(target: &Path) -> String {
    hash::sha256(paths::to_portable(target))
}

/// Returns the hash of `value` with its keys sorted, because a formatter or the tool itself may
/// reorder keys.
pub(crate) fn hash_value(value: &Value) -> String {
    let mut sorted_value = value.clone();
    sorted_value.sort_all_objects();
    hash::sha256(sorted_value.to_string())
}
