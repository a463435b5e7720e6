//! Protects checkouts other than the project's.

use std::collections::VecDeque;
use std::path::Path;

use super::build_output::is_build_directory;
use crate::context::{GIT_CALL_COST, GuardContext, matches_any};
use crate::{FileKind, GuardResult, rules};

/// The limits of the search for nested checkouts: its depth, and the number of directories listed.
const MAX_SEARCH_DEPTH: usize = 4;
const MAX_DIRECTORY_COUNT: usize = 400;

const TEMP_PATH_PATTERNS: &[&str] =
    &["/tmp/*", "/var/tmp/*", "/private/tmp/*", "/var/folders/*", "/private/var/folders/*"];

impl GuardContext<'_> {
    /// Denies the removal of `path` if it is or contains a checkout with unsaved work.
    pub(crate) fn check_nested_checkouts(&self, path: &Path) -> GuardResult {
        if !self.settings.is_enabled(&rules::REMOVE_CHECKOUT)
            || self.system.get_file_kind(path) != Some(FileKind::Directory)
        {
            return Ok(());
        }
        if let Some(worktree_root) = path.parent().filter(|_| path.ends_with(".git")) {
            return self.check_checkout_removal(worktree_root, false);
        }
        let mut queue = VecDeque::from([(path.to_owned(), 0)]);
        for _ in 0..MAX_DIRECTORY_COUNT {
            let Some((directory, depth)) = queue.pop_front() else { break };
            let entries = self.system.list_directory(&directory);
            self.consume_steps(entries.len())?;
            if entries.iter().any(|(name, _)| name == ".git") {
                self.check_checkout_removal(&directory, true)?;
            } else if depth < MAX_SEARCH_DEPTH
                && !is_build_directory(&directory.file_name().unwrap_or_default().to_string_lossy())
            {
                let subdirectories =
                    entries.iter().filter(|(_, kind)| *kind == FileKind::Directory);
                queue.extend(subdirectories.map(|(name, _)| (directory.join(name), depth + 1)));
            }
        }
        Ok(())
    }

    pub(crate) fn check_checkout_removal(
        &self,
        worktree_root: &Path,
        deletes_files: bool,
    ) -> GuardResult {
        let rule = &rules::REMOVE_CHECKOUT;
        let Some(checkout) = self.find_checkout(worktree_root).filter(|checkout| {
            checkout.worktree_root == worktree_root && worktree_root != self.project_root
        }) else {
            return Ok(());
        };
        // The commits and stashes of a linked worktree remain in the main repository.
        let deletes_history = checkout.git_dir.starts_with(worktree_root);
        self.consume_steps(3 * GIT_CALL_COST)?;
        let unsaved_work = if deletes_files
            && self
                .list_changes(worktree_root, rule)?
                .iter()
                .any(|change| change.is_edit() || change.is_untracked())
        {
            "uncommitted changes"
        } else if deletes_history && self.system.has_stash(worktree_root) {
            "stashed changes"
        } else if deletes_history
            && !self.is_temporary_repository(worktree_root)
            && self.system.has_unpushed_commits(worktree_root)
        {
            "commits that were never pushed"
        } else {
            return Ok(());
        };
        self.deny(
            rule,
            format!(
                "it would delete the checkout at {}, which has {unsaved_work}",
                worktree_root.display()
            ),
        )
    }

    /// Returns `true` if `worktree_root` is in a temporary directory, the project is not, and it
    /// has no `origin` remote.
    pub(crate) fn is_temporary_repository(&self, worktree_root: &Path) -> bool {
        let is_temporary = |path: &Path| matches_any(&path.to_string_lossy(), TEMP_PATH_PATTERNS);
        is_temporary(worktree_root)
            && !is_temporary(self.project_root)
            && self.system.read_git_config(worktree_root, "remote.origin.url").is_none()
    }
}
