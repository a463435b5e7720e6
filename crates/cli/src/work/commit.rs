//! Creates commits with `git commit-tree`, which uses no index and runs no hook.

use anyhow::Result;
use spine_system::Repo;

pub(super) const SPINE_EMAIL: &str = "spine@localhost";

/// Commits `tree` with Spine as the author. Internal commits need neither the user's identity nor
/// their signing key.
pub(super) fn create_as_spine(
    repo: &Repo,
    tree: &str,
    parents: &[impl AsRef<str>],
    message: &str,
) -> Result<String> {
    repo.git().with_identity("Spine", SPINE_EMAIL).write_commit(tree, parents, message)
}

/// Commits `tree` with the user as the author. Falls back to Spine if that fails, as when no git
/// identity is configured.
pub(super) fn create_as_user(
    repo: &Repo,
    tree: &str,
    parents: &[impl AsRef<str>],
    message: &str,
) -> Result<String> {
    repo.git()
        .write_commit(tree, parents, message)
        .or_else(|_| create_as_spine(repo, tree, parents, message))
}
