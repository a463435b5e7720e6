//! `spine auto` and its turn-end hook handler.

use std::fmt;

use anyhow::{Result, ensure};
use jiff::SignedDuration;
use serde::Serialize;
use spine_core::hook::{Trigger, Verdict};
use spine_system::error::CommandError;
use spine_system::{env, files, ui};
use spine_work::auto::{AutoRun, MAX_TURN_COUNT};
use spine_work::{EventKind, FORMAT_VERSION, Plan, TaskRow};

use super::identity::now;
use super::task::{IncrementArg, TaskView, explain_no_claimable_task};
use super::{Identity, WorkStore, claims, sanitize, verify};

const STATE_FILE_NAME: &str = "auto.json";

#[derive(clap::Args)]
pub(crate) struct AutoArgs {
    #[command(flatten)]
    increment_arg: IncrementArg,
    /// The maximum number of turns for which the agent is told to continue
    #[arg(long, default_value_t = 20, value_parser = 1..=i64::from(MAX_TURN_COUNT))]
    max_turns: i64,
    /// The maximum duration of auto mode, in minutes
    #[arg(long, default_value_t = 120, value_parser = 1..=7 * 24 * 60)]
    max_minutes: i64,
    /// Turn auto mode off
    #[arg(long, conflicts_with_all = ["increment", "status"])]
    stop: bool,
    /// Show whether auto mode is on
    #[arg(long, conflicts_with = "increment")]
    status: bool,
}

#[derive(Default, Serialize)]
pub(super) struct AutoReport {
    #[serde(rename = "active")]
    is_active: bool,
    increment: Option<String>,
    #[serde(rename = "turns")]
    turn_count: u32,
    max_turns: u32,
}

impl AutoArgs {
    pub(super) fn run(self, store: &WorkStore, identity: &Identity) -> Result<AutoReport> {
        if self.stop {
            stop_run(store)?;
        } else if !self.status {
            self.start_run(store, identity)?;
        }
        Ok(read_run(store)?.map_or_else(AutoReport::default, |run| AutoReport {
            is_active: true,
            increment: Some(run.increment),
            turn_count: run.turn_count,
            max_turns: run.max_turns,
        }))
    }

    fn start_run(&self, store: &WorkStore, identity: &Identity) -> Result<()> {
        let increment_name = self.increment_arg.resolve(store, identity)?;
        let (increment, board) =
            (store.load_increment(&increment_name)?, claims::read_cached_board(store)?);
        let plan = store.build_plan(&increment, &board);
        ensure!(!plan.rows.is_empty(), CommandError::new(explain_no_claimable_task(store, &plan)));
        let config = &store.project.config;
        if !store.project.is_set_up || !config.hooks.enabled || !config.work.enabled {
            ui::print_warning(
                "auto mode needs Spine's hooks, which are off here; see `spine status`",
            );
        }
        let has_turn_end_hook = |tool: &&spine_core::tools::AgentTool| {
            tool.hooks.as_ref().is_some_and(|hooks| hooks.has_trigger(Trigger::TurnEnd))
        };
        if let Some(tool) = env::detect_running_tool().filter(|tool| !has_turn_end_hook(tool)) {
            ui::print_warning(format_args!(
                "{} has no hook at the end of a turn, so it will stop as usual",
                tool.name
            ));
        }
        let deadline = now() + SignedDuration::from_mins(self.max_minutes);
        write_run(
            store,
            &AutoRun::new(
                increment_name,
                identity.create_event(EventKind::Session, now()),
                deadline,
                self.max_turns.try_into()?,
            ),
        )
    }
}

pub(super) fn read_run(store: &WorkStore) -> Result<Option<AutoRun>> {
    files::read_versioned(&store.get_state_path(STATE_FILE_NAME), FORMAT_VERSION)
}

fn write_run(store: &WorkStore, run: &AutoRun) -> Result<()> {
    files::write_versioned(&store.prepare_state_path(STATE_FILE_NAME)?, FORMAT_VERSION, run)
}

fn stop_run(store: &WorkStore) -> Result<()> {
    store.remove_state_file(STATE_FILE_NAME)
}

/// Denies the end of the turn so that the agent continues, or stops `run` and reports the reason.
pub(super) fn handle_turn_end(
    store: &WorkStore,
    identity: &Identity,
    mut run: AutoRun,
) -> Result<Verdict> {
    let end_run = |reason: &dyn fmt::Display| {
        stop_run(store)?;
        Ok(Verdict::notice(format!("Spine's auto mode has ended: {reason}.")))
    };
    if !store.list_open_increments()?.contains(&run.increment) {
        return end_run(&format_args!("{} is not open", run.increment));
    }
    let board = claims::load_board(store, identity, claims::MAX_CACHE_AGE)?;
    let increment = store.load_increment(&run.increment)?;
    let plan = store.build_plan(&increment, &board);
    let row = match run.advance_turn(
        &plan,
        find_current_task(identity, &plan),
        &verify::compute_current_fingerprint(store, &increment)?,
    ) {
        Ok(row) => row,
        Err(stop_reason) => return end_run(&stop_reason),
    };
    // Persist the turn count before the agent continues, so that a write error cannot cause an
    // infinite loop.
    write_run(store, &run)?;
    let (task_id, increment_name) = (&row.task.id, &run.increment);
    let task_description =
        sanitize::sanitize_text(store.project, &TaskView::new(&plan, row).to_string());
    Ok(Verdict::deny(format!(
        "Auto mode, turn {} of {}. Go on with {task_description}\
         Run `spine task claim {task_id} {increment_name}` unless you hold it, do the work, and run `spine task done \
         {task_id} {increment_name}`. If you cannot, run `spine task block {task_id} {increment_name} --reason \"…\"`.",
        run.turn_count, run.max_turns
    )))
}

/// Returns the task that `identity` has claimed, or else the next claimable task.
fn find_current_task<'p>(identity: &'p Identity, plan: &'p Plan) -> Option<&'p TaskRow<'p>> {
    let is_own_claim = |event: &spine_work::Event| {
        event.kind == EventKind::Claim
            && (identity.may_have_written(event) || event.holder().matches(identity.as_holder()))
    };
    plan.rows
        .iter()
        .find(|row| row.last_event.is_some_and(is_own_claim))
        .or_else(|| plan.filter_claimable(identity.as_holder()).next())
}

impl fmt::Display for AutoReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { increment: Some(increment), turn_count, max_turns, .. } = self else {
            return writeln!(f, "Auto mode is off.");
        };
        writeln!(
            f,
            "Auto mode is on for {increment}, with {turn_count} of {max_turns} turns used."
        )?;
        writeln!(
            f,
            "Start with `spine task claim --next {increment}`. `spine auto --stop` turns it off."
        )
    }
}

#[cfg(test)]
#[test]
fn format_v1_round_trips() {
    crate::work::fixtures::assert_round_trip::<AutoRun>(include_str!("fixtures/auto-1.json"));
}
