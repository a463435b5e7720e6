//! The undos that are in effect.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;

use crate::{Change, JournalEvent, Record, RevertedChanges};

/// The result of replaying the journal of `spine undo` and `spine redo`.
#[derive(Debug, Default)]
pub struct UndoStack {
    undos: Vec<Undo>,
    /// The indices of the reverted changes, by the time of their record.
    reverted_indices: HashMap<Timestamp, HashSet<usize>>,
}

#[derive(Debug)]
pub struct Undo {
    /// The checkout in which the command ran.
    root: std::path::PathBuf,
    /// What the undo itself changed, including an interrupted attempt before it.
    pub changes: Vec<Change>,
    pub reverted: Vec<RevertedChanges>,
}

impl UndoStack {
    pub fn new(records: Vec<Record>) -> Self {
        let (mut undos, mut pending_changes) = (Vec::<Undo>::new(), HashMap::<_, Vec<_>>::new());
        for Record { root, event, .. } in records {
            match event {
                JournalEvent::Changes(change_set) => {
                    pending_changes.entry(root.0).or_default().extend(change_set.changes);
                }
                JournalEvent::Undo(reverted) => {
                    let changes = pending_changes.remove(&root.0).unwrap_or_default();
                    undos.push(Undo { root: root.0, changes, reverted });
                }
                JournalEvent::Redo => {
                    if let Some(index) = undos.iter().rposition(|undo| undo.root == root.0) {
                        undos.remove(index);
                    }
                }
                _ => {}
            }
        }
        let mut reverted_indices = HashMap::<_, HashSet<_>>::new();
        for RevertedChanges { time, indices } in undos.iter().flat_map(|undo| &undo.reverted) {
            reverted_indices.entry(*time).or_default().extend(indices);
        }
        Self { undos, reverted_indices }
    }

    /// Returns the undo that `spine redo` would revert in the checkout at `root`.
    pub fn find_latest(&self, root: &Path) -> Option<&Undo> {
        self.undos.iter().rfind(|undo| undo.root == root)
    }

    /// Returns `true` if an undo has reverted any part of `record`.
    pub fn contains(&self, record: &Record) -> bool {
        self.reverted_indices.contains_key(&record.time)
    }

    /// Returns the changes of `record` that are not reverted, with their indices.
    pub fn iter_remaining<'r>(
        &self,
        record: &'r Record,
    ) -> impl Iterator<Item = (usize, &'r Change)> {
        let reverted_indices = self.reverted_indices.get(&record.time);
        let changes = record.as_change_set().into_iter().flat_map(|change_set| &change_set.changes);
        changes.enumerate().filter(move |(index, _)| {
            !reverted_indices.is_some_and(|indices| indices.contains(index))
        })
    }
}
