//! An error in a spec or a ledger, with its file and line.

use std::fmt;

use serde::Serialize;

#[derive(Clone, Debug, Eq, PartialEq, Serialize)]
pub struct Problem {
    pub file: String,
    pub line: usize,
    pub message: String,
    /// Whether it may have caused a task or criterion to be omitted, so the increment cannot be
    /// verified.
    #[serde(skip)]
    pub blocks_verification: bool,
}

impl Problem {
    pub(crate) fn new(file: &str, line: usize, message: impl Into<String>) -> Self {
        Self { file: file.to_owned(), line, message: message.into(), blocks_verification: false }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.message)
    }
}
