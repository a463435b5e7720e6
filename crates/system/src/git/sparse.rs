//! Detects files that a sparse checkout excludes. They appear to be missing, but creating one would
//! replace the committed file.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use spine_core::paths;

use super::Repo;
use crate::error::CommandError;

impl Repo {
    /// Fails if one of the absolute `required_paths`, or a file under it, is tracked but not
    /// checked out.
    pub fn require_checked_out(
        &self,
        required_paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<()> {
        if !self.git_dir.join("info/sparse-checkout").exists() {
            return Ok(());
        }
        let required_paths: BTreeSet<_> = required_paths
            .into_iter()
            .filter_map(|path| paths::to_relative(&self.worktree_root, path))
            .collect();
        let top_level_names: BTreeSet<_> =
            required_paths.iter().filter_map(|path| path.split('/').next()).collect();
        if top_level_names.is_empty() {
            return Ok(());
        }
        let index = self.git().read_index_under(top_level_names)?;
        let skipped_files =
            index.entries().filter(|entry| entry.is_skip_worktree()).map(|entry| entry.path);
        let missing_files =
            skipped_files.filter(|file| self.worktree_root.join(file).symlink_metadata().is_err());
        let directories: BTreeSet<_> =
            missing_files.filter_map(|file| find_directory_to_add(file, &required_paths)).collect();
        let directories = Vec::from_iter(directories).join(" ");
        let hint = format!(
            "at the worktree root, run `git sparse-checkout add {directories}` and then `spine sync`"
        );
        let error = CommandError::new(format!("this sparse checkout excludes {directories}"));
        ensure!(directories.is_empty(), error.hint(hint));
        Ok(())
    }
}

/// Returns the required directory that contains `file`, or its parent if `file` itself is required.
fn find_directory_to_add<'f>(file: &'f str, required_paths: &BTreeSet<String>) -> Option<&'f str> {
    let mut directories = file.match_indices('/').map(|(end_index, _)| &file[..end_index]);
    let parent = directories.clone().next_back().unwrap_or(file);
    directories
        .find(|directory| required_paths.contains(*directory))
        .or(required_paths.contains(file).then_some(parent))
}
