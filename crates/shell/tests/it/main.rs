//! Integration tests for extracting commands from scripts.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

#[cfg(unix)]
mod bash_differential;
mod commands;
mod limits;
#[cfg(unix)]
mod powershell_differential;
#[cfg(unix)]
mod windows;

use std::path::Path;

use spine_shell::{Command, TooComplexError};

fn try_parse_commands(text: &str) -> Result<Vec<Command>, TooComplexError> {
    spine_shell::extract_commands(
        text,
        Path::new("/repo"),
        &[("HOME", "/home/user"), ("USER", "user")],
    )
}

fn parse_commands(text: &str) -> Vec<Command> {
    try_parse_commands(text).unwrap_or_else(|error| panic!("{error}: {text}"))
}
