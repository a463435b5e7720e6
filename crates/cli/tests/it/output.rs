//! Helpers that make command output deterministic and short enough for inline snapshots.

use std::fmt::Display;

/// Masks temporary paths, abbreviated ids and ages in snapshots until the returned guard is dropped.
#[must_use]
pub(crate) fn bind_snapshot_filters() -> impl Sized {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"/\S*/\.tmp\w{6}", "[BASE]");
    settings.add_filter(r"\b[0-9a-f]{7,12}\b", "[ID]");
    settings.add_filter(r"just now|\d+ \w+ ago", "[AGE]");
    settings.bind_to_scope()
}

/// Returns the lines of `output` that contain any of `keywords`, trimmed.
pub(crate) fn select_lines(output: impl Display, keywords: &[&str]) -> String {
    let text = output.to_string();
    let lines = text.lines().filter(|line| keywords.iter().any(|keyword| line.contains(keyword)));
    lines.map(str::trim).collect::<Vec<_>>().join("\n")
}
