//! A lazily compiled regular expression with a literal prefilter.

use std::cell::OnceCell;
use std::sync::OnceLock;

use memchr::memmem;
use regex::bytes::{Regex, RegexSet, RegexSetBuilder};

use super::literals;

pub(super) struct Pattern<'a> {
    pub(super) source: &'a str,
    regex: OnceLock<Option<Regex>>,
}

/// A file's bytes, with a lower-case copy for patterns that ignore case.
pub(super) struct Haystack<'a> {
    pub(super) bytes: &'a [u8],
    lowercase_bytes: OnceCell<Vec<u8>>,
}

impl<'a> Haystack<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, lowercase_bytes: OnceCell::new() }
    }
}

impl<'a> Pattern<'a> {
    pub(super) fn new(source: &'a str) -> Self {
        Self { source, regex: OnceLock::new() }
    }

    /// Runs the prefilter without compiling the pattern. Returns `false` only if it cannot match
    /// `haystack`.
    pub(super) fn may_match(&self, haystack: &Haystack) -> bool {
        match self.source.strip_prefix("(?i)").filter(|rest| !needs_unicode(rest)) {
            None => literals::may_match(self.source, |literal| {
                memmem::find(haystack.bytes, literal).is_some()
            }),
            Some(case_insensitive_source) => {
                literals::may_match(case_insensitive_source, |literal| {
                    literal.make_ascii_lowercase();
                    let lowercase_bytes = haystack
                        .lowercase_bytes
                        .get_or_init(|| haystack.bytes.to_ascii_lowercase());
                    memmem::find(lowercase_bytes, literal).is_some()
                })
            }
        }
    }

    /// Returns the compiled regex, or `None` if the pattern is invalid, which `lint` reports.
    pub(super) fn get_or_compile(&self) -> Option<&Regex> {
        self.regex.get_or_init(|| compile_pattern(self.source).ok()).as_ref()
    }
}

/// Returns `true` if `pattern` has non-ASCII text or Unicode escapes. Unicode mode makes
/// compilation ten times slower, so it is otherwise disabled.
fn needs_unicode(pattern: &str) -> bool {
    !pattern.is_ascii()
        || [r"\p", r"\P", r"\u", r"\x{"].iter().any(|escape| pattern.contains(escape))
}

fn add_flags(pattern: &str) -> String {
    format!("(?mR{}u){pattern}", if needs_unicode(pattern) { "" } else { "-" })
}

pub(crate) fn compile_pattern(pattern: &str) -> Result<Regex, regex::Error> {
    Regex::new(&add_flags(pattern))
}

/// Compiles `patterns` into one set. Returns `None` if a pattern is invalid or the set is too
/// large.
pub(super) fn compile_set(patterns: &[&str]) -> Option<RegexSet> {
    // Memory is allocated only as needed. With a lower limit, a large set falls back to a far
    // slower engine.
    const MAX_DFA_BYTES: usize = 64 << 20;
    RegexSetBuilder::new(patterns.iter().map(|pattern| add_flags(pattern)))
        .dfa_size_limit(MAX_DFA_BYTES)
        .build()
        .ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;

    const PATTERN_FRAGMENTS: &[&str] = &[
        "a",
        "b",
        "ab",
        "A",
        "é",
        ".",
        "?",
        "*",
        "+",
        "|",
        "(",
        ")",
        "(?:",
        "(?i)",
        "(a|b)",
        "[ab]",
        "[^]a]",
        "{0}",
        "{1,2}",
        r"\.",
        r"\b",
        r"\<",
        r"\w",
        "^",
        "$",
        "]",
        "}",
        r"\b{start}",
    ];

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(3000))]

        #[test]
        fn prefilter_has_no_false_negatives(
            fragments in prop::collection::vec(select(PATTERN_FRAGMENTS), 1..6),
            texts in prop::collection::vec("[abAB.é]{0,5}", 12),
        ) {
            let source = fragments.concat();
            let pattern = Pattern::new(&source);
            for text in texts.iter().map(String::as_bytes) {
                let is_match = pattern.get_or_compile().is_some_and(|regex| regex.is_match(text));
                prop_assert!(!is_match || pattern.may_match(&Haystack::new(text)), "{source}");
            }
        }
    }
}
