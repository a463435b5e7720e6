//! `spine worktree remove`.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use spine_core::text;
use spine_system::error::CommandError;
use spine_system::{Git, Repo, files};
use walkdir::{DirEntry, WalkDir};

use super::WorktreeLocation;
use super::unsaved::list_unsaved_work;
use crate::project::Project;
use crate::{history, undo};

#[derive(Debug, Serialize)]
pub(crate) struct RemovalReport {
    path: PathBuf,
    /// A branch that is not merged yet.
    pub(crate) kept_branch: Option<String>,
}

/// Removes the worktree `name`. Fails if any work would be lost.
pub(crate) fn remove_worktree(project: &Project, name: &str) -> Result<RemovalReport> {
    let location = WorktreeLocation::new(project, name)?;
    let _lock = location.lock()?;
    let resumed_removal = finish_removal(&location)?;
    let report = match location.find_worktree()? {
        Some(worktree) => discard_worktree(project, &location, &worktree)
            .and_then(|()| finish_removal(&location))?,
        None => resumed_removal,
    };
    let Some(report) = report else {
        let hint = "`git worktree list` lists the worktrees, and `git worktree prune` \
                    unregisters one whose directory was deleted";
        bail!(
            CommandError::new(format!("{} is not a worktree", location.path.display())).hint(hint)
        );
    };
    Ok(report)
}

fn discard_worktree(project: &Project, location: &WorktreeLocation, worktree: &Repo) -> Result<()> {
    let (path, unsaved_items) = (&location.path, list_unsaved_work(worktree, &location.main_root)?);
    let unsaved_summary = text::truncate(&unsaved_items.join(", "), 400);
    ensure!(
        unsaved_items.is_empty(),
        CommandError::new(format!("{} contains unsaved work: {unsaved_summary}", path.display()))
            .hint("commit, move or delete it, and try again")
    );
    if let Some(directory) = find_read_only_directory(path) {
        let error = CommandError::new(format!("{} is read-only", directory.display()));
        bail!(error.hint("make it writable, and try again"));
    }
    ensure!(
        !worktree.git_dir.join("locked").exists(),
        CommandError::new(format!("{} is locked", path.display()))
            .hint("see `git worktree unlock`")
    );
    ensure!(
        !has_submodules(worktree)?,
        CommandError::new(format!(
            "{} has submodules, whose commits would be deleted too",
            path.display()
        ))
        .hint("push those, and run `git worktree remove --force` on it")
    );
    if project.config.guard.rescue {
        let ignored_paths = worktree.git().list_ignored_paths()?;
        let ignored_paths = ignored_paths
            .iter()
            .map(|ignored_path| path.join(ignored_path.trim_end_matches('/')))
            .filter(|ignored_path| !ignored_path.ancestors().any(history::is_state_directory));
        undo::save_before_removal(
            project,
            &format!("spine worktree remove {}", location.name),
            ignored_paths.collect(),
        )?;
    }
    Ok(fs_err::rename(path, location.discarded_path())?)
}

fn has_submodules(worktree: &Repo) -> Result<bool> {
    let index = worktree.git().read_index()?;
    let mut gitlinks = index.entries().filter(|entry| entry.is_submodule());
    Ok(worktree.git_dir.join("modules").exists()
        || gitlinks.any(|entry| worktree.worktree_root.join(entry.path).join(".git").exists()))
}

/// Deletes a discarded worktree. Its directory is removed last, because it marks the removal as
/// incomplete.
pub(super) fn finish_removal(location: &WorktreeLocation) -> Result<Option<RemovalReport>> {
    let (lock, discarded_path) = (location.lock_worktree_list()?, location.discarded_path());
    if !discarded_path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir()) {
        return Ok(None);
    }
    let worktree = Repo::discover(&discarded_path)?
        .filter(|checkout| checkout.worktree_root == discarded_path);
    let branch =
        worktree.map_or(Some(location.branch.clone()), |worktree| worktree.read_current_branch());
    if location.find_worktree()?.is_none() {
        location.remove_git_record()?;
    }
    let kept_branch = match branch {
        Some(branch) if branch == location.branch => delete_if_merged(location, branch)?,
        other_branch => other_branch,
    };
    drop(lock);
    files::ignore_not_found(fs_err::remove_file(location.unfinished_marker_path()))?;
    fs_err::remove_dir_all(discarded_path)?;
    Ok(Some(RemovalReport { path: location.path.clone(), kept_branch }))
}

/// Deletes `branch` if it is merged. Returns it if it still exists.
fn delete_if_merged(
    WorktreeLocation { repo, main_root, .. }: &WorktreeLocation,
    branch: String,
) -> Result<Option<String>> {
    // Git itself refuses to delete a branch that is not merged into the checkout's own.
    for checkout_root in
        std::iter::once(main_root).chain(repo.read_current_branch().map(|_| &repo.worktree_root))
    {
        let output = Git::new(checkout_root).delete_merged_branch(&branch)?;
        if output.succeeded() {
            return Ok(None);
        }
        let output_text = output.combined_output();
        let is_error = ["could not", "unable to"].iter().any(|marker| output_text.contains(marker));
        ensure!(
            !is_error && output.code().is_some(),
            "cannot delete `{branch}`: {}",
            output_text.trim()
        );
    }
    Ok(Git::new(main_root).resolve_object(&format!("refs/heads/{branch}"))?.map(|_| branch))
}

/// Returns the first read-only directory in `checkout_root` or its parent, so that removal fails
/// before deleting anything.
fn find_read_only_directory(checkout_root: &Path) -> Option<PathBuf> {
    let subdirectories = WalkDir::new(checkout_root)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_dir());
    let mut directories = checkout_root
        .parent()
        .map(Path::to_owned)
        .into_iter()
        .chain(subdirectories.map(DirEntry::into_path));
    // On Windows the read-only attribute does not make a directory unwritable.
    directories.find(|candidate| {
        cfg!(unix) && candidate.metadata().is_ok_and(|candidate| candidate.permissions().readonly())
    })
}

impl fmt::Display for RemovalReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Removed {}.", self.path.display())?;
        self.kept_branch
            .iter()
            .try_for_each(|branch| write!(f, " The branch `{branch}` was not deleted."))
    }
}
