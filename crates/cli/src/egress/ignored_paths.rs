//! Keeps a copy of an ignored file out of the paths that git would track.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use spine_core::paths;
use spine_system::Repo;

pub(crate) struct IgnoredPaths {
    repo: Repo,
    /// The absolute paths of the ignored files and directories.
    paths: HashSet<PathBuf>,
}

impl IgnoredPaths {
    pub(crate) fn load(repo: &Repo) -> Result<Self> {
        let paths = repo.git().list_ignored_paths()?.into_iter();
        let paths = paths.map(|path| repo.worktree_root.join(path)).collect();
        Ok(Self { repo: repo.clone(), paths })
    }

    /// Returns `true` if git ignores `source`, but would track a copy at `destination`. If git
    /// fails, the copy counts as tracked.
    pub(crate) fn is_exposed_by_copy(&self, source: &Path, destination: &Path) -> bool {
        source.ancestors().any(|path| self.paths.contains(path))
            && paths::to_relative(&self.repo.worktree_root, destination).is_some_and(|path| {
                let suffix = if source.is_dir() { "/" } else { "" };
                !self.repo.git().is_ignored(&format!("./{path}{suffix}")).unwrap_or(false)
            })
    }
}
