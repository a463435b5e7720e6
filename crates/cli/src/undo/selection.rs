//! Selects the turn that `spine undo` reverts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use spine_history::revert::list_net_changes;
use spine_history::{
    Change, HeadMove, Record, RevertedChanges, Session, Source, Subject, Turn, UndoStack,
};

use super::report::TurnSummary;
use crate::history::SPINE_SESSION;

/// The changes of one turn that no undo has reverted yet.
pub(super) struct Selection {
    pub(super) session_name: String,
    pub(super) summary: TurnSummary,
    /// Oldest first.
    pub(super) changes: Vec<Change>,
    /// The subjects that may have been changed by the user, and that no argument names.
    pub(super) unconfirmed_subjects: BTreeSet<(Subject, PathBuf)>,
    pub(super) head_moves: Vec<HeadMove>,
    /// One index for each of `changes`, in the same order.
    reverted: Vec<RevertedChanges>,
    last_change_time: Timestamp,
}

pub(super) struct Filter<'a> {
    pub(super) root: &'a Path,
    /// Selects the changes at or under these paths, or all if it is empty.
    pub(super) paths: &'a [PathBuf],
    /// Whether to select one call instead of a turn.
    pub(super) is_single_call: bool,
}

impl Selection {
    /// Returns the recorded changes that an undo covers: all but those that `is_pending` selects.
    pub(super) fn list_reverted(
        &self,
        is_pending: impl Fn(&Change) -> bool,
    ) -> Vec<RevertedChanges> {
        let (mut reverted, mut changes) = (self.reverted.clone(), self.changes.iter());
        for RevertedChanges { indices, .. } in &mut reverted {
            indices.retain(|_| !changes.next().is_some_and(&is_pending));
        }
        reverted
    }
}

/// Returns `true` if `turn` ran in, or changed, the checkout at `root`.
pub(super) fn is_in_checkout(turn: &Turn, root: &Path) -> bool {
    turn.calls
        .iter()
        .flat_map(|call| call.change_records.iter().chain([&call.record]))
        .any(|record| *record.root == *root)
}

/// Returns the turn or call that most recently made a change that `filter` selects.
pub(super) fn select_latest(
    sessions: &[Session],
    undo_stack: &UndoStack,
    filter: &Filter,
) -> Option<Selection> {
    let turns = sessions
        .iter()
        .filter(|session| session.name != SPINE_SESSION)
        .flat_map(Session::list_turns);
    let mut candidates = Vec::new();
    for turn in turns.filter(|turn| is_in_checkout(turn, filter.root)) {
        let split_call = |call: &_| Turn { calls: vec![Clone::clone(call)], ..turn };
        match filter.is_single_call {
            true => candidates.extend(turn.calls.iter().map(split_call)),
            false => candidates.push(turn),
        }
    }
    let selections = candidates.iter().filter_map(|turn| select_changes(turn, undo_stack, filter));
    selections.max_by_key(|selection| selection.last_change_time)
}

fn select_changes(turn: &Turn, undo_stack: &UndoStack, filter: &Filter) -> Option<Selection> {
    let is_selected = |change: &Change| {
        filter.paths.is_empty()
            || matches!(change.subject, Subject::File | Subject::Staged)
                && filter.paths.iter().any(|path| change.path.starts_with(path))
    };
    let (mut changes, mut head_moves, mut reverted) = (Vec::new(), Vec::new(), Vec::new());
    let mut unconfirmed_subjects = BTreeSet::new();
    for record @ Record { time, .. } in turn.list_change_records() {
        let (indices, record_changes): (Vec<_>, Vec<_>) =
            undo_stack.iter_remaining(record).filter(|(_, change)| is_selected(change)).unzip();
        if record.is_unconfirmed() && filter.paths.is_empty() {
            // Bringing back a deleted or emptied file destroys nobody's work.
            let risky_changes =
                record_changes.iter().filter(|change| change.after.is_some() && !change.is_loss());
            unconfirmed_subjects.extend(
                risky_changes.map(|change| (change.subject.clone(), change.path.0.clone())),
            );
        }
        let is_reported = filter.paths.is_empty() && !undo_stack.contains(record);
        let record_moves = record
            .as_change_set()
            .filter(|_| is_reported)
            .map_or(&[][..], |change_set| &change_set.head_moves);
        if !indices.is_empty() || !record_moves.is_empty() {
            changes.extend(record_changes.into_iter().cloned());
            record_moves.iter().for_each(|head_move| add_head_move(&mut head_moves, head_move));
            reverted.push(RevertedChanges { time: *time, indices });
        }
    }
    head_moves.retain(|head_move| head_move.from != head_move.to);
    let has_changed_files = list_net_changes(&changes).iter().any(is_revertible)
        || head_moves.iter().any(|head_move| head_move.incoming_file_count > 0);
    let last_change_time = reverted.last().filter(|_| has_changed_files)?.time;
    Some(Selection {
        session_name: turn.session.name.clone(),
        summary: TurnSummary::new(turn),
        changes,
        unconfirmed_subjects,
        head_moves,
        reverted,
        last_change_time,
    })
}

/// Combines `head_move` with the earlier move in the same repository, if there is one.
fn add_head_move(head_moves: &mut Vec<HeadMove>, head_move: &HeadMove) {
    match head_moves.iter_mut().find(|earlier_move| earlier_move.repository == head_move.repository)
    {
        Some(earlier_move) => {
            earlier_move.to = head_move.to.clone();
            earlier_move.incoming_file_count += head_move.incoming_file_count;
        }
        None => head_moves.push(head_move.clone()),
    }
}

/// Returns `false` for the changes that an undo only reports: new refs, and directories that appear or
/// disappear without being scanned.
fn is_revertible(change: &Change) -> bool {
    match (&change.subject, change.before, change.after) {
        (Subject::Branch(_) | Subject::Stash { .. }, before, _) => before.is_some(),
        (_, None, Some(version)) | (_, Some(version), None) => {
            !(version.is_directory() && version.source == Source::Unsaved)
        }
        _ => true,
    }
}
