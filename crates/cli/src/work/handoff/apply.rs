//! Applies a handoff to this checkout. The result is computed in git's object store first, so that
//! either all files are updated or none.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use spine_system::error::CommandError;
use spine_system::git::ChangeFilter;
use spine_system::{Repo, Snapshot, files, ui};

use super::consent::Consent;
use super::discovery::DiscoveredHandoff;
use super::{
    BACKUP_REF_PREFIX, HANDOFF_REF_PREFIX, HandoffHistory, check_no_unfinished_operation, filter,
};
use crate::work::remote::Remote;
use crate::work::sanitize::format_list;
use crate::work::{WorkStore, commit};

/// The branch and commit that `HEAD` will point to.
struct Destination {
    /// The ref of the branch to switch to, if any, and its current tip.
    branch_switch: Option<(String, Option<String>)>,
    commit: String,
}

pub(super) fn apply_handoff(
    store: &WorkStore,
    handoff: &DiscoveredHandoff,
    consent: Consent,
) -> Result<()> {
    let repo = store.project.repo()?;
    let Some(head) = repo.resolve_head()? else {
        bail!(
            CommandError::new("this checkout has no commit yet").hint("check out a branch first")
        );
    };
    let destination = resolve_destination(store, handoff, &head)?;
    let target = match destination.commit.as_str() {
        commit if commit == handoff.base || commit == handoff.snapshot => handoff.snapshot.clone(),
        descendant => merge_commits(repo, descendant, &handoff.snapshot)?,
    };
    // This handoff includes the edits of its predecessors, so they can be replaced without data
    // loss.
    let predecessor_id =
        find_applied_handoff_id(store)?.filter(|id| handoff.metadata.predecessor_ids.contains(id));
    let base =
        predecessor_id.map_or_else(|| head.clone(), |id| format!("{HANDOFF_REF_PREFIX}/{id}"));
    replace_worktree(store, handoff, [&head, &base, &target], &destination, consent)
}

/// Discards the uncommitted edits that `handoff` made to `paths`, and moves the current branch from
/// `head` to `commit`.
pub(super) fn discard_edits_and_advance(
    store: &WorkStore,
    handoff: &DiscoveredHandoff,
    paths: &HashSet<String>,
    [head, commit]: [&str; 2],
    consent: Consent,
) -> Result<()> {
    let repo = store.project.repo()?;
    let tree = write_partial_tree(repo, &handoff.snapshot, paths)?;
    let base = commit::create_as_spine(repo, &tree, &[head], "The landed edits of a handoff")?;
    let destination = Destination { branch_switch: None, commit: commit.to_owned() };
    replace_worktree(store, handoff, [head, &base, commit], &destination, consent)
}

/// Returns the tree of `HEAD`, with `paths` as they are in `source_tree`.
fn write_partial_tree(repo: &Repo, source_tree: &str, paths: &HashSet<String>) -> Result<String> {
    let temp_directory = files::create_private_directory()?;
    let git = repo.git().with_index_file(&temp_directory.path().join("index"));
    git.reset_index_to(source_tree)?;
    let mut other_changes = git.list_staged_changes()?;
    other_changes.retain(|change| !paths.contains(&change.path));
    git.revert_index_entries(&other_changes)?;
    git.try_write_tree()?.context("`git write-tree` failed on a temporary index")
}

/// Returns the paths that differ between the trees `from` and `to`.
pub(super) fn collect_changed_paths(repo: &Repo, from: &str, to: &str) -> Result<HashSet<String>> {
    Ok(repo.git().list_changed_paths(ChangeFilter::All, from, to)?.into_iter().collect())
}

