//! Selects the decisions to send to a model, and formats them within a length limit.

use std::collections::BTreeMap;

use spine_core::text;

use crate::{Entry, Field, MAX_TEXT_LENGTH};

const HEADER: &str = "Decisions of this repository, from SPINE.md. Keep to them, and ask the user \
                       before going against one. INV always holds, REJ is rejected, TST is preferred.";

/// Returns `true` if `entry` applies only to specific files, so it can be deferred until one is
/// accessed.
fn is_scoped(entry: &Entry) -> bool {
    entry.check.has(Field::Paths) || entry.check.has(Field::Together)
}

/// Returns `true` if `entry` is unscoped, or is scoped to one of the files or directories in
/// `paths`.
pub fn applies_to(entry: &Entry, paths: &[impl AsRef<str>]) -> bool {
    !is_scoped(entry) || is_scoped_to(entry, paths)
}

/// Returns `true` if `entry` is scoped to a file in `paths`, or to anything under a directory in
/// `paths`.
fn is_scoped_to(entry: &Entry, paths: &[impl AsRef<str>]) -> bool {
    let check = &entry.check;
    paths.iter().map(AsRef::as_ref).any(|path| {
        let directory = path.trim_end_matches(['/', '*']);
        let is_under_directory = |glob: &str| {
            let suffix =
                glob.trim_start_matches(['.', '/']).strip_prefix(directory.trim_start_matches('.'));
            suffix.is_some_and(|suffix| suffix.starts_with('/'))
        };
        check.has(Field::Paths) && check.covers(path)
            || check.get(Field::Paths).any(is_under_directory)
            || check.get(Field::Together).any(|glob| spine_core::paths::matches_pattern(glob, path))
    })
}

/// Formats as many `entries` as fit in `max_length` characters, scoped entries first.
pub fn render<'a>(
    entries: impl IntoIterator<Item = &'a Entry<'a>>,
    max_length: usize,
) -> Option<String> {
    render_within_budget(entries, |entry| !is_scoped(entry), max_length)
}

/// Like [`render`], but puts scoped entries last. Use it when the relevant files are unknown.
pub fn render_global_first(entries: &[Entry], max_length: usize) -> Option<String> {
    render_within_budget(entries, is_scoped, max_length)
}

/// Selects entries round-robin by kind, so that many invariants cannot displace the other kinds.
fn render_within_budget<'a>(
    entries: impl IntoIterator<Item = &'a Entry<'a>>,
    is_low_priority: fn(&Entry) -> bool,
    max_length: usize,
) -> Option<String> {
    let mut entries: Vec<_> = entries.into_iter().collect();
    let total_count = Some(entries.len()).filter(|total_count| *total_count > 0)?;
    let mut ranks = BTreeMap::<_, usize>::new();
    entries.sort_by_cached_key(|entry| {
        let rank = ranks.entry((is_low_priority(entry), entry.kind)).or_default();
        *rank += 1;
        (is_low_priority(entry), *rank, entry.kind)
    });
    let format_footer = |omitted_count| {
        format!("\n- SPINE.md has {omitted_count} more; read it before changing the design.")
    };
    let mut remaining_length =
        max_length.saturating_sub(HEADER.len() + format_footer(total_count).len());
    entries.retain(|it| {
        remaining_length
            .checked_sub(format_entry(it).chars().count())
            .map(|it| remaining_length = it)
            .is_some()
    });
    entries.sort_by_key(|entry| (is_low_priority(entry), entry.kind, entry.line));
    let footer = (entries.len() < total_count).then(|| format_footer(total_count - entries.len()));
    Some(
        [HEADER.to_owned()]
            .into_iter()
            .chain(entries.into_iter().map(format_entry))
            .chain(footer)
            .collect(),
    )
}

fn format_entry(entry: &Entry) -> String {
    let paths: Vec<_> = entry.check.get(Field::Paths).collect();
    let scope =
        if paths.is_empty() { String::new() } else { format!(" (in {})", paths.join(", ")) };
    format!("\n- {}{scope}: {}", entry.id, text::truncate(entry.statement(), 2 * MAX_TEXT_LENGTH))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    #[test]
    fn directory_matches_decisions_scoped_within_it() {
        let source =
            "- **INV-001** (2026-01-01, a): A\n## Checks\n### INV-001\n- paths: src/api/*.ts";
        let entry = &Document::parse(source).entries[0];
        let scope_matches = ["src/api/a.ts", "src", "src/**", "sr", "src/a.ts"]
            .map(|path| is_scoped_to(entry, &[path]));
        assert_eq!(scope_matches, [true, true, true, false, false]);
    }

    #[test]
    fn render_counts_omitted_entries_and_balances_kinds() {
        let format_line = |id| format!("- **{id}** (2026-01-01, a): {}\n", "word ".repeat(20));
        let source = ["TST-001", "INV-001", "INV-002", "REJ-001"].map(format_line).concat();
        let document = Document::parse(&source);
        let brief = render(&document.entries, 450).unwrap();
        let line_prefixes: Vec<_> = brief.lines().skip(1).map(|line| &line[..14]).collect();
        assert_eq!(line_prefixes, ["- INV-001: wor", "- REJ-001: wor", "- SPINE.md has"]);
        assert!(brief.len() <= 450 && brief.contains("has 2 more"));
        assert!(render([], 450).is_none());
    }
}
