//! Finds the work that removing a worktree would lose.

use std::path::Path;

use anyhow::Result;
use spine_core::paths;
use spine_policy::worktree::is_tool_artifact;
use spine_setup::plan::LOCAL_DIRECTORY;
use spine_system::{Repo, files};
use walkdir::{DirEntry, WalkDir};

use crate::work;

/// Lists uncommitted changes, unmonitored files that have no copy in `main_root`, and commits on no
/// branch.
pub(super) fn list_unsaved_work(worktree: &Repo, main_root: &Path) -> Result<Vec<String>> {
    let mut unsaved_items: Vec<_> =
        worktree.list_changes()?.into_iter().map(|change| change.path).collect();
    for path in list_unmonitored_paths(worktree)? {
        unsaved_items.extend(find_unique_file(&worktree.worktree_root, &path, main_root)?);
    }
    // Git lists both a self-ignoring directory and its contents.
    unsaved_items.sort();
    unsaved_items.dedup();
    if worktree.git().has_unreferenced_commits()? {
        unsaved_items.push("commits that are on no branch".to_owned());
    }
    Ok(unsaved_items)
}

/// Lists ignored paths, and tracked files marked assume-unchanged or skip-worktree.
fn list_unmonitored_paths(worktree: &Repo) -> Result<Vec<String>> {
    let mut paths = worktree.git().list_ignored_paths()?;
    let index = worktree.git().read_index()?;
    paths.extend(
        index.entries().filter(|entry| entry.is_unmonitored()).map(|entry| entry.path.to_owned()),
    );
    Ok(paths)
}

/// Returns the first file at or under `path` that is not generated and has no copy in `main_root`.
fn find_unique_file(worktree_root: &Path, path: &str, main_root: &Path) -> Result<Option<String>> {
    let to_relative_path =
        |entry: &DirEntry| paths::to_relative(worktree_root, entry.path()).unwrap_or_default();
    let is_regenerable = |path: String| {
        spine_guard::is_build_output(&path)
            || is_tool_artifact(&path)
            || spine_work::is_local_only_file(&path)
                && !work::has_user_notes(&worktree_root.join(&path))
            || path.ends_with(LOCAL_DIRECTORY)
    };
    if !worktree_root.join(path).exists() {
        return Ok(None);
    }
    let walk = WalkDir::new(worktree_root.join(path)).follow_root_links(false).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| !is_regenerable(to_relative_path(entry))) {
        let entry = entry?;
        if entry.file_type().is_file()
            && !is_copy(entry.path(), &main_root.join(to_relative_path(&entry)))?
        {
            return Ok(Some(to_relative_path(&entry)));
        }
    }
    Ok(None)
}

fn is_copy(file: &Path, other_file: &Path) -> Result<bool> {
    let get_size = |path: &Path| {
        path.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len())
    };
    // A symlink into the worktree is not a separate copy.
    let is_distinct_file = files::resolve_symlinks(other_file) != file;
    Ok(is_distinct_file
        && get_size(file) == get_size(other_file)
        && files::read(file)? == files::read(other_file)?)
}
