//! Matches files against git pathspecs.

use spine_core::paths;
use spine_shell::{Checkout, Command, GitCall, Word, glob};

use crate::GuardResult;
use crate::context::GuardContext;
use crate::files::Target;

/// Patterns relative to the worktree root.
#[derive(Default)]
pub(super) struct Pathspecs {
    include_patterns: Vec<String>,
    exclude_patterns: Vec<String>,
}

impl Pathspecs {
    pub(super) fn match_all() -> Self {
        Self { include_patterns: vec![String::new()], exclude_patterns: Vec::new() }
    }

    pub(super) fn new(
        context: &GuardContext,
        git: &GitCall,
        checkout: &Checkout,
        words: &[&Word],
    ) -> GuardResult<Self> {
        let cwd =
            context.system.canonicalize_path(git.cwd.as_deref().unwrap_or(&checkout.worktree_root));
        let mut pathspecs = Self::default();
        for word in words {
            let source = context.get_source_command(word).and_then(Command::as_git_call);
            context.consume_steps(source.as_ref().map_or(0, |git| git.arguments.len()))?;
            if source.as_ref().is_some_and(lists_only_deleted_or_unmerged) {
                continue;
            }
            if let Some(source) = &source
                && let Some(paths) = find_listing_scope(source)
            {
                let scope = Self::new(context, source, checkout, &paths)?;
                pathspecs.include_patterns.extend(scope.include_patterns);
                continue;
            }
            // A list that is generated at run time most likely contains changed files.
            let Some(text) = word.as_known_str().or(word.source().map(|_| ":/")) else { continue };
            let (magic, pattern) = split_magic(text);
            let base = if magic.contains('/') || magic.contains("top") {
                &checkout.worktree_root
            } else {
                &cwd
            };
            let is_exclusion = magic.contains(['!', '^']) || magic.contains("exclude");
            let patterns = if is_exclusion {
                &mut pathspecs.exclude_patterns
            } else {
                &mut pathspecs.include_patterns
            };
            let expanded_targets = if word.has_wildcard() {
                context.expand_word(Some(&cwd), word)?
            } else {
                Vec::new()
            };
            let initial_count = patterns.len();
            for target in expanded_targets {
                if let Target::Path(path) = target {
                    patterns.extend(
                        paths::to_relative(&checkout.worktree_root, path)
                            .map(|path| glob::escape(&path)),
                    );
                }
            }
            if patterns.len() == initial_count {
                let pattern = pattern.replace("**/", "*");
                let resolve_real_path = || {
                    paths::to_relative(
                        &checkout.worktree_root,
                        context.system.canonicalize_path(&base.join(&pattern)),
                    )
                };
                patterns.extend(
                    paths::to_relative(&checkout.worktree_root, base.join(&pattern))
                        .or_else(resolve_real_path),
                );
            }
        }
        if pathspecs.include_patterns.is_empty() && !pathspecs.exclude_patterns.is_empty() {
            pathspecs.include_patterns.push(String::new());
        }
        Ok(pathspecs)
    }

    pub(super) fn len(&self) -> usize {
        self.include_patterns.len() + self.exclude_patterns.len()
    }

    pub(super) fn matches_path(&self, path: &str) -> bool {
        let matches_pattern = |pattern: &String| {
            let ancestors = path.match_indices('/').map(|(end, _)| &path[..end]);
            pattern.is_empty()
                || ancestors
                    .chain([path])
                    .any(|prefix| prefix == pattern || glob::matches(pattern, prefix))
        };
        self.include_patterns.iter().any(matches_pattern)
            && !self.exclude_patterns.iter().any(matches_pattern)
    }
}

/// Returns the literal pathspecs that restrict the files which `git` lists, if it has any.
fn find_listing_scope<'a>(git: &GitCall<'a>) -> Option<Vec<&'a Word>> {
    let mut arguments = git.parse_arguments();
    let first_path_index = match git.subcommand {
        "ls-files" => 0,
        "diff" => arguments.separator_index?,
        _ => return None,
    };
    let paths = arguments.operands.split_off(first_path_index);
    (!paths.is_empty() && paths.iter().all(|path| path.as_known_str().is_some())).then_some(paths)
}

/// Returns `true` if `git` lists only deleted or unmerged files. Restoring those loses no edits.
fn lists_only_deleted_or_unmerged(git: &GitCall) -> bool {
    let arguments = git.parse_arguments();
    git.subcommand == "ls-files"
        && arguments.has_option("-d --deleted")
        && !arguments.has_option("-m -c --modified --cached")
        || arguments.get_value("--diff-filter").is_some_and(|filter| filter == "D" || filter == "U")
}

/// Splits a pathspec such as `:(top)a` or `:/a` into its magic signature and its pattern.
fn split_magic(text: &str) -> (&str, &str) {
    let Some(rest) = text.strip_prefix(':') else { return ("", text) };
    match rest.strip_prefix('(').and_then(|rest| rest.split_once(')')) {
        Some(long_form) => long_form,
        None => rest.split_at(rest.len() - rest.trim_start_matches(['/', '!', '^', ':']).len()),
    }
}
