//! Creates the parent directories of entries, and removes them with their last entry.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Error, PARENT_NOT_DIRECTORY, Planner};
use crate::lock::CreatedContainer;
use crate::tree::Node;

impl Planner<'_> {
    /// Returns the reason why `path` cannot be created, if there is one.
    pub(super) fn find_obstacle(&self, path: &Path) -> Result<Option<&'static str>, Error> {
        for directory in path.ancestors().skip(1) {
            match self.tree.get_node(directory)? {
                Node::Absent => {}
                Node::Directory => break,
                _ => return Ok(Some(PARENT_NOT_DIRECTORY)),
            }
        }
        Ok(None)
    }

    /// Creates the missing ancestors of `path`. Only the topmost new directory is recorded, and it
    /// represents all its descendants.
    pub(super) fn create_parent_directories(&mut self, path: &Path) -> Result<(), Error> {
        let mut topmost_directory = None;
        for directory in path.ancestors().skip(1) {
            if self.tree.get_node(directory)? != Node::Absent {
                break;
            }
            self.tree.put_node(directory, Node::Directory)?;
            topmost_directory = Some(directory);
        }
        if let Some(directory) =
            topmost_directory.filter(|directory| !self.is_in_created_directory(directory))
        {
            self.lock.created_containers.insert(self.to_created_container(directory));
        }
        Ok(())
    }

    /// Removes the empty ancestors of `removed_paths` that Spine created.
    pub(super) fn prune_directories(
        &mut self,
        removed_paths: BTreeSet<PathBuf>,
    ) -> Result<(), Error> {
        let ancestors: BTreeSet<_> =
            removed_paths.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        for directory in ancestors.into_iter().rev() {
            if !self.is_in_created_directory(directory) || !self.can_modify(directory) {
                continue;
            }
            if self.tree.get_node(directory)? == Node::Directory
                && self.tree.list_names(directory)?.is_empty()
            {
                self.tree.put_node(directory, Node::Absent)?;
            }
            if self.tree.get_node(directory)? != Node::Directory {
                self.lock.created_containers.remove(&self.to_created_container(directory));
            }
        }
        Ok(())
    }

    fn is_in_created_directory(&self, path: &Path) -> bool {
        path.ancestors().any(|directory| {
            self.lock.created_containers.contains(&self.to_created_container(directory))
        })
    }

    pub(super) fn to_created_container(&self, path: &Path) -> CreatedContainer {
        CreatedContainer { path: self.lock.to_stored_path(path), key: None }
    }

    /// Stops tracking the containers in files that have no managed entries left. They become the
    /// user's.
    pub(super) fn untrack_unused_containers(&mut self) {
        let mut containers = std::mem::take(&mut self.lock.created_containers);
        containers.retain(|container| {
            container.key.is_none() || self.lock.list_entries_at(&container.path).next().is_some()
        });
        self.lock.created_containers = containers;
    }
}