/// Applies the difference between `base` and `target` to the work tree. Local changes to other
/// paths are preserved, and those to Spine's metadata are merged.
fn replace_worktree(
    store: &WorkStore,
    handoff: &DiscoveredHandoff,
    [head, base, target]: [&str; 3],
    destination: &Destination,
    consent: Consent,
) -> Result<()> {
    let repo = store.project.repo()?;
    check_no_unfinished_operation(repo)?;
    let snapshot = Snapshot::new_stored(repo)?;
    let tree = snapshot.write_tree()?;
    let incoming_paths = collect_changed_paths(repo, base, target)?;
    let local_paths = collect_changed_paths(repo, base, &tree)?;
    let reindexed_paths =
        &incoming_paths | &collect_changed_paths(repo, head, &destination.commit)?;
    let replaced_changes: Vec<_> = snapshot
        .changes
        .iter()
        .filter(|change| change.is_conflict() || reindexed_paths.contains(&change.path))
        .collect();
    // A file that already matches `target` is no obstacle, so an interrupted pickup can be retried.
    let mut blocking_paths =
        &(&incoming_paths & &local_paths) & &collect_changed_paths(repo, target, &tree)?;
    // Content that exists only in the index would be lost when its entry is replaced.
    let index_only_changes =
        replaced_changes.iter().filter(|change| filter::is_only_in_index(change));
    blocking_paths.extend(index_only_changes.map(|change| change.path.clone()));
    check_no_blocking_paths(store, blocking_paths)?;
    let replaced_paths: Vec<_> = replaced_changes
        .iter()
        .filter(|change| !change.is_untracked())
        .map(|change| change.path.as_str())
        .collect();

    // Use a common base, so that local differences (Spine's metadata, excluded files) merge into
    // `target`.
    let ours = commit::create_as_spine(repo, &tree, &[base], "The work tree before a pickup")?;
    let theirs =
        commit::create_as_spine(repo, &format!("{target}^{{tree}}"), &[base], "A handoff")?;
    let result_tree =
        if local_paths.is_empty() { theirs } else { merge_commits(repo, &ours, &theirs)? };
    let list_added_paths =
        |tree: &str| repo.git().list_changed_paths(ChangeFilter::Added, tree, &result_tree);
    let backup_ref = format!("{BACKUP_REF_PREFIX}/before-{}", handoff.metadata.id);
    let previous_backup = repo.resolve_object(&backup_ref)?;
    let is_retry = previous_backup.is_some();
    let mut new_paths = list_added_paths(&ours)?;
    new_paths.retain(|path| !(is_retry && is_already_written(repo, &result_tree, path)));
    check_ignored_files(store, &ours, &result_tree, &new_paths)?;
    let written_paths = collect_changed_paths(repo, &ours, &result_tree)?;
    consent.check_protected_paths(store, &written_paths)?;
    // The user may have taken any time to answer, and a rollback would discard newer edits.
    ensure!(
        !ui::is_interactive() || Snapshot::new_stored(repo)?.write_tree()? == tree,
        CommandError::new("the work tree changed during the pickup")
            .hint("run `spine pickup` again")
    );

    // Back up only the files that change, because the others may contain secrets.
    let backup_tree = write_partial_tree(repo, &ours, &written_paths)?;
    let parents: Vec<_> = [head].into_iter().chain(previous_backup.as_deref()).collect();
    let backup =
        commit::create_as_spine(repo, &backup_tree, &parents, "The files before a pickup")?;
    repo.git().update_ref(&backup_ref, &backup)?;
    // Git refuses to replace a file whose stat data differs from the index, even if its content is
    // the same.
    snapshot.git().refresh_index()?;
    let update_checkout = || {
        snapshot.git().switch_tree(&ours, &result_tree)?;
        move_head(repo, head, destination, &replaced_paths)
    };
    if let Err(error) = update_checkout() {
        snapshot.git().reset_index_to(&result_tree)?;
        snapshot.git().reset_worktree_to(&ours)?;
        return Err(error);
    }
    if is_retry || matches!(destination.branch_switch, Some((_, None))) {
        track_upstream(store)?;
    }
    let mut added_paths = list_added_paths(&destination.commit)?;
    added_paths.retain(|path| !local_paths.contains(path) || reindexed_paths.contains(path));
    add_ignored_files(store, added_paths)
}

