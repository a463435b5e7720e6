//! A command that a repository configures, and that needs approval to run.

use serde::Serialize;
use spine_core::{hash, text};

#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub(crate) struct ConfiguredCommand {
    /// The file that configures the command, relative to the project root.
    pub(crate) file: String,
    /// A short label, such as `lint`.
    pub(crate) purpose: String,
    pub(crate) command: String,
    #[serde(skip)]
    content_hash: String,
    #[serde(skip)]
    pub(super) needs_explicit_approval: bool,
}

impl ConfiguredCommand {
    /// Creates a command. An approval covers `command` in `file`, and stays valid if `purpose`
    /// changes.
    pub(crate) fn new(
        file: impl Into<String>,
        purpose: impl Into<String>,
        command: impl Into<String>,
    ) -> Self {
        let (file, purpose, command) = (file.into(), purpose.into(), command.into());
        Self { file, purpose, command, content_hash: String::new(), needs_explicit_approval: false }
    }

    /// Binds the approval to `content`, such as a script's bytes, so that any change invalidates
    /// it.
    pub(crate) fn with_content(self, content: impl AsRef<[u8]>) -> Self {
        Self { content_hash: hash::sha256(content), ..self }
    }

    /// Requires explicit approval, for a command in a file that agents may write.
    pub(crate) fn with_explicit_approval(self) -> Self {
        Self { needs_explicit_approval: true, ..self }
    }

    pub(super) fn approval_hash(&self) -> String {
        hash::sha256([self.file.as_str(), &self.content_hash, &self.command].join("\0"))
    }

    /// Returns the file, purpose and command, with control characters escaped so that no text can
    /// be hidden.
    pub(crate) fn to_cells(&self) -> [String; 3] {
        let escape_character = |character: char| match character {
            '\'' | '"' | '\\' => character.to_string(),
            _ => character.escape_debug().to_string(),
        };
        [&self.file, &self.purpose, &self.command]
            .map(|text| text.chars().map(escape_character).collect())
    }
}

/// Formats `commands` as an indented list, with a newline before each item.
pub(super) fn format_command_list(commands: &[ConfiguredCommand]) -> String {
    let format_line =
        |[file, purpose, command]: [String; 3]| format!("\n  {command} ({purpose}, in {file})");
    commands.iter().map(ConfiguredCommand::to_cells).map(format_line).collect()
}

pub(super) fn format_unapproved(commands: &[ConfiguredCommand]) -> String {
    format!(
        "not run until approved on this machine: {} that this repository configures{}",
        text::format_count(commands.len(), "command"),
        format_command_list(commands)
    )
}
