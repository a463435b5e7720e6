//! Finds the violations that a change adds. Existing violations are ignored, even if the change
//! moves or edits their lines, so a legacy codebase can adopt a rule immediately.

use std::collections::HashMap;
use std::ptr;

use super::rules::{self, Rule, RuleMatch};
use super::{Rules, Violation};

/// A file's content before and after a change. A missing file has empty content.
#[derive(Clone, Debug, Default)]
pub struct Change {
    pub path: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
}

/// Above this many comparisons in one file, any old match of a rule cancels any new match of that
/// rule.
const MAX_COMPARISON_COUNT: usize = 10_000;

pub fn find_added_violations(rules: &Rules, changes: &[Change]) -> Vec<Violation> {
    let mut new_matches: Vec<_> =
        changes.iter().map(|change| rules.find_matches(&change.path, &change.after)).collect();
    if new_matches.iter().all(Vec::is_empty) {
        return Vec::new();
    }
    let mut removed_matches = Vec::new();
    for (change, new_matches) in changes.iter().zip(&mut new_matches) {
        let mut old_matches = rules.find_matches(&change.path, &change.before);
        remove_identical_pairs(new_matches, &mut old_matches);
        remove_similar_pairs(new_matches, &mut old_matches);
        removed_matches.extend(old_matches);
    }
    // A match that was removed from one file and added to another is a move, not a new violation.
    let mut removed_counts = count_matches(&removed_matches);
    let violations = changes.iter().zip(new_matches).flat_map(|(change, mut new_matches)| {
        new_matches.retain(|rule_match| !decrement_count(&mut removed_counts, rule_match));
        rules::to_violations(&change.path, new_matches)
    });
    violations.collect()
}

type MatchCounts<'a> = HashMap<(*const Rule<'a>, &'a [u8]), usize>;

fn count_matches<'a>(matches: &[RuleMatch<'a>]) -> MatchCounts<'a> {
    let mut counts = MatchCounts::new();
    matches
        .iter()
        .for_each(|rule_match| *counts.entry(get_match_key(rule_match)).or_default() += 1);
    counts
}

/// Returns the rule and the first 300 bytes of the line. A minified file has many matches on one
/// line, and hashing the whole line for each would be quadratic.
fn get_match_key<'a>(rule_match: &RuleMatch<'a>) -> (*const Rule<'a>, &'a [u8]) {
    (rule_match.rule, &rule_match.text[..rule_match.text.len().min(300)])
}

fn decrement_count<'a>(counts: &mut MatchCounts<'a>, rule_match: &RuleMatch<'a>) -> bool {
    counts
        .get_mut(&get_match_key(rule_match))
        .filter(|count| **count > 0)
        .map(|count| *count -= 1)
        .is_some()
}

fn remove_identical_pairs<'a>(
    new_matches: &mut Vec<RuleMatch<'a>>,
    old_matches: &mut Vec<RuleMatch<'a>>,
) {
    let mut remaining_counts = count_matches(old_matches);
    new_matches.retain(|rule_match| !decrement_count(&mut remaining_counts, rule_match));
    old_matches.retain(|rule_match| decrement_count(&mut remaining_counts, rule_match));
}

fn remove_similar_pairs<'a>(
    new_matches: &mut Vec<RuleMatch<'a>>,
    old_matches: &mut Vec<RuleMatch<'a>>,
) {
    let is_rewrite = new_matches.len().saturating_mul(old_matches.len()) > MAX_COMPARISON_COUNT;
    new_matches.retain(|rule_match| {
        let is_previous_version = |old_match: &RuleMatch<'a>| {
            ptr::eq(old_match.rule, rule_match.rule)
                && (is_rewrite
                    || rule_match.line.is_none()
                    || are_lines_similar(get_match_key(old_match).1, get_match_key(rule_match).1))
        };
        old_matches
            .iter()
            .position(is_previous_version)
            .map(|index| old_matches.swap_remove(index))
            .is_none()
    });
}

/// Returns `true` if `new_line` could be `old_line` after an edit, or after a formatter split or
/// joined it.
fn are_lines_similar(old_line: &[u8], new_line: &[u8]) -> bool {
    let [old_line, new_line] = [old_line, new_line].map(String::from_utf8_lossy);
    let contains_fragment =
        |line: &str, fragment: &str| line.contains(fragment.trim_end_matches([',', ';']));
    contains_fragment(&old_line, &new_line)
        || contains_fragment(&new_line, &old_line)
        || strsim::sorensen_dice(&old_line, &new_line) >= 0.7
}
