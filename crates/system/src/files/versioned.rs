//! Spine's JSON state files, which have a format version so that an older Spine can reject them.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use spine_core::format;

use super::{read, write};

/// Reads the JSON file at `path`. Fails if its `version` exceeds `max_version`.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, max_version: u32) -> Result<Option<T>> {
    read(path)?.map(|bytes| decode_versioned(path.display(), &bytes, max_version)).transpose()
}

pub fn write_versioned(path: &Path, version: u32, object: &impl Serialize) -> Result<()> {
    write(path, format::to_json(version, object)?)
}

/// Like [`read_versioned`], for in-memory `bytes`. `name` identifies them in errors.
pub fn decode_versioned<T: DeserializeOwned>(
    name: impl Display,
    bytes: &[u8],
    max_version: u32,
) -> Result<T> {
    format::from_json(bytes, max_version).with_context(|| format!("cannot read {name}"))
}

/// Returns `true` if `error` reports a format version newer than this program supports.
pub fn is_newer_format_error(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(format::FormatError::UnsupportedVersion(_)))
}
