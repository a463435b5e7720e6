//! Forbidden and required patterns, applied to one file at a time.

use std::cell::OnceCell;
use std::collections::HashSet;

use regex::bytes::RegexSet;
use spine_core::paths;

use super::comments::Syntax;
use super::pattern::{self, Haystack, Pattern};
use super::{Violation, format_excerpt};
use crate::{Entry, Field};

/// Git treats a file as binary if it has a NUL byte within this many bytes of its start.
const BINARY_DETECTION_BYTES: usize = 8000;

pub struct Rules<'a> {
    rules: Vec<Rule<'a>>,
    prefilter: Option<Prefilter>,
}

/// Determines in one pass which forbidden patterns occur anywhere in a file.
struct Prefilter {
    patterns: RegexSet,
    /// The rule index of each pattern in `patterns`.
    filtered_indices: Vec<usize>,
    /// The indices of all other rules.
    unfiltered_indices: Vec<usize>,
}

pub(super) struct Rule<'a> {
    pub(super) entry: &'a Entry<'a>,
    is_required: bool,
    pattern: Pattern<'a>,
}

/// One occurrence of a rule violation.
pub(super) struct RuleMatch<'a> {
    pub(super) rule: &'a Rule<'a>,
    /// `None` for a required pattern that is missing.
    pub(super) line: Option<usize>,
    /// The matching line, or the file's first non-empty line. Identifies the match in another
    /// version of the file.
    pub(super) text: &'a [u8],
}

impl<'a> Rules<'a> {
    pub fn new(entries: impl IntoIterator<Item = &'a Entry<'a>>) -> Self {
        let mut rules = Vec::new();
        for entry in entries {
            for (field, source) in entry.check.values() {
                let is_required = *field == Field::Require;
                if is_required || *field == Field::Forbid {
                    rules.push(Rule { entry, is_required, pattern: Pattern::new(source) });
                }
            }
        }
        Self { rules, prefilter: None }
    }

    /// If `file_count` is large, compiles the patterns into one set, so that each file takes one
    /// pass regardless of the rule count.
    pub fn optimize_for_file_count(self, file_count: usize) -> Self {
        const MAX_UNFILTERED_FILE_COUNT: usize = 100;
        if file_count <= MAX_UNFILTERED_FILE_COUNT {
            return self;
        }
        let get_source = |index: &usize| self.rules[*index].pattern.source;
        let can_prefilter = |index: &usize| {
            // These anchors and flags behave differently on a whole file than on a single line.
            !self.rules[*index].is_required
                && ![r"\A", r"\z", "(?-"].iter().any(|token| get_source(index).contains(token))
        };
        let (filtered_indices, unfiltered_indices): (Vec<_>, _) =
            (0..self.rules.len()).partition(can_prefilter);
        let patterns =
            pattern::compile_set(&Vec::from_iter(filtered_indices.iter().map(get_source)));
        Self {
            prefilter: patterns.map(|patterns| Prefilter {
                patterns,
                filtered_indices,
                unfiltered_indices,
            }),
            ..self
        }
    }

    pub fn covers_path(&self, path: &str) -> bool {
        self.rules.iter().any(|rule| rule.entry.check.covers(path))
    }

    /// Returns the `sorted_paths` that any rule covers. Each distinct scope is evaluated once, and
    /// only on paths that start with the literal prefix of its globs.
    pub fn filter_covered_paths<'f>(&self, sorted_paths: &'f [String]) -> Vec<&'f str> {
        let (mut is_covered, mut seen_scopes) = (vec![false; sorted_paths.len()], HashSet::new());
        for check in self.rules.iter().map(|rule| &rule.entry.check) {
            let scope = [Field::Paths, Field::Except].map(|field| Vec::from_iter(check.get(field)));
            let mut prefixes: Vec<_> =
                scope[0].iter().map(|glob| paths::get_literal_prefix(glob)).collect();
            prefixes.extend(prefixes.is_empty().then_some(""));
            if seen_scopes.insert(scope) {
                for index in prefixes
                    .iter()
                    .flat_map(|prefix| paths::find_prefix_range(prefix, sorted_paths))
                {
                    is_covered[index] = is_covered[index] || check.covers(&sorted_paths[index]);
                }
            }
        }
        sorted_paths.iter().zip(is_covered).filter(|it| it.1).map(|it| it.0.as_str()).collect()
    }

    /// Returns every violation in `content`, including pre-existing ones.
    pub fn scan(&self, path: &str, content: &[u8]) -> Vec<Violation> {
        to_violations(path, self.find_matches(path, content))
    }

    pub(super) fn find_matches(&'a self, path: &str, content: &'a [u8]) -> Vec<RuleMatch<'a>> {
        let file = SourceFile::new(path, content);
        if memchr::memchr(0, &content[..content.len().min(BINARY_DETECTION_BYTES)]).is_some() {
            return Vec::new();
        }
        let list_all_indices = || (0..self.rules.len()).collect();
        let indices = self.prefilter.as_ref().map_or_else(list_all_indices, |prefilter| {
            prefilter.find_candidate_indices(file.text.bytes)
        });
        let rules = indices.into_iter().map(|index| &self.rules[index]);
        rules
            .filter(|rule| rule.entry.check.covers(path))
            .flat_map(|rule| rule.find_matches(&file))
            .collect()
    }

    /// Returns `true` if `example` violates any rule, ignoring scopes. `path` only selects the
    /// language.
    pub(crate) fn rejects_example(&self, path: &str, example: &str) -> bool {
        let file = SourceFile::new(path, example.as_bytes());
        self.rules.iter().any(|rule| !rule.find_matches(&file).is_empty())
    }
}

