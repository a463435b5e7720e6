//! Limits that bound time, memory and stack use. They are deterministic: none depends on a clock.

use crate::Word;

/// The maximum length of a script, in bytes.
pub const MAX_SCRIPT_BYTES: usize = 4 << 20;
/// The maximum nesting depth of groups, substitutions, wrappers and function calls.
pub const MAX_NESTING_DEPTH: usize = 100;
/// The approximate number of bytes that one script may expand to. A script of `MAX_SCRIPT_BYTES`
/// fits, however dense it is.
const MAX_WORK_BYTES: usize = 64 * MAX_SCRIPT_BYTES;
/// The fixed cost of a word or a command, in addition to the length of its text.
pub(crate) const ITEM_COST: usize = 32;

/// Returns the cost of creating or copying `words`.
pub(crate) fn compute_cost(words: &[Word]) -> usize {
    words.iter().map(|word| ITEM_COST + word.as_str().len()).sum()
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, thiserror::Error)]
pub enum TooComplexError {
    #[error("the command is longer than {} MiB", MAX_SCRIPT_BYTES >> 20)]
    Length,
    #[error("the command is nested more than {MAX_NESTING_DEPTH} levels deep")]
    Depth,
    #[error("the command's braces, loops, functions or variables exceed the expansion limit")]
    Expansion,
}

pub(crate) type Result<T = ()> = std::result::Result<T, TooComplexError>;

pub(crate) struct Budget {
    remaining_work: usize,
    depth: usize,
}

impl Budget {
    /// Returns a budget that scales with the length of `text`, so that a short script cannot be
    /// slow to analyze.
    pub(crate) fn for_text(text: &str) -> Self {
        Self {
            remaining_work: (MAX_WORK_BYTES / 16 + 64 * text.len()).min(MAX_WORK_BYTES),
            depth: 0,
        }
    }

    pub(crate) fn spend(&mut self, cost: usize) -> Result {
        self.remaining_work =
            self.remaining_work.checked_sub(cost).ok_or(TooComplexError::Expansion)?;
        Ok(())
    }

    pub(crate) fn enter(&mut self) -> Result {
        self.depth += 1;
        if self.depth > MAX_NESTING_DEPTH { Err(TooComplexError::Depth) } else { Ok(()) }
    }

    pub(crate) fn leave(&mut self) {
        self.depth -= 1;
    }
}
