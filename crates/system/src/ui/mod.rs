//! Terminal output and prompts. Data goes to standard output, and messages to standard error.
//! Styles are stripped if the stream does not support them.

mod table;

use std::fmt::Display;
use std::io::{ErrorKind, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
pub use table::Table;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const SUCCESS: Style = AnsiColor::Green.on_default();
pub const HIGHLIGHT: Style = AnsiColor::Cyan.on_default();
pub const WARNING: Style = AnsiColor::Yellow.on_default();
pub const ERROR: Style = AnsiColor::Red.on_default();

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Strips ANSI styles and secrets from another program's `output`, for display or for a model.
pub fn redact_output(output: &str) -> String {
    spine_core::secrets::redact_secrets(&anstream::adapter::strip_str(output).to_string())
        .into_owned()
}

/// Prints data, with a final newline if it lacks one.
pub fn print(data: impl Display) -> Result<()> {
    let mut text = data.to_string();
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    HAS_PRINTED.store(true, Ordering::Relaxed);
    match anstream::stdout().lock().write_all(text.as_bytes()) {
        // A reader such as `head` closed the pipe early, which is not an error.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        other => Ok(other?),
    }
}

pub fn print_json(data: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(data)?)
}

pub fn has_printed() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

/// Prints a status `message` to standard error.
pub fn print_status(message: impl Display) {
    // There is nowhere to report that standard error has failed.
    let _ = writeln!(anstream::stderr().lock(), "{message}");
}

pub fn print_error(message: impl Display) {
    print_status(format_args!("{} {message}", paint(ERROR.bold(), "error:")));
}

pub fn print_warning(message: impl Display) {
    print_status(format_args!("{} {message}", paint(WARNING.bold(), "warning:")));
}

pub fn print_hint(message: impl Display) {
    print_status(format_args!("{} {message}", paint(HIGHLIGHT.bold(), "hint:")));
}

/// Returns `true` if a user can answer a prompt. Nothing may block on input otherwise.
pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Prompts with `question` unless `should_skip_prompt` (`--yes`) is set. Fails if the user declines
/// or there is no terminal.
pub fn confirm(question: &str, should_skip_prompt: bool) -> Result<()> {
    let error = crate::error::CommandError::new("nothing was changed");
    if should_skip_prompt {
        Ok(())
    } else if !is_interactive() {
        Err(error.hint("there is no terminal to prompt on; pass --yes to confirm").into())
    } else if dialoguer::Confirm::new().with_prompt(question).default(false).interact()? {
        Ok(())
    } else {
        Err(error.into())
    }
}

/// Prints `error` and its hint to standard error, and also as JSON if `is_json`. Returns the exit code.
pub fn report_error(error: &anyhow::Error, is_json: bool) -> ExitCode {
    let (message, hint) = (format!("{error:#}"), crate::error::get_hint(error));
    if is_json && !has_printed() {
        print_json_error(&message, hint);
    }
    print_error(message);
    if let Some(hint) = hint {
        print_hint(hint);
    }
    crate::error::get_exit_code(error)
}

pub fn print_json_error(message: &str, hint: Option<&str>) {
    // If writing to standard output fails, the message is still printed to standard error.
    let _ = print_json(&serde_json::json!({ "error": message, "hint": hint }));
}
