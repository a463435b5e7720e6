//! `spine task skip` and `spine task block`.

use anyhow::Result;
use spine_work::EventKind;

use super::change::{TaskChange, TaskChangeReport};
use super::{IncrementArg, find_task, to_command_error};
use crate::work::{Identity, WorkStore, sanitize};

#[derive(clap::Args)]
pub(crate) struct SkipOrBlockArgs {
    /// The task's id, such as T-01
    task: String,
    #[command(flatten)]
    increment_arg: IncrementArg,
    /// The reason for skipping or blocking the task
    #[arg(long)]
    reason: String,
    /// Change the task even if another agent holds it
    #[arg(long)]
    force: bool,
}

impl SkipOrBlockArgs {
    pub(super) fn run(
        self,
        store: &WorkStore,
        identity: &Identity,
        kind: EventKind,
    ) -> Result<TaskChangeReport> {
        let reason = sanitize::validate_input(store.project, "reason", &self.reason)?;
        let increment = &self.increment_arg.resolve(store, identity)?;
        let change = TaskChange { store, identity, increment, force: self.force };
        change.record(if kind == EventKind::Skip { "Skipped" } else { "Blocked" }, |plan| {
            let row = find_task(plan, &self.task)?;
            plan.check_unfinished(row).map_err(to_command_error)?;
            change.create_entries(plan, row, kind, |event| event.note = Some(reason.clone()))
        })
    }
}
