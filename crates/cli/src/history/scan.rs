//! Compares a [`Tree`] with the disk, in parallel. It reads metadata only, and lists a directory
//! only if the directory's own stamp changed.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use bstr::{BString, ByteSlice};
use rayon::prelude::*;
use spine_core::paths::{SPECWEAVE_DIRECTORY, SPINE_DIRECTORY};
use spine_history::rebuildable::is_rebuildable;
use spine_history::{RawPath, Source, Version};
use spine_setup::plan::LOCAL_DIRECTORY;
use spine_system::files::{self, DirectoryHandle, EntryKind, EntryStatus};
use spine_system::{Git, Repo};

use super::store::create_unsaved_version;
use super::tree::{Directory, Entry, Tree, UnsavedReason};

/// Bounds the recursion. Deeper directories are excluded as unreadable.
const MAX_DEPTH: usize = 200;
/// A smaller directory is not worth a thread.
const MIN_PARALLEL_ENTRY_COUNT: usize = 200;

pub(super) struct ScanOptions<'a> {
    /// The file system's time before the scan, in nanoseconds since the Unix epoch.
    pub(super) start_time: i64,
    pub(super) deadline: Instant,
    /// The history's own directory.
    pub(super) history_directory: &'a Path,
    /// Whether the root is scanned even if it is a worktree or looks rebuildable.
    pub(super) is_checkout: bool,
    /// A directory with more descendants is excluded if `can_exclude` returns `true` for it.
    pub(super) max_descendant_count: usize,
    pub(super) can_exclude: &'a (dyn Fn(&Path) -> bool + Sync),
}

#[derive(Default)]
pub(super) struct ScanResult {
    /// Each path that may have changed, with its previous version.
    pub(super) previous_versions: Vec<(PathBuf, Option<Version>)>,
    pub(super) submodule_roots: Vec<PathBuf>,
    /// Whether any entry or stamp in the tree was updated.
    pub(super) is_updated: bool,
}

struct Scanner<'a> {
    options: &'a ScanOptions<'a>,
    result: Mutex<ScanResult>,
    is_updated: AtomicBool,
}

/// The directory whose entries are being scanned.
#[derive(Clone, Copy)]
struct Parent<'a> {
    handle: &'a DirectoryHandle,
    path: &'a Path,
    depth: usize,
    /// Whether the previous entries are unknown, so that a new one is not a change.
    is_baseline: bool,
    /// Whether this scan has counted the descendants, and found few.
    is_counted: bool,
}

/// Updates `tree` from the disk. A changed file gets an unsaved version and is marked stale.
pub(super) fn scan_tree(tree: &mut Tree, options: &ScanOptions) -> ScanResult {
    let scanner = Scanner::new(options);
    let path = tree.path.parent().unwrap_or(&tree.path);
    tree.root.name = tree.path.file_name().unwrap_or_default().as_encoded_bytes().into();
    match DirectoryHandle::open(path) {
        Ok(handle) => {
            let parent = Parent {
                handle: &handle,
                path,
                depth: 0,
                is_baseline: !tree.has_baseline,
                is_counted: false,
            };
            scanner.scan_entry(parent, &mut tree.root);
        }
        Err(_) if !path.exists() => scanner.remove_entry(path, &mut tree.root),
        Err(_) => {}
    }
    tree.has_baseline = true;
    scanner.finish()
}

/// Like [`scan_tree`], but only at and under `paths`. Returns `None` if the tree does not have the
/// parent directory of each, so that it must be scanned whole.
pub(super) fn scan_paths(
    tree: &mut Tree,
    paths: &[RawPath],
    options: &ScanOptions,
) -> Option<ScanResult> {
    let open_parent = |path: &RawPath| {
        tree.find_directory_mut(path.parent()?)?;
        DirectoryHandle::open(path.parent()?).ok()
    };
    let handles: Vec<_> = paths.iter().map(open_parent).collect::<Option<_>>()?;
    let scanner = Scanner::new(options);
    for (path, handle) in paths.iter().zip(&handles) {
        let (parent_path, name) = (path.parent()?, path.file_name()?.as_encoded_bytes());
        // An earlier path may have contained this one. The directory's stamp stays as it is, so the
        // next full scan still lists it.
        let is_internal = scanner.is_internal(parent_path, name, parent_path == &*tree.path);
        if let Some(directory) = tree.find_directory_mut(parent_path).filter(|_| !is_internal) {
            add_entries(directory, vec![name.into()]);
            let parent = Parent {
                handle,
                path: parent_path,
                depth: 1,
                is_baseline: false,
                is_counted: false,
            };
            directory
                .entries
                .iter_mut()
                .filter(|entry| entry.name == name)
                .for_each(|entry| scanner.scan_entry(parent, entry));
            directory.entries.retain(|entry| entry.version.is_some());
        }
    }
    Some(scanner.finish())
}

