//! Evaluates a `find` expression against paths.

use std::path::Path;
use std::rc::Rc;

use spine_shell::glob;

/// A file name that only match-all patterns match, including `*.*`.
pub(super) const ANY_NAME: &str = "\u{1}.\u{1}";

/// A three-valued result. It is `Maybe` if the path alone does not determine it.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(crate) enum MatchResult {
    No,
    Maybe,
    Yes,
}

pub(super) enum Predicate {
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
    Not(Box<Predicate>),
    Name {
        pattern: String,
        is_path: bool,
        ignores_case: bool,
    },
    Type {
        matches_files: bool,
        matches_directories: bool,
    },
    Constant(MatchResult),
    Prune,
    /// The action that the guard is checking.
    Action,
}

pub(crate) struct Search {
    /// The starting point as `find` prints it, which `-path` matches against.
    pub(super) start_path: String,
    pub(super) predicate: Rc<Predicate>,
    /// The minimum and maximum depth.
    pub(super) depth_range: (usize, usize),
}

struct Entry<'a> {
    path: &'a str,
    is_directory: bool,
    action_result: MatchResult,
    is_pruned: bool,
}

impl Search {
    /// Returns whether the action affects `relative_path`, which is relative to the starting point.
    /// If `is_recursive`, an action on a directory affects all of its descendants.
    pub(crate) fn evaluate_path(
        &self,
        relative_path: &Path,
        is_directory: bool,
        is_recursive: bool,
    ) -> MatchResult {
        let (mut path, mut result) = (self.start_path.clone(), MatchResult::No);
        let path_depth = relative_path.iter().count();
        for depth in 0..=path_depth.min(self.depth_range.1) {
            if let Some(name) =
                depth.checked_sub(1).and_then(|index| relative_path.iter().nth(index))
            {
                path = format!("{}/{}", path.trim_end_matches('/'), name.to_string_lossy());
            }
            if depth < self.depth_range.0 {
                continue;
            }
            let is_directory = is_directory || depth < path_depth;
            let mut entry = Entry {
                path: &path,
                is_directory,
                action_result: MatchResult::No,
                is_pruned: false,
            };
            self.predicate.evaluate(&mut entry, MatchResult::Yes);
            // `rm` refuses `.` and `..`.
            if depth == path_depth || is_recursive && !matches!(path.as_str(), "." | "..") {
                result = result.max(entry.action_result);
            }
            if entry.is_pruned {
                break;
            }
        }
        result
    }

    /// Returns `true` if the action affects files of any name at `depth` below the starting point.
    pub(crate) fn matches_all_files(&self, depth: usize, is_recursive: bool) -> bool {
        self.evaluate_path(Path::new(&vec![ANY_NAME; depth].join("/")), false, is_recursive)
            == MatchResult::Yes
    }
}

impl Predicate {
    /// Evaluates the predicate for `entry`. `reachability` is whether short-circuit evaluation
    /// reaches this predicate.
    fn evaluate(&self, entry: &mut Entry, reachability: MatchResult) -> MatchResult {
        let to_result = |is_match| if is_match { MatchResult::Yes } else { MatchResult::No };
        let negate =
            |result| [MatchResult::Yes, MatchResult::Maybe, MatchResult::No][result as usize];
        match self {
            Self::All(predicates) => {
                predicates.iter().fold(MatchResult::Yes, |result, predicate| {
                    result.min(predicate.evaluate(entry, reachability.min(result)))
                })
            }
            Self::Any(predicates) => {
                predicates.iter().fold(MatchResult::No, |result, predicate| {
                    result.max(predicate.evaluate(entry, reachability.min(negate(result))))
                })
            }
            Self::Not(predicate) => negate(predicate.evaluate(entry, reachability)),
            Self::Name { pattern, is_path, ignores_case } => {
                let text = if *is_path {
                    entry.path
                } else {
                    entry.path.rsplit('/').next().unwrap_or_default()
                };
                to_result(match ignores_case {
                    true => glob::matches(&pattern.to_lowercase(), &text.to_lowercase()),
                    false => glob::matches(pattern, text),
                })
            }
            Self::Type { matches_files, matches_directories } => {
                to_result(if entry.is_directory { *matches_directories } else { *matches_files })
            }
            Self::Constant(result) => *result,
            Self::Prune => {
                entry.is_pruned |= reachability == MatchResult::Yes;
                MatchResult::Yes
            }
            Self::Action => {
                entry.action_result = entry.action_result.max(reachability);
                MatchResult::Yes
            }
        }
    }
}
