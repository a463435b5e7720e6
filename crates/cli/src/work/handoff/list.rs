//! `spine handoff --list`.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use spine_system::files;
use spine_system::ui::Table;
use spine_work::handoff::HandoffMetadata;

use super::discovery::{self, HandoffStatus};
use crate::work::identity::now;
use crate::work::remote::Remote;
use crate::work::{WorkStore, sanitize};

#[derive(Serialize)]
pub(super) struct HandoffListing {
    handoffs: Vec<ListedHandoff>,
}

#[derive(Serialize)]
struct ListedHandoff {
    #[serde(flatten)]
    metadata: HandoffMetadata,
    status: HandoffStatus,
    #[serde(rename = "mine")]
    is_own: bool,
}

pub(super) fn list_handoffs(store: &WorkStore) -> Result<HandoffListing> {
    // A concurrent pickup fetches the same refs.
    let _lock = files::lock_file(&store.project.clone_state_directory()?.join("work/pickup.lock"))?;
    let handoffs = discovery::discover_handoffs(store, Remote::for_handoffs(store)?.as_ref())?;
    let statuses = discovery::compute_statuses(store, &handoffs)?;
    let handoffs = handoffs.into_iter().zip(statuses).map(|(handoff, status)| ListedHandoff {
        metadata: handoff.metadata,
        status,
        is_own: handoff.is_own,
    });
    Ok(HandoffListing { handoffs: handoffs.collect() })
}

fn format_status(status: HandoffStatus) -> &'static str {
    match status {
        HandoffStatus::Waiting => "waiting",
        HandoffStatus::Taken => "taken",
        HandoffStatus::Expired => "expired",
        HandoffStatus::Superseded => "superseded",
        HandoffStatus::Present => "present",
        HandoffStatus::Landed => "landed",
    }
}

impl fmt::Display for HandoffListing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.handoffs.is_empty() {
            return writeln!(f, "There are no handoffs.");
        }
        let format_cell =
            |text: &Option<String>| sanitize::to_single_line(text.as_deref().unwrap_or("-"), 100);
        let mut table = Table::with_header(["Id", "Status", "Owner", "Branch", "Age", "Reason"]);
        for ListedHandoff { metadata, status, .. } in &self.handoffs {
            table.add_row([
                metadata.id.clone(),
                format_status(*status).to_owned(),
                format_cell(&metadata.owner),
                format_cell(&metadata.branch),
                sanitize::format_age(metadata.timestamp, now()),
                format_cell(&metadata.reason),
            ]);
        }
        write!(f, "{table}")
    }
}