impl<'a> Scanner<'a> {
    fn new(options: &'a ScanOptions<'a>) -> Self {
        Self { options, result: Mutex::default(), is_updated: AtomicBool::new(false) }
    }

    fn finish(self) -> ScanResult {
        let result = self.result.into_inner().unwrap_or_else(PoisonError::into_inner);
        ScanResult { is_updated: self.is_updated.into_inner(), ..result }
    }

    fn scan_entry(&self, parent: Parent, entry: &mut Entry) {
        match parent.handle.get_status(&entry.name) {
            Ok(Some(status)) if status.kind == EntryKind::Directory => {
                self.scan_directory(parent, entry, &status)
            }
            Ok(Some(status)) if entry.stamp != Some(status.stamp) => {
                self.remove_descendants(parent.path, entry);
                self.update_entry(parent, entry, &status, create_unsaved_version(&status));
                entry.is_stale = true;
            }
            Ok(None) => self.remove_entry(parent.path, entry),
            Ok(Some(_)) | Err(_) => {}
        }
    }

    fn scan_directory(&self, parent: Parent, entry: &mut Entry, status: &EntryStatus) {
        let (path, is_listed) = (entry.get_path(parent.path), entry.stamp == Some(status.stamp));
        let directory = entry.directory.get_or_insert_default();
        let previous_exclusion = directory.exclusion;
        if is_listed && previous_exclusion.is_some() {
            return;
        }
        let parent_of_entries =
            Parent { is_baseline: parent.is_baseline || previous_exclusion.is_some(), ..parent };
        let exclusion =
            self.scan_entries(parent_of_entries, &entry.name, &path, directory, is_listed).err();
        if exclusion.is_some() {
            self.record_deleted_entries(&path, &directory.entries);
            **directory = Directory::default();
        }
        directory.exclusion = exclusion;
        if !is_listed || exclusion != previous_exclusion {
            let source = if exclusion.is_some() { Source::Unsaved } else { Source::Store };
            self.update_entry(
                parent,
                entry,
                status,
                Version { source, ..create_unsaved_version(status) },
            );
        }
        if matches!(exclusion, Some(UnsavedReason::Timeout | UnsavedReason::Unreadable)) {
            entry.stamp = None;
        }
    }

    /// Scans the entries of `directory`, or returns the reason to exclude it.
    fn scan_entries(
        &self,
        parent: Parent,
        name: &[u8],
        path: &Path,
        directory: &mut Directory,
        is_listed: bool,
    ) -> Result<(), UnsavedReason> {
        if Instant::now() > self.options.deadline {
            return Err(UnsavedReason::Timeout);
        }
        let handle = parent.handle.open_child(name).ok().filter(|_| parent.depth < MAX_DEPTH);
        let handle = &handle.ok_or(UnsavedReason::Unreadable)?;
        let is_excludable = parent.depth > 0 || !self.options.is_checkout;
        let is_new = !is_listed && directory.entries.is_empty();
        if !is_listed {
            let mut names = handle.list_names().map_err(|_| UnsavedReason::Unreadable)?;
            if is_excludable
                && is_rebuildable(name, &names, |sibling| parent.path.join(sibling).exists())
                && (directory.exclusion == Some(UnsavedReason::Rebuildable)
                    || !has_tracked_files(path))
            {
                return Err(UnsavedReason::Rebuildable);
            }
            let has_git_file = parent.depth > 0
                && names.iter().any(|name| name == ".git")
                && path.join(".git").is_file();
            let repo = has_git_file
                .then(|| Repo::discover(path).ok()?)
                .flatten()
                .filter(|repo| repo.worktree_root == path);
            if self.options.is_checkout && repo.as_ref().is_some_and(Repo::is_linked_worktree) {
                return Err(UnsavedReason::Worktree);
            }
            directory.is_submodule = repo.is_some();
            names.retain(|name| !self.is_internal(path, name, !is_excludable));
            add_entries(directory, names);
        }

        let max_count = self.options.max_descendant_count;
        let needs_count = is_new && is_excludable && !parent.is_counted;
        let descendant_count = if needs_count {
            count_descendants(path, max_count)
        } else {
            directory.descendant_count
        };
        if is_excludable && descendant_count > max_count && !directory.is_large_source {
            if (self.options.can_exclude)(path) {
                return Err(UnsavedReason::TooManyFiles);
            }
            directory.is_large_source = true;
            self.is_updated.store(true, Ordering::Relaxed);
        }
        if directory.is_submodule {
            self.lock_result().submodule_roots.push(path.to_owned());
        }

        let is_counted = parent.is_counted || needs_count && descendant_count <= max_count;
        let parent = Parent { handle, path, depth: parent.depth + 1, is_counted, ..parent };
        if descendant_count.max(directory.entries.len()) < MIN_PARALLEL_ENTRY_COUNT {
            directory.entries.iter_mut().for_each(|entry| self.scan_entry(parent, entry));
        } else {
            directory.entries.par_iter_mut().for_each(|entry| self.scan_entry(parent, entry));
        }
        directory.entries.retain(|entry| entry.version.is_some());
        let count_entry =
            |entry: &Entry| 1 + entry.directory.as_ref().map_or(0, |child| child.descendant_count);
        directory.descendant_count = directory.entries.iter().map(count_entry).sum();
        Ok(())
    }

