//! `spine task release`, and bulk release of claims.

use anyhow::Result;
use spine_work::{Event, EventKind, TaskStatus};

use super::change::{TaskChange, TaskChangeReport, record_changes};
use super::{IncrementArg, find_task, to_command_error};
use crate::work::claims::ClaimVisibility;
use crate::work::{Identity, WorkStore};

#[derive(clap::Args)]
pub(crate) struct ReleaseArgs {
    /// The task's id, such as T-01
    #[arg(required_unless_present = "all_mine")]
    task: Option<String>,
    #[command(flatten)]
    increment_arg: IncrementArg,
    /// Release every task that you have claimed
    #[arg(long, conflicts_with_all = ["task", "force"])]
    all_mine: bool,
    /// Release the task even if another agent holds it
    #[arg(long)]
    force: bool,
}

impl ReleaseArgs {
    pub(super) fn run(self, store: &WorkStore, identity: &Identity) -> Result<TaskChangeReport> {
        let Some(task) = self.task else {
            return release_matching_claims(store, identity, |claim| {
                claim.holder().matches(identity.as_holder())
            });
        };
        let increment = &self.increment_arg.resolve(store, identity)?;
        let change = TaskChange { store, identity, increment, force: self.force };
        change.record("Released", |plan| {
            let row = find_task(plan, &task)?;
            plan.check_unfinished(row).map_err(to_command_error)?;
            if row.status == TaskStatus::Open {
                return Ok(Vec::new());
            }
            change.create_entries(plan, row, EventKind::Release, |_| {})
        })
    }
}

/// Releases the claims that match `should_release`, regardless of their holder. Blocked tasks are
/// not released.
pub(crate) fn release_matching_claims(
    store: &WorkStore,
    identity: &Identity,
    should_release: impl Fn(&Event) -> bool,
) -> Result<TaskChangeReport> {
    release_in_increments(store, identity, &store.list_open_increments()?, should_release)
}

pub(crate) fn release_in_increments(
    store: &WorkStore,
    identity: &Identity,
    increments: &[String],
    should_release: impl Fn(&Event) -> bool,
) -> Result<TaskChangeReport> {
    let verb = "Released";
    if increments.is_empty() {
        return Ok(TaskChangeReport {
            verb,
            tasks: Vec::new(),
            decisions: None,
            visibility: ClaimVisibility::Clone,
        });
    }
    record_changes(store, identity, increments, verb, |plan| {
        let change = TaskChange { store, identity, increment: &plan.increment.name, force: true };
        let is_matching_claim =
            |event: &Event| event.kind == EventKind::Claim && should_release(event);
        let rows = plan.rows.iter().filter(|row| row.last_event.is_some_and(is_matching_claim));
        let entries = rows.map(|row| change.create_entries(plan, row, EventKind::Release, |_| {}));
        Ok(entries.collect::<Result<Vec<_>>>()?.concat())
    })
}
