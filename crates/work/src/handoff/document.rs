//! Writes and reads `handoff.md`, which has the same sections as SpecWeave's.

use std::fmt;

use serde::Serialize;
use spine_core::{markdown, text};

use super::HandoffMetadata;
use crate::Plan;

/// Marks the file as generated, which lets Spine and SpecWeave overwrite it.
const GENERATED_MARKER: &str = "<!-- Doc format v";
const KEEP_MARKERS: (&str, &str) = ("<!-- keep -->", "<!-- /keep -->");
const REASON_HEADING: &str = "Where I left off";
const NEXT_STEPS_HEADING: &str = "Next steps";
const EXCLUDED_HEADING: &str = "Left out";
const CONVERSATION_HEADING: &str = "Conversation";
const MAX_ROW_COUNT: usize = 25;

/// A path that is excluded from a handoff.
#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct ExcludedPath {
    pub path: String,
    #[serde(rename = "why")]
    pub reason: String,
}

pub struct HandoffDocument<'a> {
    pub metadata: &'a HandoffMetadata,
    pub plan: Option<&'a Plan<'a>>,
    pub released_tasks: &'a [String],
    pub changed_paths: &'a [String],
    pub excluded_paths: &'a [ExcludedPath],
    /// The summary of the session, if the sender chose to include it.
    pub conversation: Option<&'a str>,
}

impl fmt::Display for HandoffDocument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let HandoffMetadata { id, author, timestamp, branch, reason, next_step, .. } =
            self.metadata;
        let title = self.plan.map(|plan| format!(": {}", plan.increment.title()));
        writeln!(f, "# Handoff{}\n", title.unwrap_or_default())?;
        writeln!(
            f,
            "{author} · {timestamp:.0} · {} · {id}",
            branch.as_deref().unwrap_or("no branch")
        )?;
        if !self.released_tasks.is_empty() {
            writeln!(f, "\nReleased: {}", self.released_tasks.join(", "))?;
        }
        writeln!(
            f,
            "\n## {REASON_HEADING}\n\n{}",
            escape_section_body(reason.as_deref().unwrap_or("No reason given."))
        )?;

        let rows = self.plan.iter().flat_map(|plan| &plan.rows);
        let (finished_rows, pending_rows): (Vec<_>, Vec<_>) =
            rows.partition(|row| row.status.is_finished());
        let tasks = pending_rows.iter().chain(&finished_rows);
        let format_task = |row: &&crate::TaskRow| {
            format!("{} {} ({})", row.task.id, row.task.title, row.status.name())
        };
        let changed_paths = self.changed_paths.iter().map(|path| format!("`{path}`"));
        let excluded_paths = self
            .excluded_paths
            .iter()
            .map(|ExcludedPath { path, reason }| format!("`{path}`: {reason}"));
        f.write_str(&markdown::format_list(
            "## Done / Pending\n",
            tasks.map(format_task),
            MAX_ROW_COUNT,
        ))?;
        f.write_str(&markdown::format_list("## Files touched\n", changed_paths, MAX_ROW_COUNT))?;
        f.write_str(&markdown::format_list(
            &format!("## {EXCLUDED_HEADING}\n"),
            excluded_paths,
            usize::MAX,
        ))?;

        writeln!(
            f,
            "\n## {NEXT_STEPS_HEADING}\n\n{}",
            escape_section_body(next_step.as_deref().unwrap_or("Take the next task."))
        )?;
        if let Some(conversation) = self.conversation {
            writeln!(f, "\n## {CONVERSATION_HEADING}\n\n{}", escape_section_body(conversation))?;
        }
        writeln!(f, "\n## Resume\n\nRun `spine pickup`.\n\n{GENERATED_MARKER}2 -->")
    }
}

/// Escapes `user_text` so that it cannot end its section or open a `<!-- keep -->` block.
fn escape_section_body(user_text: &str) -> String {
    let demoted_text = format!("\n{user_text}").replace("\n## ", "\n### ");
    demoted_text.trim().replace("<!--", "&lt;!--")
}

fn extract_section(document: &str, heading: &str) -> String {
    let section_lines =
        document.lines().skip_while(|line| line.strip_prefix("## ") != Some(heading));
    let body: Vec<_> = section_lines.skip(1).take_while(|line| !line.starts_with("## ")).collect();
    body.join("\n").trim().to_owned()
}

