//! The per-checkout lock, which records the git-ignored entries. Each checkout writes those files
//! itself, so a committed lock would describe another checkout's files, and after a pull the local
//! files would appear manually edited.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::{Error, OUTSIDE_REPOSITORY, Planner};
use crate::entry::BasedPath;
use crate::lock::{CreatedContainer, Lock};
use crate::tree::Node;

/// Relative to the project root. It contains a `.gitignore` that ignores all its files.
pub const LOCAL_DIRECTORY: &str = ".agents/.local";
/// Relative to [`LOCAL_DIRECTORY`].
pub const LOCAL_LOCK: &str = "spine.lock";

impl Planner<'_> {
    /// Like [`Self::store_lock`], but writes the entries in `ignored_paths` to the per-checkout
    /// lock.
    pub fn store_locks(
        &mut self,
        shared_lock_path: &Path,
        ignored_paths: &BTreeSet<String>,
    ) -> Result<(), Error> {
        self.untrack_unused_containers();
        let local_lock = self.lock.split_off(ignored_paths);
        let directory = self.resolve_local_directory()?;
        if local_lock.entries.is_empty() {
            directory.map_or(Ok(()), |directory| self.remove_local_lock(&directory))?;
            return self.store_lock(shared_lock_path);
        }
        self.store_lock(shared_lock_path)?;
        let directory = directory
            .ok_or_else(|| Error::Unwritable(LOCAL_DIRECTORY.to_owned(), OUTSIDE_REPOSITORY))?;
        self.tree.put_node(&directory, Node::Directory)?;
        self.put_file(&directory.join(".gitignore"), b"*\n", false)?;
        let text = local_lock.to_json().map_err(io::Error::from)?;
        self.put_file(&directory.join(LOCAL_LOCK), text.as_bytes(), false)?;
        self.lock.merge_local(local_lock);
        Ok(())
    }

    /// Returns the real path of [`LOCAL_DIRECTORY`], or `None` if it is outside the repository.
    fn resolve_local_directory(&self) -> Result<Option<PathBuf>, Error> {
        let directory = self.tree.resolve_parent(&BasedPath::root(LOCAL_DIRECTORY))?;
        let Some(directory) = directory.filter(|directory| self.can_modify(directory)) else {
            return Ok(None);
        };
        match self.tree.get_node(&directory)? {
            Node::Absent | Node::Directory => Ok(Some(directory)),
            // Writing through a symlink would overwrite an ignore file and a lock in another
            // directory.
            _ => Err(Error::Unwritable(
                LOCAL_DIRECTORY.to_owned(),
                "the path is a symlink or a file, not a directory",
            )),
        }
    }

    fn remove_local_lock(&mut self, directory: &Path) -> Result<(), Error> {
        if self.tree.get_node(&directory.join(LOCAL_LOCK))? == Node::Absent {
            return Ok(());
        }
        for name in [LOCAL_LOCK, ".gitignore"] {
            self.tree.put_node(&directory.join(name), Node::Absent)?;
        }
        if self.tree.list_names(directory)?.is_empty() {
            self.tree.put_node(directory, Node::Absent)?;
        }
        Ok(())
    }
}

impl Lock {
    /// Merges `local_lock` into this lock. Its entries take precedence, because they record what
    /// was written in this checkout.
    pub fn merge_local(&mut self, local_lock: Self) {
        self.entries.extend(local_lock.entries);
        self.created_containers.extend(local_lock.created_containers);
    }

    /// Removes and returns the entries in `files`, and the containers that were created only for
    /// them.
    fn split_off(&mut self, files: &BTreeSet<String>) -> Self {
        let mut local_lock = Self::new(self.base.clone());
        local_lock.entries =
            self.entries.extract_if(.., |id, _| files.contains(&id.path)).collect();
        let is_local = |container: &CreatedContainer| {
            local_lock.has_entries_in(container) && !self.has_entries_in(container)
        };
        (local_lock.created_containers, self.created_containers) =
            self.created_containers.iter().cloned().partition(is_local);
        local_lock
    }

    fn has_entries_in(&self, container: &CreatedContainer) -> bool {
        let prefix = format!("{}/", container.path);
        self.list_entries_at(&container.path)
            .chain(self.list_entries_with_prefix(&prefix))
            .next()
            .is_some()
    }
}
