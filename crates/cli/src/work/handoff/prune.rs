//! Removes the refs of handoffs whose work has landed.

use anyhow::{Result, ensure};

use super::apply::collect_changed_paths;
use super::discovery::{self, DiscoveredHandoff};
use super::{
    FETCHED_REF_PREFIX, HANDOFF_BRANCH_PREFIX, HANDOFF_REF_PREFIX, HandoffHistory,
    TAKEN_REF_PREFIX, landing,
};
use crate::work::WorkStore;
use crate::work::remote::{Remote, extract_error_message};

/// The number of newest handoffs that one run checks. Each check takes several git processes.
const MAX_CHECKED_HANDOFF_COUNT: usize = 20;

/// Removes the landed `handoffs` that belong to this user, or that this checkout sent or applied.
/// Returns the ids of those that were removed from `remote`.
pub(super) fn remove_landed_handoffs(
    store: &WorkStore,
    remote: Option<&Remote>,
    handoffs: &[DiscoveredHandoff],
) -> Result<Vec<String>> {
    let repo = store.project.repo()?;
    let history = HandoffHistory::read(store)?;
    // SpecWeave's handoffs, of version 0, are on branches that Spine does not own.
    let candidates: Vec<_> = handoffs
        .iter()
        .filter(|handoff| handoff.metadata.version == spine_work::FORMAT_VERSION)
        .filter(|handoff| handoff.is_own || history.contains(&handoff.metadata.id))
        .collect();
    let mut landed_handoffs = Vec::<&DiscoveredHandoff>::new();
    for (index, &handoff) in candidates.iter().enumerate() {
        let successor = landed_handoffs
            .iter()
            .find(|successor| successor.metadata.predecessor_ids.contains(&handoff.metadata.id));
        if successor.map_or(Ok(false), |successor| is_continued_by(store, handoff, successor))?
            || index < MAX_CHECKED_HANDOFF_COUNT && landing::has_landed(store, handoff)?
        {
            landed_handoffs.push(handoff);
        } else if successor.is_some() && !handoff.is_taken {
            // It would be pending again once its successor is removed.
            discovery::mark_taken(repo, remote, handoff)?;
        }
    }

    let mut removed_ids = Vec::new();
    // Remove the oldest first, so that an interruption leaves no handoff without its successor.
    for handoff in landed_handoffs.into_iter().rev() {
        if let Some(remote) = remote
            && delete_remote_refs(remote, handoff)?
        {
            removed_ids.push(handoff.metadata.id.clone());
        }
        delete_local_refs(store, handoff)?;
    }
    Ok(removed_ids)
}

/// Returns `true` if `successor` has the commits of `handoff`, and changes every file that it edits.
fn is_continued_by(
    store: &WorkStore,
    handoff: &DiscoveredHandoff,
    successor: &DiscoveredHandoff,
) -> Result<bool> {
    let repo = store.project.repo()?;
    let dropped_paths = &collect_changed_paths(repo, &handoff.base, &handoff.snapshot)?
        - &collect_changed_paths(repo, &handoff.base, &successor.snapshot)?;
    Ok(repo.has_ancestor(&successor.snapshot, &handoff.base)?
        && !dropped_paths.iter().any(|path| landing::is_content(store, path)))
}

/// Returns `false` if `remote` has no ref of `handoff`.
fn delete_remote_refs(remote: &Remote, handoff: &DiscoveredHandoff) -> Result<bool> {
    let id = &handoff.metadata.id;
    let mut names = [HANDOFF_REF_PREFIX, HANDOFF_BRANCH_PREFIX, TAKEN_REF_PREFIX]
        .map(|prefix| format!("{prefix}/{id}"))
        .to_vec();
    names.retain(|name| handoff.remote_refs.contains(name));
    if names.is_empty() {
        return Ok(false);
    }
    let git = remote.repo.git().with_timeout(remote.timeout);
    let output = git.delete_remote_refs(&remote.name, &names)?;
    ensure!(
        output.succeeded(),
        "the work of handoff {id} has landed, but {} did not delete {}: {}",
        remote.name,
        names.join(", "),
        extract_error_message(&output)
    );
    Ok(true)
}

/// Deletes this clone's refs of `handoff`, unless a worktree may still need the snapshot to
/// recognize its uncommitted edits.
fn delete_local_refs(store: &WorkStore, handoff: &DiscoveredHandoff) -> Result<()> {
    let repo = store.project.repo()?;
    let is_at_base = repo.resolve_head()?.as_ref() == Some(&handoff.base);
    let is_in_other_worktree =
        repo.git().count_worktrees_at(&handoff.base)? > usize::from(is_at_base);
    let edited_paths = collect_changed_paths(repo, &handoff.base, &handoff.snapshot)?;
    let is_in_this_worktree = is_at_base
        && repo.list_changes()?.iter().any(|change| {
            edited_paths.contains(&change.path) && landing::is_content(store, &change.path)
        });
    let prefixes: &[_] = if is_in_other_worktree || is_in_this_worktree {
        &[FETCHED_REF_PREFIX]
    } else {
        &[FETCHED_REF_PREFIX, HANDOFF_REF_PREFIX, TAKEN_REF_PREFIX]
    };
    let names = prefixes.iter().map(|prefix| format!("{prefix}/{}", handoff.metadata.id));
    repo.git().delete_refs(&Vec::from_iter(names))
}
