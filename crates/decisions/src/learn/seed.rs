//! Finds decisions in source comments that start with a marker such as `Invariant:`.

use super::response::sanitize_statement;
use super::{Finding, Label};
use crate::{Field, Kind};

/// A `History:` comment explains why an approach was dropped, so it becomes a rejected pattern.
const MARKERS: [(&str, Kind); 3] =
    [("Invariant:", Kind::Invariant), ("Contract:", Kind::Invariant), ("History:", Kind::Rejected)];

const COMMENT_PREFIX_CHARACTERS: &str = "/*#-;%!<{('\"";
const COMMENT_TERMINATORS: [&str; 6] = ["*/", "-->", "-}", "*)", "\"\"\"", "'''"];

/// Returns a finding, scoped to `path`, for each comment in `source` that has a marker.
pub fn extract_marked_comments(path: &str, source: &str) -> Vec<Finding> {
    let lines: Vec<_> = source.trim_start_matches('\u{feff}').lines().collect();
    let parse_finding = |(index, line): (usize, &&str)| {
        let (kind, comment_prefix, first_line) = parse_marker(line)?;
        let is_heading = comment_prefix.starts_with('#') && path.ends_with(".md");
        let text = extract_first_sentence(first_line, comment_prefix, &lines[index + 1..]);
        let text = sanitize_statement(&text).filter(|_| !is_heading)?;
        let glob: String = path
            .chars()
            .map(|character| if "[]{}*!\\".contains(character) { '?' } else { character })
            .collect();
        let anchor = if glob.contains('/') { "" } else { "/" };
        let is_printable = !path.contains(char::is_control);
        let check =
            is_printable.then(|| (Field::Paths, format!("{anchor}{glob}"))).into_iter().collect();
        Some(Finding { label: Label::New(kind), text, reason: String::new(), check })
    };
    lines.iter().enumerate().filter_map(parse_finding).collect()
}

/// Returns the marker's kind, the comment prefix, and the text after the marker.
fn parse_marker(line: &str) -> Option<(Kind, &str, &str)> {
    let (kind, (preceding_text, text)) =
        MARKERS.into_iter().find_map(|(marker, kind)| Some((kind, line.split_once(marker)?)))?;
    let comment_prefix = preceding_text.split_whitespace().next_back()?;
    let is_comment_punctuation =
        comment_prefix.chars().all(|character| COMMENT_PREFIX_CHARACTERS.contains(character));
    // A single quote character starts a string, a single dash a list item, and a parenthesis a
    // parenthetical.
    let is_comment = is_comment_punctuation
        && !["\"", "'", "-", "(", "(\"", "('", "**"].contains(&comment_prefix);
    is_comment.then_some((kind, comment_prefix, text))
}

/// Joins `first_line` with the comment's `following_lines` up to the end of the first sentence.
fn extract_first_sentence(
    first_line: &str,
    comment_prefix: &str,
    following_lines: &[&str],
) -> String {
    const MAX_LINE_COUNT: usize = 8;
    let comment_prefix = if comment_prefix.starts_with("/*") { "*" } else { comment_prefix };
    let continuation_lines = following_lines.iter().take(MAX_LINE_COUNT).map_while(|line| {
        let text =
            line.trim().strip_prefix(comment_prefix).filter(|_| parse_marker(line).is_none())?;
        Some(text).filter(|text| text.contains(char::is_alphanumeric))
    });
    let mut sentence = String::new();
    for line in [first_line].into_iter().chain(continuation_lines) {
        let terminated_text =
            COMMENT_TERMINATORS.iter().find_map(|terminator| Some(line.split_once(terminator)?.0));
        let line = terminated_text.unwrap_or(line).trim();
        let end = line
            .match_indices(". ")
            .map(|(offset, _)| offset + 1)
            .find(|end| line[*end..].trim_start().starts_with(char::is_uppercase));
        sentence = format!("{sentence} {}", &line[..end.unwrap_or(line.len())]);
        if terminated_text.is_some() || end.is_some() || line.ends_with('.') {
            break;
        }
    }
    sentence
}
