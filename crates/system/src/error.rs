//! Errors with a hint and an exit code.

use std::process::ExitCode;

/// An error that is wrapped in an [`anyhow::Error`]. Any other error type has no hint, and exit
/// code 1.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CommandError {
    message: String,
    hint: Option<String>,
    exit_code: u8,
}

impl CommandError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, exit_code: 1 }
    }

    /// Creates an error for an invalid command line, with exit code 2.
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(message).code(2)
    }

    /// Sets the `hint`, which tells the user how to fix the error.
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn code(self, code: u8) -> Self {
        Self { exit_code: code, ..self }
    }
}

fn downcast_command_error(error: &anyhow::Error) -> Option<&CommandError> {
    error.downcast_ref()
}

pub fn get_hint(error: &anyhow::Error) -> Option<&str> {
    downcast_command_error(error)?.hint.as_deref()
}

/// Formats `error`, its causes and its hint as one string, for a model or a report.
pub fn format_error(error: &anyhow::Error) -> String {
    match get_hint(error) {
        Some(hint) => format!("{error:#}; {hint}"),
        None => format!("{error:#}"),
    }
}

/// Returns the exit code that `error` carries, or 1.
pub fn get_exit_code(error: &anyhow::Error) -> ExitCode {
    downcast_command_error(error).map_or(1, |command_error| command_error.exit_code).into()
}
