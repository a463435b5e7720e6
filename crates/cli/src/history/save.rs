//! Copies a scanned tree's changed files to the store, within its limits.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use anyhow::Result;
use rayon::prelude::*;
use spine_history::retention::count_fitting;
use spine_history::{Change, ObjectId, Source, Subject, Version};
use spine_system::Git;

use super::scan::ScanResult;
use super::store::Store;
use super::tree::{Entry, Tree};

/// The most that is saved of one checkout, and of the paths that one call names.
pub(crate) const MAX_SAVED_BYTES: u64 = 256 << 20;
/// The most files and directories that are saved under a path that a call names.
pub(crate) const MAX_NAMED_ENTRY_COUNT: usize = 20_000;

/// With fewer changed files than this, copying them all is faster than asking git which it has.
const MIN_BULK_FILE_COUNT: usize = 200;
const MIN_BULK_BYTES: u64 = 32 << 20;
const MIN_PARALLEL_FILE_COUNT: usize = 16;

type FileList<'e> = Vec<(PathBuf, &'e mut Entry)>;

pub(super) struct SaveOptions<'a> {
    pub(super) deadline: Instant,
    pub(super) max_file_bytes: u64,
    pub(super) max_total_bytes: u64,
    /// The work trees whose committed files need no copy.
    pub(super) repository_roots: &'a [PathBuf],
    /// Whether to ask git even if few files changed.
    pub(super) is_baseline: bool,
}

/// Lists the files of `tree` that git does not have, smallest first. Returns them with the number
/// that fit the limits.
pub(super) fn select_files<'t>(tree: &'t mut Tree, options: &SaveOptions) -> (FileList<'t>, usize) {
    let mut files = Vec::new();
    tree.root.collect_files(tree.path.0.clone(), &mut files);
    let stale_sizes =
        files.iter().filter(|(_, entry)| entry.is_stale).map(|(_, entry)| entry.size());
    let stale_sizes: Vec<_> = stale_sizes.filter(|size| *size <= options.max_file_bytes).collect();
    if options.is_baseline
        || stale_sizes.len() >= MIN_BULK_FILE_COUNT
        || stale_sizes.iter().sum::<u64>() >= MIN_BULK_BYTES
    {
        for root in options.repository_roots {
            if let Err(error) = mark_committed_files(&mut files, root, options.deadline) {
                log::debug!("cannot list the committed files of {}: {error:#}", root.display());
            }
        }
        files.retain(|(_, entry)| !entry.is_in_git());
    }
    files.sort_by_key(|(_, entry)| entry.size());
    let sizes = files
        .iter()
        .map(|(_, entry)| entry.size())
        .take_while(|size| *size <= options.max_file_bytes);
    let fitting_count = count_fitting(sizes, options.max_total_bytes);
    (files, fitting_count)
}

/// Copies the unsaved files of `tree` that fit the limits. Returns the first failure.
pub(super) fn save_files(tree: &mut Tree, store: &Store, options: &SaveOptions) -> Result<()> {
    let (mut files, fitting_count) = select_files(tree, options);
    files.truncate(fitting_count);
    files.retain(|(_, entry)| entry.is_unsaved());
    let first_error = Mutex::new(None);
    let save_file = |(path, entry): &mut (PathBuf, &mut Entry)| {
        let Some(version) = &mut entry.version else { return };
        let result = match Instant::now() > options.deadline {
            true => Err(anyhow::anyhow!("timed out before copying {}", path.display())),
            false => store.insert_file(version, path),
        };
        match result {
            Ok(saved_version) => *version = saved_version,
            Err(error) => {
                _ = first_error.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error)
            }
        }
    };
    if files.len() < MIN_PARALLEL_FILE_COUNT {
        files.iter_mut().for_each(save_file);
    } else {
        // Unlike a split into halves, a shared queue keeps the small files first.
        files.iter_mut().par_bridge().for_each(save_file);
    }
    let first_error = first_error.into_inner().unwrap_or_else(PoisonError::into_inner);
    tree.needs_retry = first_error.is_some();
    first_error.map_or(Ok(()), Err)
}

/// Lists the changes that `scan` found, with the versions that `tree` now has.
pub(super) fn list_changes(tree: &Tree, scan: ScanResult) -> Vec<Change> {
    let create_change = |(path, before): (PathBuf, Option<Version>)| {
        let after = tree.get_version(&path);
        (before != after && !is_in_existing_git_directory(&tree.path, &path))
            .then(|| Change::new(Subject::File, path, before, after))
    };
    let mut changes: Vec<_> =
        scan.previous_versions.into_iter().filter_map(create_change).collect();
    changes.sort_by(|left, right| left.path.cmp(&right.path));
    changes
}

/// Returns `true` if `path` is part of a nested repository under `root`. Reverting a part could
/// corrupt it, so only the deletion of the whole `.git` counts as a change.
fn is_in_existing_git_directory(root: &Path, path: &Path) -> bool {
    let mut ancestors = path.ancestors().take_while(|ancestor| *ancestor != root);
    ancestors.any(|ancestor| ancestor.ends_with(".git") && ancestor.exists())
}

/// Gives each unsaved file that is identical to a blob in `HEAD` that blob as its content.
fn mark_committed_files(files: &mut FileList, root: &Path, deadline: Instant) -> Result<()> {
    let git = Git::new(root).with_timeout(deadline.saturating_duration_since(Instant::now()));
    let clean_files: HashMap<_, _> =
        git.list_clean_files()?.into_iter().map(|file| (root.join(file.path), file.id)).collect();
    let unsaved_files = files.iter_mut().filter(|(_, entry)| entry.is_unsaved());
    let (versions, ids): (Vec<_>, Vec<_>) = unsaved_files
        .filter_map(|(path, entry)| Some((entry.version.as_mut()?, clean_files.get(path)?)))
        .unzip();
    for ((version, id), blob_size) in versions.into_iter().zip(&ids).zip(git.read_blob_sizes(&ids)?)
    {
        // The sizes differ if a filter or a line-ending conversion applies, so git's bytes differ too.
        if let Some(id) = ObjectId::from_hex(id).filter(|_| blob_size == Some(version.size)) {
            *version = Version { id, source: Source::Git, ..*version };
        }
    }
    Ok(())
}
