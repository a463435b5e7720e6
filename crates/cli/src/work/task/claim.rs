//! `spine task claim`.

use anyhow::{Result, bail};
use spine_system::error::CommandError;
use spine_system::ui;
use spine_work::Plan;

use super::change::{TaskChange, TaskChangeReport};
use super::{IncrementArg, explain_no_claimable_task, find_task, warn_about_problems};
use crate::decisions;
use crate::work::{Identity, WorkStore};

#[derive(clap::Args)]
pub(crate) struct ClaimArgs {
    /// The task's id, such as T-01. With --next, the increment
    #[arg(required_unless_present = "next")]
    task: Option<String>,
    #[command(flatten)]
    increment_arg: IncrementArg,
    /// Claim the next available task
    #[arg(long, conflicts_with_all = ["increment", "force"])]
    next: bool,
    /// Claim the task even if another agent holds it, its dependencies are unmet, or its files
    /// overlap another claim
    #[arg(long)]
    force: bool,
}

impl ClaimArgs {
    pub(super) fn run(self, store: &WorkStore, identity: &Identity) -> Result<TaskChangeReport> {
        let (task, increment) =
            if self.next { (None, self.task) } else { (self.task, self.increment_arg.increment) };
        let increment = &store.select_increment(increment.as_deref(), identity)?;
        let change = TaskChange { store, identity, increment, force: self.force };
        let mut report = change.record("Claimed", |plan| match &task {
            Some(task) => change.create_claim_entries(plan, find_task(plan, task)?),
            None => match plan.filter_claimable(identity.as_holder()).next() {
                Some(row) => change.create_claim_entries(plan, row),
                None => bail!(create_no_task_error(store, identity, plan)),
            },
        })?;
        let files: Vec<_> = report.tasks.iter().flat_map(|task| task.files.clone()).collect();
        // The claim is already recorded, so an error here must not fail the command.
        report.decisions = decisions::render_brief(store.project, None, &files)
            .map_err(ui::print_warning)
            .ok()
            .flatten();
        Ok(report)
    }
}

/// Returns the error for `--next` when no task is available. Its exit code is that of claiming the
/// first unfinished task.
fn create_no_task_error(store: &WorkStore, identity: &Identity, plan: &Plan) -> CommandError {
    warn_about_problems(plan);
    let holder = identity.as_holder();
    let get_claim_error = |row| plan.check_startable(row, holder).err();
    let first_error =
        plan.rows.iter().filter(|row| !row.is_finished_locally()).find_map(get_claim_error);
    CommandError::new(explain_no_claimable_task(store, plan))
        .code(first_error.as_ref().map_or(1, super::get_exit_code))
}
