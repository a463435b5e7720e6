//! Cleans up after a handoff whose work was committed in another checkout. Its edits are still
//! uncommitted in the sending checkout, where they would block `git pull`.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Context, Result};
use serde::Serialize;
use spine_system::Snapshot;

use super::apply::{self, collect_changed_paths};
use super::consent::Consent;
use super::discovery::{self, DiscoveredHandoff, LandingBranch};
use super::landing::Landing;
use super::{BACKUP_REF_PREFIX, HandoffHistory};
use crate::work::WorkStore;
use crate::work::remote::Remote;
use crate::work::sanitize::format_list;

#[derive(Serialize)]
pub(super) struct MergedHandoff {
    id: String,
    /// The remote branch that contains the work.
    #[serde(rename = "on")]
    remote_branch: String,
    /// Whether the current branch was fast-forwarded to `remote_branch`.
    #[serde(rename = "caught_up")]
    is_fast_forwarded: bool,
    /// The ref of a backup of the files that were replaced.
    #[serde(rename = "saved")]
    backup_ref: String,
    /// The handoff's files that keep their local edits, because those have not landed.
    #[serde(rename = "kept")]
    retained_paths: Vec<String>,
}

/// Discards those edits of this checkout's last handoff that a branch of `remote` contains.
pub(super) fn clean_up_merged_handoff(
    store: &WorkStore,
    remote: &Remote,
    handoffs: &[DiscoveredHandoff],
    consent: Consent,
) -> Result<Option<MergedHandoff>> {
    let repo = store.project.repo()?;
    let last_id = HandoffHistory::read_current_branch_ids(store)?.pop();
    let handoff = handoffs.iter().find(|handoff| Some(&handoff.metadata.id) == last_id.as_ref());
    let (Some(handoff), Some(head)) = (handoff, repo.resolve_head()?) else { return Ok(None) };
    let is_user_file = |path: &&String| !store.is_spine_metadata_git_path(path);

    for branch @ LandingBranch { name, tip } in &handoff.landing_branches {
        // A branch that `HEAD` contains has nothing to pull.
        if *tip == head || repo.has_ancestor(&head, tip)? {
            continue;
        }
        let Some(landing) = Landing::compute(store, handoff, branch)? else { continue };
        let tree = Snapshot::new_stored(repo)?.write_tree()?;
        let uncommitted_paths = &landing.edited_paths & &collect_changed_paths(repo, &head, &tree)?;
        let reedited_paths = collect_changed_paths(repo, &handoff.snapshot, &tree)?;
        let (cleared_paths, retained_paths): (HashSet<_>, HashSet<_>) =
            uncommitted_paths.into_iter().partition(|path| {
                !landing.missing_paths.contains(path)
                    && !(is_user_file(&path) && reedited_paths.contains(path))
            });
        let has_user_edits = landing.edited_paths.iter().any(|path| is_user_file(&path));
        if !cleared_paths.iter().any(|path| is_user_file(&path) || !has_user_edits) {
            continue;
        }

        let id = handoff.metadata.id.clone();
        let remote_branch = format!("{}/{name}", remote.name);
        let advance_to = |commit| {
            let consent = consent.without_prompt();
            apply::discard_edits_and_advance(
                store,
                handoff,
                &cleared_paths,
                [&head, commit],
                consent,
            )
        };
        // A fast-forward fails, and changes nothing, if it would overwrite a retained edit.
        let is_fast_forwarded = repo.read_current_branch().as_ref() == Some(name)
            && repo.has_ancestor(tip, &head)?
            && advance_to(tip).is_ok();
        if !is_fast_forwarded {
            advance_to(&head).with_context(|| {
                format!("the work of handoff {id} is on {remote_branch}, but its local edits were not removed")
            })?;
        }
        let mut retained_paths: Vec<_> =
            retained_paths.iter().filter(is_user_file).cloned().collect();
        retained_paths.sort();
        if retained_paths.is_empty() {
            discovery::mark_taken(repo, None, handoff)?;
        }
        return Ok(Some(MergedHandoff {
            backup_ref: format!("{BACKUP_REF_PREFIX}/before-{id}"),
            id,
            remote_branch,
            is_fast_forwarded,
            retained_paths,
        }));
    }
    Ok(None)
}

impl fmt::Display for MergedHandoff {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { id, remote_branch, is_fast_forwarded, backup_ref, retained_paths } = self;
        let (subject, edits) = if retained_paths.is_empty() {
            ("The work", "The local edits")
        } else {
            ("Part of the work", "The local edits that it contains")
        };
        writeln!(
            f,
            "{subject} of handoff {id} has been committed elsewhere, and is on {remote_branch}."
        )?;
        let branch_status = if *is_fast_forwarded {
            "This branch is now at that commit"
        } else {
            "Merge that branch to continue"
        };
        writeln!(f, "{branch_status}. {edits} were removed, and backed up in {backup_ref}.")?;
        if !retained_paths.is_empty() {
            writeln!(f, "Still uncommitted here: {}", format_list(retained_paths))?;
        }
        Ok(())
    }
}
