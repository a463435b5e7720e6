//! The last observed state of a directory tree, with the metadata that tells whether it changed.

use std::fmt;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use serde::{Deserialize, Serialize};
use spine_history::{ObjectId, RawPath, Source, Version};
use spine_system::files::Stamp;

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct Tree {
    pub(super) path: RawPath,
    pub(super) root: Entry,
    /// Whether the tree has been scanned. The first scan reports no changes.
    pub(super) has_baseline: bool,
    /// Whether some file that fits the limits could not be copied yet.
    pub(super) needs_retry: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Entry {
    pub(super) name: BString,
    /// `None` if the entry must be read again, because a later write could have the same stamp.
    pub(super) stamp: Option<Stamp>,
    /// `None` if the entry does not exist.
    pub(super) version: Option<Version>,
    pub(super) directory: Option<Box<Directory>>,
    /// Whether the current scan found that the file may have changed.
    #[serde(skip)]
    pub(super) is_stale: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub(super) struct Directory {
    /// Sorted by name.
    pub(super) entries: Vec<Entry>,
    pub(super) descendant_count: usize,
    /// Why the entries are not scanned.
    pub(super) exclusion: Option<UnsavedReason>,
    /// Whether the directory is large, and git was found not to ignore it.
    pub(super) is_large_source: bool,
    pub(super) is_submodule: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum UnsavedReason {
    Rebuildable,
    /// A linked worktree, which is scanned as a checkout of its own.
    Worktree,
    TooManyFiles,
    TooLarge,
    Timeout,
    Unreadable,
}

#[derive(Clone, Debug)]
pub(crate) struct UnsavedPath {
    pub(crate) path: PathBuf,
    pub(crate) is_directory: bool,
    pub(crate) reason: UnsavedReason,
}

impl Tree {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: RawPath(path.to_owned()),
            root: Entry::default(),
            has_baseline: false,
            needs_retry: false,
        }
    }

    pub(super) fn get_version(&self, path: &Path) -> Option<Version> {
        let mut names = path.strip_prefix(&*self.path).ok()?.iter();
        let entry = names.try_fold(&self.root, |entry, name| {
            let directory = entry.directory.as_ref()?;
            Some(&directory.entries[directory.find_index(name)?])
        })?;
        entry.version
    }

    /// Returns the directory at `path`, if its entries are known.
    pub(super) fn find_directory_mut(&mut self, path: &Path) -> Option<&mut Directory> {
        let mut names = path.strip_prefix(&*self.path).ok()?.iter();
        let directory =
            names.try_fold(self.root.directory.as_deref_mut()?, |directory, name| {
                let index = directory.find_index(name)?;
                directory.entries[index].directory.as_deref_mut()
            })?;
        directory.exclusion.is_none().then_some(directory)
    }

    /// Lists the files, and the excluded directories, whose content only exists in the work tree.
    pub(super) fn list_unsaved(&self, is_too_large: impl Fn(u64) -> bool) -> Vec<UnsavedPath> {
        let mut unsaved_paths = Vec::new();
        self.root.visit(&self.path, &mut |path, entry| {
            let Some(version) = entry.version.filter(|version| version.source == Source::Unsaved)
            else {
                return;
            };
            let reason = match &entry.directory {
                Some(directory) => directory.exclusion.unwrap_or(UnsavedReason::Unreadable),
                None if is_too_large(version.size) => UnsavedReason::TooLarge,
                None => UnsavedReason::Unreadable,
            };
            unsaved_paths.push(UnsavedPath {
                path: path.to_owned(),
                is_directory: version.is_directory(),
                reason,
            });
        });
        unsaved_paths
    }
}

impl Directory {
    fn find_index(&self, name: &std::ffi::OsStr) -> Option<usize> {
        self.entries
            .binary_search_by(|entry| entry.name.as_slice().cmp(name.as_encoded_bytes()))
            .ok()
    }
}

impl Entry {
    pub(super) fn new(name: BString) -> Self {
        Self { name, ..Self::default() }
    }

    pub(super) fn get_path(&self, parent_path: &Path) -> PathBuf {
        parent_path.join(self.name.to_path_lossy())
    }

    /// Calls `visitor` for this entry, which is at `path`, and for each descendant whose content
    /// git does not have.
    pub(super) fn visit(&self, path: &Path, visitor: &mut impl FnMut(&Path, &Self)) {
        visitor(path, self);
        let children = self.directory.iter().flat_map(|directory| &directory.entries);
        for child in children.filter(|child| !child.is_in_git()) {
            child.visit(&child.get_path(path), visitor);
        }
    }

    /// Appends the files at or under this entry, which is at `path`, whose content git does not have.
    pub(super) fn collect_files<'e>(
        &'e mut self,
        path: PathBuf,
        files: &mut Vec<(PathBuf, &'e mut Self)>,
    ) {
        if self.directory.is_none() {
            return files.extend(self.version.is_some().then_some((path, self)));
        }
        let children = self.directory.iter_mut().flat_map(|directory| &mut directory.entries);
        for child in children.filter(|child| !child.is_in_git()) {
            child.collect_files(child.get_path(&path), files);
        }
    }

    /// Makes the next scan read each file whose content is a git blob that `is_outdated` selects.
    /// Returns `false` if there is none.
    pub(super) fn invalidate_git_files(&mut self, is_outdated: &impl Fn(ObjectId) -> bool) -> bool {
        let mut is_invalidated =
            self.is_in_git() && self.version.is_some_and(|version| is_outdated(version.id));
        if is_invalidated {
            self.stamp = None;
        }
        for child in self.directory.iter_mut().flat_map(|directory| &mut directory.entries) {
            is_invalidated |= child.invalidate_git_files(is_outdated);
        }
        is_invalidated
    }

    pub(super) fn size(&self) -> u64 {
        self.version.map_or(0, |version| version.size)
    }

    pub(super) fn is_in_git(&self) -> bool {
        self.version.is_some_and(|version| version.source == Source::Git)
    }

    pub(super) fn is_unsaved(&self) -> bool {
        self.version.is_some_and(|version| version.source == Source::Unsaved)
    }
}

impl fmt::Display for UnsavedReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Rebuildable => "can be rebuilt",
            Self::Worktree => "is a separate worktree",
            Self::TooManyFiles => "has too many files",
            Self::TooLarge => "exceeds the size limit",
            Self::Timeout => "could not be scanned in time",
            Self::Unreadable => "could not be copied",
        })
    }
}