    /// Returns `true` for Spine's own state and the checkout's git directory, which are not saved.
    fn is_internal(&self, directory: &Path, name: &[u8], is_checkout_root: bool) -> bool {
        match name {
            b".git" => {
                is_checkout_root
                    || self.options.history_directory.starts_with(directory.join(".git"))
            }
            b"state" => is_state_directory(&directory.join("state")),
            b".local" => directory.join(".local").ends_with(LOCAL_DIRECTORY),
            b"history" => self.options.history_directory.parent() == Some(directory),
            _ => false,
        }
    }

    fn update_entry(
        &self,
        parent: Parent,
        entry: &mut Entry,
        status: &EntryStatus,
        version: Version,
    ) {
        if !parent.is_baseline && entry.version != Some(version) {
            self.lock_result().previous_versions.push((entry.get_path(parent.path), entry.version));
        }
        entry.version = Some(version);
        entry.stamp = Some(status.stamp).filter(|stamp| stamp.is_settled(self.options.start_time));
        self.is_updated.store(true, Ordering::Relaxed);
    }

    fn remove_entry(&self, parent_path: &Path, entry: &mut Entry) {
        self.remove_descendants(parent_path, entry);
        entry.stamp = None;
        if let Some(version) = entry.version.take() {
            self.lock_result().previous_versions.push((entry.get_path(parent_path), Some(version)));
            self.is_updated.store(true, Ordering::Relaxed);
        }
    }

    fn remove_descendants(&self, parent_path: &Path, entry: &mut Entry) {
        if let Some(mut directory) = entry.directory.take() {
            let path = entry.get_path(parent_path);
            directory.entries.iter_mut().for_each(|child| self.remove_entry(&path, child));
        }
    }

    /// Records the deletions among the known `entries` of a directory that is about to be excluded.
    fn record_deleted_entries(&self, path: &Path, entries: &[Entry]) {
        for entry in entries.iter().filter(|entry| entry.version.is_some()) {
            let entry_path = entry.get_path(path);
            if let Some(directory) = &entry.directory {
                self.record_deleted_entries(&entry_path, &directory.entries);
            }
            if matches!(files::get_status(&entry_path), Ok(None)) {
                self.lock_result().previous_versions.push((entry_path, entry.version));
            }
        }
    }

    fn lock_result(&self) -> std::sync::MutexGuard<'_, ScanResult> {
        self.result.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Returns `true` if git tracks a file under `directory`, whose edits no build can reproduce.
fn has_tracked_files(directory: &Path) -> bool {
    // These are too numerous to start git for each.
    !directory.ends_with("__pycache__") && Git::new(directory).is_tracked(".").unwrap_or(false)
}

/// Adds an entry for each of `names` that `directory` lacks.
fn add_entries(directory: &mut Directory, mut names: Vec<BString>) {
    let entries = &mut directory.entries;
    names.retain(|name| entries.binary_search_by(|entry| entry.name.cmp(name)).is_err());
    entries.extend(names.into_iter().map(Entry::new));
    entries.sort_by(|left, right| left.name.cmp(&right.name));
}

/// Counts the entries under `root` that a scan would visit, and stops soon after `max_count`.
fn count_descendants(root: &Path, max_count: usize) -> usize {
    let (mut pending_directories, mut descendant_count) = (vec![root.to_owned()], 0);
    while let Some(directory) = pending_directories.pop().filter(|_| descendant_count <= max_count)
    {
        let entries: Vec<_> =
            directory.read_dir().into_iter().flatten().flatten().take(max_count + 1).collect();
        let names: Vec<_> =
            entries.iter().map(|entry| entry.file_name().into_encoded_bytes()).collect();
        let name = directory.file_name().unwrap_or_default().as_encoded_bytes();
        if name.as_bstr() != ".git"
            && !is_rebuildable(name, &names, |sibling| directory.with_file_name(sibling).exists())
        {
            descendant_count += entries.len();
            let subdirectories =
                entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
            pending_directories.extend(subdirectories.map(|entry| entry.path()));
        }
    }
    descendant_count
}

/// Returns `true` if `path` is the directory of a checkout's locks and other transient state.
pub(crate) fn is_state_directory(path: &Path) -> bool {
    [SPINE_DIRECTORY, SPECWEAVE_DIRECTORY]
        .iter()
        .any(|directory| path.ends_with(Path::new(directory).join("state")))
}
