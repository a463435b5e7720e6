//! Determines, path by path, how much of a handoff's work a branch contains.

use std::collections::HashSet;

use anyhow::Result;

use super::HandoffHistory;
use super::apply::collect_changed_paths;
use super::discovery::{self, DiscoveredHandoff, LandingBranch};
use crate::work::WorkStore;

pub(super) struct Landing {
    /// The paths of the handoff's uncommitted edits.
    pub(super) edited_paths: HashSet<String>,
    /// The paths whose changes, committed or not, the branch lacks in whole or in part.
    pub(super) missing_paths: HashSet<String>,
}

impl Landing {
    /// Compares `handoff` with `branch`. A path has landed if merging the snapshot would not change
    /// it, or if the recipient has revised it. Returns `None` if the histories are unrelated, or if
    /// the branch only transports the snapshot.
    pub(super) fn compute(
        store: &WorkStore,
        handoff: &DiscoveredHandoff,
        LandingBranch { tip, .. }: &LandingBranch,
    ) -> Result<Option<Self>> {
        let repo = store.project.repo()?;
        let DiscoveredHandoff { base, snapshot, .. } = handoff;
        if tip == snapshot || tip != base && repo.git().find_merge_base(tip, [base])?.is_none() {
            return Ok(None);
        }
        let edited_paths = collect_changed_paths(repo, base, snapshot)?;
        if tip == base {
            return Ok(Some(Self { missing_paths: edited_paths.clone(), edited_paths }));
        }
        let merge = repo.git().merge_files(tip, snapshot)?;
        let mut missing_paths = collect_changed_paths(repo, tip, &merge.tree)?;
        if !merge.conflicting_paths.is_empty() {
            let conflicting_paths = HashSet::from_iter(merge.conflicting_paths);
            let revised_paths = filter_revised_paths(store, handoff, tip, &conflicting_paths)?;
            missing_paths = &(&missing_paths | &conflicting_paths) - &revised_paths;
        }
        Ok(Some(Self { edited_paths, missing_paths }))
    }

    fn is_complete(&self, store: &WorkStore, handoff: &DiscoveredHandoff) -> bool {
        let has_content =
            |paths: &HashSet<String>| paths.iter().any(|path| is_content(store, path));
        if has_content(&self.edited_paths) {
            return !has_content(&self.missing_paths);
        }
        // Without edits, the handoff is a message, and its own push has transferred its commits.
        (handoff.is_taken || handoff.is_expired)
            && !has_content(&self.missing_paths)
            && !self.missing_paths.iter().any(|path| path.ends_with(".jsonl"))
    }
}

/// Returns `true` if all of the work of `handoff` is on one of its landing branches.
pub(super) fn has_landed(store: &WorkStore, handoff: &DiscoveredHandoff) -> Result<bool> {
    for branch in &handoff.landing_branches {
        let landing = Landing::compute(store, handoff, branch)?;
        if landing.is_some_and(|landing| landing.is_complete(store, handoff)) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Returns `true` if `path` is a user file, a spec or a memory, as opposed to Spine's bookkeeping.
pub(super) fn is_content(store: &WorkStore, path: &str) -> bool {
    !store.is_spine_metadata_git_path(path)
        || path.ends_with(".md") && !spine_work::is_local_only_file(path)
}

/// Returns those of `conflicting_paths` whose version in `tip` is a revision of the handoff's edit.
/// An unrelated commit can conflict too, so either `tip` must record the pickup, or this checkout
/// must have held the handoff and committed that version.
fn filter_revised_paths(
    store: &WorkStore,
    handoff: &DiscoveredHandoff,
    tip: &str,
    conflicting_paths: &HashSet<String>,
) -> Result<HashSet<String>> {
    let repo = store.project.repo()?;
    let changed_paths = conflicting_paths & &collect_changed_paths(repo, &handoff.base, tip)?;
    if discovery::any_ledger_contains(repo, tip, &handoff.format_reference())? {
        return Ok(changed_paths);
    }
    if !HandoffHistory::read(store)?.contains(&handoff.metadata.id) || !repo.git().has_reflog()? {
        return Ok(HashSet::new());
    }
    let committed_paths =
        repo.git().list_paths_committed_since(handoff.metadata.timestamp.as_second())?;
    let revised_paths = &changed_paths & &HashSet::from_iter(committed_paths);
    Ok(&revised_paths - &collect_changed_paths(repo, "HEAD", tip)?)
}
