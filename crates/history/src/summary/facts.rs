//! Extracts from journals what a summary reports.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::{JournalEvent, Outcome, Record, Session, UndoStack};

/// Opens the prompt with which Spine starts a tool on another session's work. That session's name
/// follows.
const CONTINUATION_PREFIX: &str = "Continue the work of interrupted session ";

/// Words that indicate a failure in the output of a tool that reports no exit status.
const FAILURE_WORDS: [&str; 9] = [
    "error",
    "fail",
    "failed",
    "failing",
    "failure",
    "fatal",
    "panicked",
    "traceback",
    "assertionerror",
];

pub(super) struct FailedCommand<'a> {
    pub(super) command: &'a str,
    pub(super) outcome: &'a Outcome,
    /// Whether the same command ran again without failing.
    pub(super) is_resolved: bool,
}

/// Returns the prompt that starts a tool on the work of the session `session_name`.
pub fn format_continuation_prompt(session_name: &str, summary: &str) -> String {
    // In a prompt, some tools expand `@path` to the file's content, which no filter has seen.
    let summary = summary.replace('@', "\\@");
    format!(
        "{CONTINUATION_PREFIX}{session_name} in this checkout.\n\n{summary}\n\
         Follow the user's requests above, and finish the work."
    )
}

/// Returns the session name in a prompt from [`format_continuation_prompt`], which a tool may quote.
pub fn parse_continued_name(prompt: &str) -> Option<&str> {
    prompt.trim_start_matches('"').strip_prefix(CONTINUATION_PREFIX)?.split(' ').next()
}

impl Session {
    /// Returns the name of the session whose work Spine started this one to continue.
    pub fn find_continued_name(&self) -> Option<&str> {
        parse_continued_name(iter_prompts(self.records.iter()).next()?)
    }
}

fn iter_prompts<'a>(records: impl Iterator<Item = &'a Record>) -> impl Iterator<Item = &'a str> {
    records.filter_map(|record| match &record.event {
        JournalEvent::Prompt(text) => Some(text.as_str()),
        _ => None,
    })
}

/// Lists the prompts that the user wrote.
pub(super) fn list_requests<'a>(records: &[&'a Record]) -> Vec<&'a str> {
    let is_request = |text: &&str| !text.trim().is_empty() && parse_continued_name(text).is_none();
    iter_prompts(records.iter().copied()).filter(is_request).collect()
}

/// Lists the files whose changes no undo has reverted, most recently changed first. The flag is
/// `true` for a deleted file.
pub(super) fn list_changed_files<'a>(
    records: &[&'a Record],
    undo_stack: &UndoStack,
) -> Vec<(&'a Path, bool)> {
    let changes = records.iter().rev().flat_map(|record| undo_stack.iter_remaining(record));
    let mut seen_paths = HashSet::new();
    changes
        .filter(|(_, change)| change.is_file_change() && seen_paths.insert(&*change.path))
        .map(|(_, change)| (&*change.path, change.after.is_none()))
        .collect()
}

pub(super) fn find_last_failure<'a>(records: &[&'a Record]) -> Option<FailedCommand<'a>> {
    let (mut calls, mut last_failure) = (HashMap::new(), None::<FailedCommand>);
    for record in records {
        match &record.event {
            JournalEvent::Call(call) => drop(calls.insert(&call.id, call)),
            JournalEvent::Outcome(outcome) => {
                let Some(call) = calls.get(&outcome.call_id) else { continue };
                let command = call.summary.as_str();
                // Without an exit status, the text that a read-only command prints proves nothing.
                let is_failure = outcome.succeeded.map_or_else(
                    || call.effect != crate::Effect::ReadOnly && mentions_failure(&outcome.output),
                    |has_succeeded| !has_succeeded,
                );
                if is_failure {
                    last_failure = Some(FailedCommand { command, outcome, is_resolved: false });
                } else if let Some(failure) = &mut last_failure {
                    failure.is_resolved |= failure.command == command;
                }
            }
            _ => {}
        }
    }
    last_failure
}

/// Returns `true` if `output` has one of [`FAILURE_WORDS`], other than in a count such as `0 failed`.
fn mentions_failure(output: &str) -> bool {
    let output = format!("start {}", output.to_lowercase());
    let words: Vec<_> = output
        .split(|character: char| !character.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    words.windows(2).any(|pair| pair[0] != "0" && FAILURE_WORDS.contains(&pair[1]))
}

pub(super) fn find_last_message<'a>(records: &[&'a Record]) -> Option<&'a str> {
    records.iter().rev().find_map(|record| match &record.event {
        JournalEvent::TurnEnd(message) => message.as_deref().filter(|text| !text.trim().is_empty()),
        _ => None,
    })
}
