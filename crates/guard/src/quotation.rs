//! Selects the text that a denial quotes.

use std::collections::BTreeSet;

use spine_core::{secrets, text};
use spine_shell::Command;

use crate::Denial;

const MAX_QUOTATION_LENGTH: usize = 200;

impl Denial {
    /// Sets the denied command to the expanded words of `command`.
    pub(crate) fn with_command(mut self: Box<Self>, command: &Command) -> Box<Self> {
        let targets = command.write_targets().map(|target| format!(" > {target}"));
        self.command = format_quotation(&format!("{command}{}", targets.collect::<String>()));
        self
    }

    /// Replaces the denied command with the corresponding text of `script`. The two differ after an
    /// expansion, and for a command that is translated from another shell or language.
    pub fn with_source_text(mut self: Box<Self>, script: &str) -> Box<Self> {
        if !script.contains(&self.command) {
            self.command = format_quotation(find_source_text(script.trim(), &self.command));
        }
        self
    }
}

/// Returns `script` if it is one short line, and otherwise the line or statement that has the most
/// words in common with `command`.
fn find_source_text<'a>(script: &'a str, command: &str) -> &'a str {
    let command_words = collect_words(command);
    let count_common_words = |text: &&str| collect_words(text).intersection(&command_words).count();
    ["\n", "; ", " && "].into_iter().fold(script, |text, separator| {
        if separator != "\n" && text.len() <= MAX_QUOTATION_LENGTH {
            return text;
        }
        let best_part = text.split(separator).max_by_key(count_common_words);
        best_part.filter(|part| count_common_words(part) > 0).unwrap_or(text)
    })
}

fn collect_words(text: &str) -> BTreeSet<&str> {
    let words = text.split(|character: char| !character.is_alphanumeric());
    words.filter(|word| !word.is_empty()).collect()
}

fn format_quotation(source_text: &str) -> String {
    // Redact before truncating, because a truncated secret may no longer match its pattern.
    text::truncate(&secrets::redact_secrets(source_text.trim()), MAX_QUOTATION_LENGTH)
}
