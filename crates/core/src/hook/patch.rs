//! The `*** Begin Patch` format that OpenAI's models write in several tools.

use std::collections::HashMap;

use super::{Edit, FileChange};

pub const BEGIN_MARKER: &str = "*** Begin Patch";

/// The lines to match and their replacement. Both include the context lines.
#[derive(Clone, Debug, Default, Eq, Hash, PartialEq)]
pub struct Hunk {
    /// The text after `@@`: a line somewhere above the hunk.
    pub heading: String,
    pub old_lines: Vec<String>,
    pub new_lines: Vec<String>,
}

/// Parses `patch` into one change per file. Skips malformed lines, which the tool rejects.
pub fn parse(patch: &str) -> Vec<FileChange> {
    let mut changes: Vec<FileChange> = Vec::new();
    for line in patch.lines() {
        if let Some(change) = parse_file_header(line) {
            changes.push(change);
            continue;
        }
        match changes.last_mut().map(|change| &mut change.edit) {
            Some(Edit::Write(text)) => text.extend(
                line.strip_prefix('+').into_iter().flat_map(|added_line| [added_line, "\n"]),
            ),
            Some(Edit::Patch { hunks, moved_to }) => match line.strip_prefix("*** Move to:") {
                Some(path) => *moved_to = Some(path.trim().into()),
                None => extend_hunks(hunks, line),
            },
            _ => {}
        }
    }
    changes
}

fn parse_file_header(line: &str) -> Option<FileChange> {
    let (operation, path) = line.trim().strip_prefix("*** ")?.split_once(" File:")?;
    let edit = match operation {
        "Add" => Edit::Write(String::new()),
        "Delete" => Edit::Delete,
        "Update" => Edit::Patch { hunks: Vec::new(), moved_to: None },
        _ => return None,
    };
    Some(FileChange { path: path.trim().into(), edit })
}

fn extend_hunks(hunks: &mut Vec<Hunk>, line: &str) {
    if let Some(heading) = line.strip_prefix("@@") {
        return hunks.push(Hunk { heading: heading.trim().to_owned(), ..Hunk::default() });
    }
    let (is_in_old, is_in_new) = match line.bytes().next() {
        Some(b'-') => (true, false),
        Some(b'+') => (false, true),
        Some(b' ') | None => (true, true),
        Some(_) => return,
    };
    let mut hunk = hunks.pop().unwrap_or_default();
    let text = line.get(1..).unwrap_or_default();
    hunk.old_lines.extend(is_in_old.then(|| text.to_owned()));
    hunk.new_lines.extend(is_in_new.then(|| text.to_owned()));
    hunks.push(hunk);
}

pub(super) fn apply_hunks(original_text: &str, hunks: &[Hunk]) -> String {
    let lines: Vec<&str> = original_text.lines().collect();
    let mut indices_by_line: HashMap<&str, Vec<usize>> = HashMap::new();
    for (index, line) in lines.iter().enumerate() {
        indices_by_line.entry(line.trim()).or_default().push(index);
    }
    let find_lines = |expected_lines: &[String], start_index: usize| {
        let candidate_indices = indices_by_line.get(expected_lines.first()?.trim())?;
        candidate_indices[candidate_indices.partition_point(|start| *start < start_index)..]
            .iter()
            .copied()
            .find(|start| {
                let actual_lines = lines[*start..].iter().take(expected_lines.len());
                actual_lines
                    .map(|line| line.trim())
                    .eq(expected_lines.iter().map(|line| line.trim()))
            })
    };

    let (mut output_lines, mut unmatched_lines) = (Vec::new(), Vec::new());
    let mut next_index = 0;
    for hunk in hunks {
        let heading_index = (!hunk.heading.is_empty())
            .then(|| find_lines(std::slice::from_ref(&hunk.heading), next_index));
        let new_lines = hunk.new_lines.iter().map(String::as_str);
        match find_lines(&hunk.old_lines, heading_index.flatten().unwrap_or(next_index)) {
            Some(start) => {
                output_lines.extend(lines[next_index..start].iter().copied().chain(new_lines));
                next_index = start + hunk.old_lines.len();
            }
            None => unmatched_lines.extend(new_lines),
        }
    }
    output_lines
        .iter()
        .chain(&lines[next_index..])
        .chain(&unmatched_lines)
        .flat_map(|line| [*line, "\n"])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parse_returns_change_for_each_file() {
        let changes = parse(
            "*** Begin Patch\n*** Add File: b.txt\n+beta\n*** Delete File: c.txt\n\
             *** Update File: a.txt\n*** Move to: d.txt\n@@\n-alpha\n+gamma\n*** End Patch",
        );
        let results: Vec<_> = changes
            .iter()
            .map(|change| (change.destination().to_str(), change.apply("alpha\n")))
            .collect();
        assert_eq!(
            results,
            [
                (Some("b.txt"), Some("beta\n".into())),
                (Some("c.txt"), None),
                (Some("d.txt"), Some("gamma\n".into()))
            ]
        );
    }

    #[test]
    fn apply_disambiguates_by_heading_and_appends_hunk_without_context() {
        let changes = parse("*** Update File: a\n@@ fn two\n-  x\n+  y\n@@\n+end\n");
        assert_eq!(
            changes[0].apply("fn one\n  x\nfn two\n  x\n").unwrap(),
            "fn one\n  x\nfn two\n  y\nend\n"
        );
    }
}
