//! The history of handoffs that this checkout has sent or picked up.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spine_system::files;
use spine_work::FORMAT_VERSION;

use super::HANDOFF_REF_PREFIX;
use crate::work::WorkStore;

/// The ids of the handoffs that this checkout has sent or applied, oldest first.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct HandoffHistory {
    /// Keyed by branch name. The key is empty for a detached `HEAD`.
    branches: BTreeMap<String, Vec<String>>,
}

impl HandoffHistory {
    fn get_path(store: &WorkStore) -> Result<PathBuf> {
        Ok(store.project.worktree_state_directory()?.join("work/handoffs.json"))
    }

    pub(super) fn read(store: &WorkStore) -> Result<Self> {
        Ok(files::read_versioned(&Self::get_path(store)?, FORMAT_VERSION)?.unwrap_or_default())
    }

    fn get_branch_key(store: &WorkStore) -> Result<String> {
        Ok(store.project.repo()?.read_current_branch().unwrap_or_default())
    }

    pub(super) fn read_current_branch_ids(store: &WorkStore) -> Result<Vec<String>> {
        Ok(Self::read(store)?.branches.remove(&Self::get_branch_key(store)?).unwrap_or_default())
    }

    pub(super) fn contains(&self, id: &str) -> bool {
        self.branches.values().flatten().any(|known_id| known_id == id)
    }

    /// Records handoff `id`, and keeps a ref to `snapshot` as the merge base for when the work is
    /// handed back.
    pub(super) fn record(store: &WorkStore, id: &str, snapshot: &str) -> Result<()> {
        store.project.repo()?.git().update_ref(&format!("{HANDOFF_REF_PREFIX}/{id}"), snapshot)?;
        let mut history = Self::read(store)?;
        history.branches.entry(Self::get_branch_key(store)?).or_default().push(id.to_owned());
        files::write_versioned(&Self::get_path(store)?, FORMAT_VERSION, &history)
    }
}

#[cfg(test)]
#[test]
fn format_v1_round_trips() {
    crate::work::fixtures::assert_round_trip::<HandoffHistory>(include_str!(
        "../fixtures/handoffs-1.json"
    ));
}
