//! Determines offline what a force push would overwrite: fetched commits, or commits that made the
//! remote reject a lease.

use std::path::{Path, PathBuf};

use anyhow::Result;
use spine_core::hash;
use spine_system::{Git, files};

use crate::project::Project;

/// Describes a commit of `tracking_branch` that neither `source` nor the local branch of the same
/// name ever contained, and that this clone did not push.
pub(super) fn find_unseen_commit(
    worktree_root: &Path,
    tracking_branch: &str,
    source: &str,
) -> Result<Option<String>> {
    let git = Git::new(worktree_root);
    let tracking_ref = format!("refs/remotes/{tracking_branch}");
    let (Some(_), Some(source_commit)) =
        (git.resolve_commit(&tracking_ref)?, git.resolve_commit(source)?)
    else {
        return Ok(None);
    };
    let mut entries = git.list_reflog_entries(&tracking_ref)?;
    entries.retain(|(_, subject)| subject == "update by push");
    entries.extend(git.list_reflog_entries(source)?);
    if let Some((_, branch)) = tracking_branch.split_once('/').filter(|(_, name)| *name != source) {
        entries.extend(git.list_reflog_entries(&format!("refs/heads/{branch}"))?);
    }
    let seen_commits: Vec<_> =
        entries.into_iter().map(|(id, _)| id).chain([source_commit]).collect();
    git.describe_exclusive_commit(&tracking_ref, &seen_commits)
}

/// A push with `--force-with-lease`. A successful push moves the remote-tracking branch, so a
/// recorded lease has failed as long as that branch still points to the recorded commit.
pub(super) struct Lease {
    worktree_root: PathBuf,
    tracking_branch: String,
}

impl Lease {
    pub(super) fn new(worktree_root: &Path, tracking_branch: &str) -> Self {
        Self { worktree_root: worktree_root.into(), tracking_branch: tracking_branch.into() }
    }

    pub(super) fn record(&self, project: &Project) -> Result<()> {
        match self.resolve_expected_commit()? {
            Some(commit) => files::write(&self.get_path(project)?, commit),
            None => Ok(()),
        }
    }

    pub(super) fn has_failed(&self, project: &Project) -> Result<bool> {
        let recorded_commit = files::read_text(&self.get_path(project)?)?;
        Ok(recorded_commit.is_some() && recorded_commit == self.resolve_expected_commit()?)
    }

    fn resolve_expected_commit(&self) -> Result<Option<String>> {
        let tracking_ref = format!("refs/remotes/{}", self.tracking_branch);
        Git::new(&self.worktree_root).resolve_commit(&tracking_ref)
    }

    fn get_path(&self, project: &Project) -> Result<PathBuf> {
        let key = format!("{}\0{}", self.worktree_root.display(), self.tracking_branch);
        Ok(project.clone_state_directory()?.join("leases").join(hash::sha256(key)))
    }
}
