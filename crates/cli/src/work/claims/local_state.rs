//! A worktree's pending claim operations: publishing, lease renewal and conflict reporting. The
//! file exists only while an operation is pending, so a hook can check for it cheaply.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use spine_system::files;
use spine_work::{Board, BoardEntry, ClaimConflict, Event, EventKind, FORMAT_VERSION};

use super::ClaimVisibility;
use crate::work::identity::{compute_checkout_id, now};
use crate::work::{Identity, WorkStore};

const STATE_FILE_NAME: &str = "claims.json";
const RETRY_INTERVAL: SignedDuration = SignedDuration::from_mins(5);
/// How many times a claim is renewed within one lease duration.
const RENEWALS_PER_LEASE: i32 = 8;

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct LocalClaimState {
    /// The id of the checkout that wrote the file. Other checkouts ignore a copy of the file.
    checkout: String,
    /// Changes that are not yet visible to other clones, or to other worktrees.
    #[serde(rename = "unpublished")]
    unpublished_entries: Vec<BoardEntry>,
    /// When to retry publishing. `None` means immediately.
    #[serde(rename = "retry")]
    retry_at: Option<Timestamp>,
    /// The claims to renew.
    #[serde(rename = "held")]
    held_claims: Vec<BoardEntry>,
    /// Conflicts that have not been reported to the affected agents yet.
    #[serde(rename = "losses")]
    conflicts: Vec<ClaimConflict>,
}

impl LocalClaimState {
    pub(crate) fn read(store: &WorkStore) -> Result<Self> {
        let stored_state: Option<Self> =
            files::read_versioned(&store.get_state_path(STATE_FILE_NAME), FORMAT_VERSION)?;
        Ok(stored_state
            .filter(|state| state.checkout == compute_checkout_id(store.project))
            .unwrap_or_default())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.unpublished_entries.is_empty()
            && self.held_claims.is_empty()
            && self.conflicts.is_empty()
    }

    /// Returns the claims that were made in this checkout and are still held.
    pub(crate) fn iter_claims(&self) -> impl Iterator<Item = &BoardEntry> {
        let is_current = |claim: &&BoardEntry| {
            !self.unpublished_entries.iter().any(|entry| entry.is_same_task(claim))
        };
        let unpublished_claims =
            self.unpublished_entries.iter().filter(|entry| entry.event.kind == EventKind::Claim);
        self.held_claims.iter().filter(is_current).chain(unpublished_claims)
    }

    pub(crate) fn needs_sync(&self, store: &WorkStore, identity: &Identity) -> bool {
        !self.unpublished_entries.is_empty()
            && self.retry_at.is_none_or(|retry_at| retry_at <= now())
            || self.held_claims.iter().any(|entry| needs_renewal(store, identity, &entry.event))
            || self
                .conflicts
                .iter()
                .any(|conflict| identity.may_have_written(&conflict.entry.event))
    }

    /// Applies the unpublished entries and due lease renewals to `board`. Returns the conflicts
    /// with other agents' entries.
    pub(super) fn apply_pending(
        &self,
        store: &WorkStore,
        identity: &Identity,
        board: &mut Board,
    ) -> Vec<ClaimConflict> {
        let merge_entry = |entry| board.merge_entry(entry, store.get_lease_duration(), now());
        let mut conflicts: Vec<_> =
            self.unpublished_entries.iter().filter_map(merge_entry).collect();
        for claim in &self.held_claims {
            let board_entry = board.entries().find(|entry| entry.is_same_task(claim)).cloned();
            match board_entry {
                _ if conflicts.iter().any(|conflict| conflict.entry.is_same_task(claim)) => {}
                Some(winning_entry)
                    if !winning_entry.event.holder().matches(claim.event.holder()) =>
                {
                    conflicts.push(ClaimConflict { entry: claim.clone(), winning_entry });
                }
                Some(own_entry)
                    if board.contains(claim)
                        && needs_renewal(store, identity, &own_entry.event) =>
                {
                    let event = renew_claim(store, board, &own_entry);
                    board.insert(&BoardEntry { event, ..own_entry });
                }
                _ => {}
            }
        }
        conflicts
    }

    /// Persists the operations that are still pending after a change. Returns the conflicts to
    /// report to `identity`.
    pub(super) fn update_and_save(
        &mut self,
        store: &WorkStore,
        identity: &Identity,
        (board, visibility): (&Board, &ClaimVisibility),
        entries: &[BoardEntry],
        conflicts: Vec<ClaimConflict>,
    ) -> Result<Vec<ClaimConflict>> {
        let previous_state = self.clone();
        let is_rejected =
            |entry: &BoardEntry| conflicts.iter().any(|conflict| conflict.entry == *entry);
        self.unpublished_entries.retain(|entry| !is_rejected(entry));
        for entry in entries {
            self.unpublished_entries.retain(|earlier_entry| !earlier_entry.is_same_task(entry));
            self.unpublished_entries.push(entry.clone());
        }
        self.checkout.clone_from(&identity.checkout);
        self.retry_at =
            matches!(visibility, ClaimVisibility::Local(_)).then(|| now() + RETRY_INTERVAL);
        if matches!(visibility, ClaimVisibility::Remote | ClaimVisibility::Clone) {
            self.unpublished_entries.clear();
        }
        if !matches!(visibility, ClaimVisibility::Worktree(_)) {
            let is_from_this_checkout =
                |event: &Event| event.holder().checkout == Some(&identity.checkout);
            let claims = board.entries().filter(|entry| entry.event.kind == EventKind::Claim);
            self.held_claims =
                claims.filter(|entry| is_from_this_checkout(&entry.event)).cloned().collect();
        }
        self.conflicts.retain(|conflict| {
            now().duration_since(conflict.winning_entry.event.timestamp)
                < store.get_lease_duration()
        });
        self.conflicts.extend(conflicts);
        let reported_conflicts = self
            .conflicts
            .extract_if(.., |conflict| identity.may_have_written(&conflict.entry.event))
            .collect();

        if self.is_empty() {
            store.remove_state_file(STATE_FILE_NAME)?;
        } else if *self != previous_state {
            files::write_versioned(
                &store.prepare_state_path(STATE_FILE_NAME)?,
                FORMAT_VERSION,
                self,
            )?;
        }
        Ok(reported_conflicts)
    }
}

fn needs_renewal(store: &WorkStore, identity: &Identity, claim: &Event) -> bool {
    now().duration_since(claim.timestamp) > store.get_lease_duration() / RENEWALS_PER_LEASE
        && identity.may_have_written(claim)
}

/// Returns the event of `claim` with a renewed lease, or the manually written ledger event that
/// ended the claim.
fn renew_claim(store: &WorkStore, board: &Board, claim: &BoardEntry) -> Event {
    // The increment may not exist on the current branch. The claim is still valid in that case.
    let final_event = store.load_increment(&claim.increment).ok().and_then(|increment| {
        let last_event =
            store.build_plan(&increment, board).find_task(&claim.event.task)?.last_event?.clone();
        Some(Event { task: claim.event.task.clone(), ..last_event })
            .filter(|event| event.kind != EventKind::Claim)
    });
    final_event.unwrap_or_else(|| Event { timestamp: now(), ..claim.event.clone() })
}

#[cfg(test)]
#[test]
fn format_v1_round_trips() {
    crate::work::fixtures::assert_round_trip::<LocalClaimState>(include_str!(
        "../fixtures/claims-1.json"
    ));
}
