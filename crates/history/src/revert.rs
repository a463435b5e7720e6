//! Computes what a path must become to revert a list of changes while keeping all other edits.

use std::collections::BTreeMap;
use std::path::Path;

use similar::TextMerge;

use crate::{Change, FileKind, Source, Subject, Version};

/// A larger file is not merged.
const MAX_MERGE_BYTES: u64 = 8 << 20;

/// Access to the content of versions.
pub trait Contents {
    fn read(&self, version: &Version) -> Option<Vec<u8>>;

    /// Stores `content`, and returns `template` with its id and size.
    fn write(&self, template: &Version, content: &[u8]) -> Option<Version>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Resolution {
    /// The path must get this version, or be removed.
    Restore(Option<Version>),
    /// Like `Restore`, for a version that also contains someone else's edit.
    Merge(Version),
    /// Someone else changed the path, and that change cannot be merged.
    Conflict,
}

/// The changes of one subject, oldest first. Consecutive changes are combined into one, so a gap
/// between two of them is someone else's edit.
pub type ChangeChain = Vec<(Option<Version>, Option<Version>)>;

/// Groups `changes`, which are in order of time, by subject and path.
pub fn group_changes<'a>(
    changes: impl IntoIterator<Item = &'a Change>,
) -> BTreeMap<(&'a Subject, &'a Path), ChangeChain> {
    let mut chains = BTreeMap::<_, ChangeChain>::new();
    for Change { subject, path, before, after } in changes {
        let chain = chains.entry((subject, &**path)).or_default();
        match chain.last_mut() {
            // A hook that was killed before it finished can leave a change in the journal twice.
            Some(previous) if *previous == (*before, *after) => {}
            Some((_, previous_after)) if previous_after == before => *previous_after = *after,
            _ => chain.push((*before, *after)),
        }
    }
    chains
}

/// Returns one change per subject, from its first to its last version. Omits subjects that end as
/// they began.
pub fn list_net_changes<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Vec<Change> {
    let create_change = |((subject, path), chain): ((&Subject, &Path), ChangeChain)| {
        let (before, after) = (chain.first()?.0, chain.last()?.1);
        let is_changed = chain.iter().any(|(before, after)| before != after);
        is_changed.then(|| Change::new(subject.clone(), path, before, after))
    };
    group_changes(changes).into_iter().filter_map(create_change).collect()
}

/// Reverts `chain`, newest change first, starting from the `current` version.
pub fn resolve_chain(
    chain: &ChangeChain,
    current: Option<Version>,
    contents: &dyn Contents,
) -> Resolution {
    let (mut version, mut is_merged) = (current, false);
    for &(before, after) in chain.iter().rev().filter(|(before, after)| before != after) {
        if version == after {
            (version, is_merged) = (before, false);
        } else if version != before {
            let merge_result = || merge_versions(&after?, &version?, &before?, contents);
            let Some(merged_version) = merge_result() else { return Resolution::Conflict };
            (version, is_merged) = (Some(merged_version), true);
        }
    }
    match version {
        Some(version) if is_merged => Resolution::Merge(version),
        _ => Resolution::Restore(version),
    }
}

/// Applies the difference between `base` and `target` to `current`. Mode and content merge
/// separately.
fn merge_versions(
    base: &Version,
    current: &Version,
    target: &Version,
    contents: &dyn Contents,
) -> Option<Version> {
    if base.kind != current.kind || base.kind != target.kind {
        return None;
    }
    let mode = if current.mode == base.mode { target.mode } else { current.mode };
    if current.id == base.id {
        return Some(Version { mode, ..*target });
    }
    if target.id == base.id || target.id == current.id {
        return Some(Version { mode, ..*current });
    }
    let read_text = |version: &Version| {
        let is_mergeable = version.kind == FileKind::File
            && version.source != Source::Unsaved
            && version.size <= MAX_MERGE_BYTES;
        is_mergeable.then(|| contents.read(version))?.filter(|content| !content.contains(&0))
    };
    let (base_text, current_text, target_text) =
        (read_text(base)?, read_text(current)?, read_text(target)?);
    let merge = TextMerge::from_lines(&base_text[..], &current_text[..], &target_text[..]);
    if merge.is_conflicted() {
        return None;
    }
    let mut merged_text = Vec::new();
    merge.to_writer(&mut merged_text).ok()?;
    contents.write(&Version { mode, ..*current }, &merged_text)
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;
    use crate::{HashAlgorithm, ObjectId};

    #[derive(Default)]
    struct MemoryContents(RefCell<BTreeMap<ObjectId, Vec<u8>>>);

    impl Contents for MemoryContents {
        fn read(&self, version: &Version) -> Option<Vec<u8>> {
            self.0.borrow().get(&version.id).cloned()
        }

        fn write(&self, template: &Version, content: &[u8]) -> Option<Version> {
            let id = ObjectId::for_blob(HashAlgorithm::Sha1, content);
            self.0.borrow_mut().insert(id, content.to_owned());
            Some(Version { id, size: content.len() as u64, ..*template })
        }
    }

    /// Reverts `steps` from `current`. Each letter is a line, and `-` is a missing file.
    fn revert_text(steps: &[(&str, &str)], current: &str) -> String {
        let contents = MemoryContents::default();
        let template = Version {
            kind: FileKind::File,
            mode: 0o644,
            size: 0,
            id: ObjectId::default(),
            source: Source::Store,
        };
        let create_version = |text: &str| {
            let lines: String = text.chars().flat_map(|letter| [letter, '\n']).collect();
            contents.write(&template, lines.as_bytes()).filter(|_| text != "-")
        };
        let create_change = |&(before, after)| {
            Change::new(Subject::File, "a", create_version(before), create_version(after))
        };
        let changes: Vec<_> = steps.iter().map(create_change).collect();
        let chain = group_changes(&changes).into_values().next().unwrap();
        match resolve_chain(&chain, create_version(current), &contents) {
            Resolution::Conflict => "conflict".into(),
            Resolution::Restore(None) => "-".into(),
            Resolution::Restore(Some(version)) | Resolution::Merge(version) => {
                String::from_utf8(contents.read(&version).unwrap()).unwrap().replace('\n', "")
            }
        }
    }

    #[test]
    fn untouched_changes_revert_exactly() {
        assert_eq!(revert_text(&[("abc", "x"), ("x", "-")], "-"), "abc");
        assert_eq!(revert_text(&[("-", "x"), ("x", "y")], "y"), "-");
        assert_eq!(revert_text(&[("abc", "x"), ("abc", "x")], "x"), "abc");
        assert_eq!(revert_text(&[("abc", "x")], "abc"), "abc");
    }

    #[test]
    fn edits_between_and_after_calls_are_merged() {
        assert_eq!(revert_text(&[("abcde", "Abcde"), ("AbCde", "AbCdE")], "AbCdE"), "abCde");
        assert_eq!(revert_text(&[("abc", "Abc")], "Abcd"), "abcd");
    }

    #[test]
    fn overlapping_edit_is_conflict() {
        assert_eq!(revert_text(&[("abc", "Abc")], "Xbc"), "conflict");
        assert_eq!(revert_text(&[("-", "a")], "ab"), "conflict");
        assert_eq!(revert_text(&[("a", "-")], "b"), "conflict");
        assert_eq!(revert_text(&[("a", "b")], "-"), "conflict");
        assert_eq!(revert_text(&[("a\0c", "A\0c")], "A\0cd"), "conflict");
    }
}