/// Returns the reason and the next step from a rendered [`HandoffDocument`].
pub fn extract_summary(document: &str) -> String {
    format!(
        "{}\nNext: {}",
        extract_section(document, REASON_HEADING),
        extract_section(document, NEXT_STEPS_HEADING)
    )
}

/// Returns the conversation summary in a rendered [`HandoffDocument`], if it has one.
pub fn extract_conversation(document: &str) -> Option<String> {
    Some(text::strip_control_characters(&extract_section(document, CONVERSATION_HEADING)))
        .filter(|text| !text.is_empty())
}

/// Returns the excluded paths listed in a rendered [`HandoffDocument`].
pub fn parse_excluded_paths(document: &str) -> Vec<ExcludedPath> {
    let parse_item = |line: &str| {
        let (path, reason) = line.strip_prefix("- `")?.rsplit_once("`: ")?;
        let [path, reason] = [path, reason].map(text::replace_control_characters);
        Some(ExcludedPath { path, reason })
    };
    extract_section(document, EXCLUDED_HEADING).lines().filter_map(parse_item).collect()
}

/// Returns `new_document` plus the user's notes from `old_document`: its `<!-- keep -->` blocks, or
/// its whole text if it was not generated.
pub fn merge_user_notes(new_document: &str, old_document: &str) -> String {
    let (open_marker, close_marker) = KEEP_MARKERS;
    let blocks = old_document
        .split(open_marker)
        .skip(1)
        .map(|remainder| remainder.split(close_marker).next().unwrap_or(remainder));
    let user_notes: Vec<_> =
        if old_document.contains(GENERATED_MARKER) { blocks.collect() } else { vec![old_document] };
    let missing_notes = user_notes
        .iter()
        .map(|text| text.trim().replace(open_marker, "").replace(close_marker, ""));
    let missing_notes = missing_notes.filter(|text| {
        !text.is_empty() && !new_document.contains(&format!("{open_marker}\n{text}\n"))
    });
    let (body, footer) =
        new_document.split_at(new_document.rfind(GENERATED_MARKER).unwrap_or(new_document.len()));
    format!(
        "{body}{}{footer}",
        missing_notes
            .map(|text| format!("{open_marker}\n{text}\n{close_marker}\n\n"))
            .collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY_DOCUMENT: &str = "# Handoff\n\n<!-- Doc format v2 -->\n";

    #[test]
    fn user_notes_persist_across_handoffs() {
        let merged_document = merge_user_notes(EMPTY_DOCUMENT, "My own notes\r\n");
        assert_eq!(
            merged_document,
            EMPTY_DOCUMENT.replace("<!--", "<!-- keep -->\nMy own notes\n<!-- /keep -->\n\n<!--")
        );
        assert_eq!(merge_user_notes(EMPTY_DOCUMENT, &merged_document), merged_document);
        assert_eq!(merge_user_notes(&merged_document, &merged_document), merged_document);
        assert_eq!(
            merge_user_notes(EMPTY_DOCUMENT, "# Handoff: older\n<!-- Doc format v1 -->"),
            EMPTY_DOCUMENT
        );
    }

    fn render_document(reason: &str) -> String {
        let (reason, next_step) = (Some(reason.to_owned()), Some("Go on".to_owned()));
        let metadata = &HandoffMetadata { reason, next_step, ..HandoffMetadata::default() };
        HandoffDocument {
            metadata,
            plan: None,
            released_tasks: &[],
            changed_paths: &[],
            excluded_paths: &[],
            conversation: None,
        }
        .to_string()
    }

    #[test]
    fn reason_with_headings_is_not_truncated() {
        let document = render_document("## Status\nHalf done\n## Left out\n- `a.rs`: untested");
        assert_eq!(
            extract_summary(&document),
            "### Status\nHalf done\n### Left out\n- `a.rs`: untested\nNext: Go on"
        );
        assert_eq!(parse_excluded_paths(&document), []);
    }

    #[test]
    fn reason_cannot_open_keep_block() {
        assert_eq!(
            merge_user_notes(EMPTY_DOCUMENT, &render_document("It dropped my <!-- keep --> block")),
            EMPTY_DOCUMENT
        );
    }

    #[test]
    fn extract_summary_accepts_crlf() {
        assert_eq!(
            extract_summary(&render_document("Tired").replace('\n', "\r\n")),
            "Tired\nNext: Go on"
        );
    }
}