fn resolve_destination(
    store: &WorkStore,
    handoff: &DiscoveredHandoff,
    head: &str,
) -> Result<Destination> {
    let repo = store.project.repo()?;
    let current_branch = repo.read_current_branch();
    let should_switch = current_branch.is_none() || current_branch == store.project.find_trunk();
    // Commits that were created on a detached `HEAD` must not be added to the trunk.
    let needs_branch = current_branch.is_some() && !repo.has_ancestor(head, &handoff.base)?;
    let generated_branch = needs_branch.then(|| format!("handoff-{}", handoff.metadata.id));
    let branch = handoff.metadata.branch.as_deref().or(generated_branch.as_deref());
    let branch = branch.filter(|name| should_switch && current_branch.as_deref() != Some(name));
    let branch_switch = match branch {
        Some(branch) if can_switch_to(repo, branch)? => {
            let reference = format!("refs/heads/{branch}");
            let tip = repo.resolve_object(&reference)?;
            Some((reference, tip))
        }
        _ => None,
    };
    ensure!(
        branch.is_none() || branch_switch.is_some() || current_branch.is_none(),
        CommandError::new(format!(
            "its branch {} cannot be checked out here",
            branch.unwrap_or_default()
        ))
        .hint("pick it up where that branch is checked out, or on a new branch")
    );
    let required_commit = if handoff.is_on_branch { &handoff.snapshot } else { &handoff.base };
    let commit = match branch_switch.as_ref().map_or(Some(head), |(_, tip)| tip.as_deref()) {
        Some(tip) if repo.has_ancestor(tip, required_commit)? => tip,
        Some(tip) if !repo.has_ancestor(required_commit, tip)? => bail!(
            CommandError::new("this branch and the handed-off one have diverged")
                .hint(format!("run `git merge {:.12}`, then `spine pickup` again", handoff.base))
        ),
        _ => required_commit,
    };
    Ok(Destination { commit: commit.to_owned(), branch_switch })
}

/// Returns `true` if `branch` can be checked out. The name comes from another machine, so it may be
/// invalid, or checked out in another worktree.
fn can_switch_to(repo: &Repo, branch: &str) -> Result<bool> {
    let reference = format!("refs/heads/{branch}");
    Ok(!repo.git().is_checked_out(&reference)? && repo.git().is_valid_ref_name(&reference)?)
}

fn merge_commits(repo: &Repo, ours: &str, theirs: &str) -> Result<String> {
    repo.git().merge_files(ours, theirs)?.into_result().map_err(|paths| {
        CommandError::new(format!("it conflicts with this checkout in {}", format_list(&paths)))
            .hint("pick it up on a new branch that starts at its base commit")
            .into()
    })
}

/// Returns the id of the last handoff that this checkout sent or applied, if its edits are still
/// uncommitted.
fn find_applied_handoff_id(store: &WorkStore) -> Result<Option<String>> {
    let repo = store.project.repo()?;
    let Some(id) = HandoffHistory::read_current_branch_ids(store)?.pop() else { return Ok(None) };
    let base = repo.resolve_object(&format!("{HANDOFF_REF_PREFIX}/{id}^"))?;
    Ok((base.is_some() && base == repo.resolve_head()? && !repo.list_changes()?.is_empty())
        .then_some(id))
}

/// Fails if `paths`, whose local changes would be lost, include a user file.
fn check_no_blocking_paths(store: &WorkStore, paths: HashSet<String>) -> Result<()> {
    let mut paths: Vec<_> =
        paths.into_iter().filter(|path| !store.is_spine_metadata_git_path(path)).collect();
    paths.sort();
    ensure!(
        paths.is_empty(),
        CommandError::new(format!(
            "this checkout has uncommitted changes in {}",
            format_list(&paths)
        ))
        .hint("commit or stash them, then run `spine pickup` again")
    );
    Ok(())
}

