//! A write, edit or patch of one file, and the resulting content.

use std::path::PathBuf;

use super::patch::Hunk;

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct FileChange {
    /// The path as sent by the tool: absolute, or relative to the event's `cwd`.
    pub path: PathBuf,
    pub edit: Edit,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub enum Edit {
    Write(String),
    Replace(Vec<Replacement>),
    Patch {
        hunks: Vec<Hunk>,
        moved_to: Option<PathBuf>,
    },
    Delete,
    /// The call names the file, but its arguments do not determine the new content.
    Unknown,
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub struct Replacement {
    pub old_text: String,
    pub new_text: String,
    pub replace_all: bool,
}

impl FileChange {
    /// Returns the file's path after the change.
    pub fn destination(&self) -> &PathBuf {
        match &self.edit {
            Edit::Patch { moved_to: Some(path), .. } => path,
            _ => &self.path,
        }
    }

    /// Applies the change to `original_text`. Returns `None` if the file is deleted or its new
    /// content is unknown.
    ///
    /// Tools use fuzzier matching than this function. Replacement text without a match is appended,
    /// so that checks still see all added text.
    pub fn apply(&self, original_text: &str) -> Option<String> {
        match &self.edit {
            Edit::Write(text) => Some(text.clone()),
            Edit::Replace(replacements) => {
                Some(replacements.iter().fold(original_text.to_owned(), apply_replacement))
            }
            Edit::Patch { hunks, .. } => Some(super::patch::apply_hunks(original_text, hunks)),
            Edit::Delete | Edit::Unknown => None,
        }
    }
}

fn apply_replacement(
    text: String,
    Replacement { old_text, new_text, replace_all }: &Replacement,
) -> String {
    // Models write LF, and tools adapt it to a CRLF file.
    let to_crlf = |part: &str| part.replace('\n', "\r\n");
    let line_ending_variants =
        [(old_text.clone(), new_text.clone()), (to_crlf(old_text), to_crlf(new_text))];
    match line_ending_variants
        .iter()
        .find(|(old_text, _)| !old_text.is_empty() && text.contains(old_text))
    {
        Some((old_text, new_text)) => {
            text.replacen(old_text, new_text, if *replace_all { usize::MAX } else { 1 })
        }
        None if text.is_empty() || text.ends_with('\n') => text + new_text,
        None => format!("{text}\n{new_text}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replace_text(
        original_text: &str,
        old_text: &str,
        new_text: &str,
        replace_all: bool,
    ) -> String {
        apply_replacement(
            original_text.to_owned(),
            &Replacement { old_text: old_text.into(), new_text: new_text.into(), replace_all },
        )
    }

    #[test]
    fn replacement_applies_to_first_or_all_matches() {
        assert_eq!(replace_text("a a", "a", "b", false), "b a");
        assert_eq!(replace_text("a a", "a", "b", true), "b b");
    }

    #[test]
    fn replacement_preserves_crlf_line_endings() {
        assert_eq!(replace_text("a\r\nb\r\n", "a\nb", "c\nd", false), "c\r\nd\r\n");
    }

    #[test]
    fn unmatched_replacement_is_appended() {
        assert_eq!(replace_text("a", "missing", "b", false), "a\nb");
    }
}
