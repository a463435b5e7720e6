//! Finds violations of the checks in SPINE.md.

mod commands;
mod comments;
mod literals;
mod new_violations;
mod pattern;
mod rules;
mod strings;
#[cfg(test)]
mod tests;
mod weakening;

use std::fmt;

pub use commands::find_forbidden_command;
pub use new_violations::{Change, find_added_violations};
pub(crate) use pattern::compile_pattern;
pub use rules::Rules;
use serde::Serialize;
use spine_core::{paths, secrets, text};
pub use weakening::{Weakening, find_weakenings};

use crate::{Entry, Field};

#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Violation {
    pub id: String,
    pub decision: String,
    /// Relative to the project root.
    #[serde(rename = "file")]
    pub path: String,
    /// `None` if the violation applies to the whole file.
    pub line: Option<usize>,
    /// The violating line, or a description of what is missing.
    pub excerpt: String,
}

impl Violation {
    pub fn new(entry: &Entry, path: &str, line: Option<usize>, excerpt: String) -> Self {
        let (id, decision) = (entry.id.to_owned(), entry.statement().to_owned());
        Self { id, decision, path: path.to_owned(), line, excerpt }
    }

    pub fn format_location(&self) -> String {
        self.line.map_or_else(|| self.path.clone(), |line| format!("{}:{line}", self.path))
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let excerpt = self.excerpt.replace('\n', "\n    ");
        write!(f, "{}: {}: {}\n    {excerpt}", self.format_location(), self.id, self.decision)
    }
}

/// Redacts secrets in `line` and truncates it for display.
fn format_excerpt(line: &[u8]) -> String {
    const MAX_SCAN_BYTES: usize = 1000;
    const MAX_EXCERPT_LENGTH: usize = 160;
    let line = String::from_utf8_lossy(&line[..line.len().min(MAX_SCAN_BYTES)]);
    text::truncate(&text::to_single_line(&secrets::redact_secrets(&line)), MAX_EXCERPT_LENGTH)
}

/// Evaluates `entry`'s `together` field, and returns a violation if one of its globs matches none
/// of `changed_paths`. If `paths` is set, a change there triggers the requirement. Otherwise a
/// change to any `together` glob does.
pub fn find_missing_companion(entry: &Entry, changed_paths: &[&str]) -> Option<Violation> {
    let check = &entry.check;
    let matches_glob = |glob, path: &str| paths::matches_pattern(glob, path);
    let is_missing =
        |glob: &&str| !changed_paths.iter().any(|path| paths::matches_pattern(glob, path));
    let missing_globs: Vec<_> = check.get(Field::Together).filter(is_missing).collect();
    missing_globs.first()?;
    let trigger_path = changed_paths.iter().filter(|path| check.covers(path)).find(|path| {
        check.has(Field::Paths) || check.get(Field::Together).any(|glob| matches_glob(glob, path))
    })?;
    let excerpt = format!("changed without {}", missing_globs.join(", "));
    Some(Violation::new(entry, trigger_path, None, excerpt))
}