impl Prefilter {
    /// Returns the sorted indices of the rules that `text` may violate.
    fn find_candidate_indices(&self, text: &[u8]) -> Vec<usize> {
        let (mut indices, set_matches) =
            (self.unfiltered_indices.clone(), self.patterns.matches(text));
        if set_matches.matched_any() {
            indices.extend(set_matches.iter().map(|pattern| self.filtered_indices[pattern]));
            indices.sort_unstable();
        }
        indices
    }
}

struct SourceFile<'p, 'a> {
    path: &'p str,
    text: Haystack<'a>,
    code: OnceCell<Vec<u8>>,
}

impl<'p, 'a> SourceFile<'p, 'a> {
    fn new(path: &'p str, content: &'a [u8]) -> Self {
        let content = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(content);
        Self { path, text: Haystack::new(content), code: OnceCell::new() }
    }
}

impl<'a> Rule<'a> {
    fn find_matches(&'a self, file: &SourceFile<'_, 'a>) -> Vec<RuleMatch<'a>> {
        let text = file.text.bytes;
        if self.is_required {
            let first_line =
                split_lines(text).map(<[u8]>::trim_ascii).find(|line| !line.is_empty());
            let missing_match_line = first_line.filter(|_| self.is_missing(file));
            return missing_match_line
                .map(|text| RuleMatch { rule: self, line: None, text })
                .into_iter()
                .collect();
        }
        let regex =
            self.pattern.may_match(&file.text).then(|| self.pattern.get_or_compile()).flatten();
        let Some(regex) = regex else { return Vec::new() };
        let mut candidate_lines =
            split_lines(text).zip(1..).filter(|(line, _)| regex.is_match(line)).peekable();
        let Some(searchable_text) = candidate_lines.peek().map(|_| self.get_searchable_text(file))
        else {
            return Vec::new();
        };
        let rule_matches = candidate_lines.flat_map(|(line, line_number)| {
            let start = line.as_ptr().addr() - text.as_ptr().addr();
            let matches = regex.find_iter(&searchable_text[start..start + line.len()]);
            matches.map(move |_| RuleMatch {
                rule: self,
                line: Some(line_number),
                text: line.trim_ascii(),
            })
        });
        rule_matches.collect()
    }

    fn is_missing(&self, file: &SourceFile) -> bool {
        self.pattern
            .get_or_compile()
            .is_some_and(|regex| !regex.is_match(self.get_searchable_text(file)))
    }

    /// Returns the content of `file`, with comments blanked if the rule ignores them. A required
    /// pattern includes comments by default, since it is often a license header.
    fn get_searchable_text<'f>(&self, file: &'f SourceFile) -> &'f [u8] {
        let should_blank_comments = |syntax: &&Syntax| {
            let includes_comments_by_default =
                || self.is_required || syntax.targets_comments(self.pattern.source);
            !self.entry.check.includes_comments().unwrap_or_else(includes_comments_by_default)
        };
        match Syntax::for_path(file.path).filter(should_blank_comments) {
            Some(syntax) => file.code.get_or_init(|| syntax.blank_comments(file.text.bytes)),
            None => file.text.bytes,
        }
    }
}

fn split_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split_inclusive(|byte| *byte == b'\n');
    lines.map(|line| line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line))
}

/// Converts `matches` to one violation per decision and line, sorted by line.
pub(super) fn to_violations(path: &str, mut matches: Vec<RuleMatch>) -> Vec<Violation> {
    matches.sort_by_key(|rule_match| (rule_match.line, rule_match.rule.entry.id));
    matches.dedup_by_key(|rule_match| (rule_match.line, rule_match.rule.entry.id));
    let to_violation = |RuleMatch { rule, line, text }| {
        let describe_missing_pattern = || format!("nothing matches `{}`", rule.pattern.source);
        Violation::new(
            rule.entry,
            path,
            line,
            line.map_or_else(describe_missing_pattern, |_| format_excerpt(text)),
        )
    };
    matches.into_iter().map(to_violation).collect()
}