/// Returns `true` if an earlier run wrote `path` with its content in `tree`, or created it empty.
fn is_already_written(repo: &Repo, tree: &str, path: &str) -> bool {
    let has_same_content = || {
        let disk_hash = repo.git().hash_files(&[path])?.pop();
        anyhow::Ok(
            disk_hash.is_some() && disk_hash == repo.resolve_object(&format!("{tree}:{path}"))?,
        )
    };
    let metadata =
        repo.worktree_root.join(path).symlink_metadata().ok().filter(|metadata| metadata.is_file());
    metadata.is_some_and(|metadata| metadata.len() == 0 || has_same_content().unwrap_or(false))
}

/// Fails if one of `added_paths` would replace an ignored file or directory, which git would
/// overwrite silently.
fn check_ignored_files(
    store: &WorkStore,
    ours: &str,
    result_tree: &str,
    added_paths: &[String],
) -> Result<()> {
    let repo = store.project.repo()?;
    let removed_paths = repo.git().list_changed_paths(ChangeFilter::Deleted, ours, result_tree)?;
    let removed_paths: HashSet<_> =
        removed_paths.iter().map(|path| repo.worktree_root.join(path)).collect();
    let is_obstructed = |path: &&String| {
        let absolute_path = repo.worktree_root.join(path);
        let ancestor_file = absolute_path
            .ancestors()
            .find(|ancestor| ancestor.symlink_metadata().is_ok_and(|ancestor| !ancestor.is_dir()));
        let descendants = walkdir::WalkDir::new(&absolute_path)
            .into_iter()
            .flatten()
            .filter(|entry| !entry.file_type().is_dir());
        let mut files = descendants
            .map(walkdir::DirEntry::into_path)
            .chain(ancestor_file.map(ToOwned::to_owned));
        files.any(|file| !removed_paths.contains(&file))
    };
    let obstructed_paths: Vec<_> = added_paths.iter().filter(is_obstructed).cloned().collect();
    ensure!(
        obstructed_paths.is_empty(),
        CommandError::new(format!(
            "it would overwrite git-ignored files at {}",
            format_list(&obstructed_paths)
        ))
        .hint("move those files, then run `spine pickup` again")
    );
    Ok(())
}

/// Moves `HEAD` to the destination, and unstages `replaced_paths`. The index is updated first,
/// because another git process can hold its lock.
fn move_head(
    repo: &Repo,
    head: &str,
    Destination { branch_switch, commit }: &Destination,
    replaced_paths: &[&str],
) -> Result<()> {
    if !replaced_paths.is_empty() {
        repo.git().unstage_paths(replaced_paths)?;
    }
    repo.git().switch_index(head, commit)?;
    let update_ref = |name: &str, old_commit: &str| {
        repo.git().compare_and_swap_ref(name, old_commit, commit, "spine pickup")
    };
    let update_result = match branch_switch {
        None => update_ref("HEAD", head),
        Some((branch, tip)) => update_ref(branch, tip.as_deref().unwrap_or_default())
            .and_then(|()| repo.git().attach_head(branch, "spine pickup")),
    };
    if update_result.is_err() {
        repo.git().switch_index(commit, head)?;
    }
    update_result
}

/// Sets the upstream of the current branch, as `git switch` does. Does nothing if the remote has no
/// such branch.
fn track_upstream(store: &WorkStore) -> Result<()> {
    let repo = store.project.repo()?;
    if let (Some(remote), Some(branch)) = (Remote::find(store)?, repo.read_current_branch())
        && repo.resolve_object("@{upstream}")?.is_none()
    {
        repo.git().try_set_upstream(&format!("refs/remotes/{}/{branch}", remote.name))?;
    }
    Ok(())
}

/// Marks the `added_paths` that match an ignore rule as intent-to-add, so that the next commit
/// includes them.
fn add_ignored_files(store: &WorkStore, mut added_paths: Vec<String>) -> Result<()> {
    let repo = store.project.repo()?;
    added_paths.retain(|path| !store.is_spine_metadata_git_path(path));
    let ignored_paths = repo.git().filter_ignored(&added_paths)?;
    if ignored_paths.is_empty() {
        return Ok(());
    }
    repo.git().mark_intent_to_add(&ignored_paths)
}
