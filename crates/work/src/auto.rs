//! Auto mode: decides whether an agent must continue at the end of its turn.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Event, Plan, TaskRow, TaskStatus};

/// The upper limit of `--max-turns`.
pub const MAX_TURN_COUNT: u32 = 1000;
const MAX_IDLE_TURN_COUNT: u32 = 3;

/// The limits and counters of one auto mode run.
#[derive(Debug, Deserialize, Serialize)]
pub struct AutoRun {
    pub increment: String,
    /// The event that records who started the run, and when.
    #[serde(rename = "start")]
    pub start_event: Event,
    pub deadline: Timestamp,
    #[serde(rename = "most_turns")]
    pub max_turns: u32,
    #[serde(rename = "turns")]
    pub turn_count: u32,
    #[serde(rename = "idle_turns")]
    idle_turn_count: u32,
    /// A fingerprint of the task counts and the files at the end of the last turn.
    #[serde(rename = "progress")]
    progress_fingerprint: String,
}

/// The reason why an auto mode run stopped.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
pub enum StopReason {
    #[error("every task is finished; run `spine verify`, then `spine complete`")]
    Finished,
    #[error("the remaining tasks are blocked, claimed by other agents or dependent on those tasks")]
    Blocked,
    #[error("nothing has changed in {MAX_IDLE_TURN_COUNT} turns")]
    Idle,
    #[error("it reached its limit of {0} turns")]
    TurnLimit(u32),
    #[error("it reached its time limit")]
    Timeout,
}

impl AutoRun {
    pub fn new(increment: String, start_event: Event, deadline: Timestamp, max_turns: u32) -> Self {
        Self {
            increment,
            start_event,
            deadline,
            max_turns,
            turn_count: 0,
            idle_turn_count: 0,
            progress_fingerprint: String::new(),
        }
    }

    /// Counts one turn. Returns `current_task`, or the reason to stop. `files_fingerprint` is a
    /// fingerprint of the work tree.
    pub fn advance_turn<'r>(
        &mut self,
        plan: &Plan,
        current_task: Option<&'r TaskRow<'r>>,
        files_fingerprint: &str,
    ) -> Result<&'r TaskRow<'r>, StopReason> {
        let counts = TaskStatus::ALL.map(|status| plan.count_tasks(status));
        let progress_fingerprint = format!("{counts:?} {files_fingerprint}");
        self.idle_turn_count = if progress_fingerprint == self.progress_fingerprint {
            self.idle_turn_count + 1
        } else {
            0
        };
        self.progress_fingerprint = progress_fingerprint;
        self.turn_count += 1;
        match current_task {
            _ if plan.rows.iter().all(|row| row.status.is_finished()) => Err(StopReason::Finished),
            None => Err(StopReason::Blocked),
            _ if self.idle_turn_count >= MAX_IDLE_TURN_COUNT => Err(StopReason::Idle),
            _ if self.turn_count > self.max_turns => Err(StopReason::TurnLimit(self.max_turns)),
            _ if plan.now > self.deadline => Err(StopReason::Timeout),
            Some(row) => Ok(row),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{
        LEASE_DURATION, at_minute, create_entry, create_holder, create_increment, format_line,
    };
    use crate::{Board, EventKind};

    /// Returns the stop reason and the completed turn count of a run limited to five turns and one
    /// hour.
    fn run_until_stopped(
        last_event_kind: &str,
        now_minute: i64,
        fingerprints: &[&str],
    ) -> (StopReason, usize) {
        let increment =
            create_increment("### T-01 a", [format_line("T-01", last_event_kind, "a", 0)]);
        let board = Board::default();
        let plan = Plan::new(&increment, &board, LEASE_DURATION, at_minute(now_minute));
        let start_event = create_entry("*", EventKind::Session, "a", 0).event;
        let mut run = AutoRun::new(increment.name.clone(), start_event, at_minute(60), 5);
        let run_turn = |fingerprint: &&str| {
            run.advance_turn(&plan, plan.filter_claimable(create_holder("a")).next(), fingerprint)
                .err()
        };
        fingerprints
            .iter()
            .map(run_turn)
            .zip(0..)
            .find_map(|(stop_reason, turn_count)| Some((stop_reason?, turn_count)))
            .unwrap()
    }

    #[test]
    fn run_stops_for_each_stop_reason() {
        assert_eq!(run_until_stopped("done", 1, &["a"]), (StopReason::Finished, 0));
        assert_eq!(run_until_stopped("block", 1, &["a"]), (StopReason::Blocked, 0));
        assert_eq!(run_until_stopped("note", 1, &["a", "b", "b", "b", "b"]), (StopReason::Idle, 4));
        assert_eq!(
            run_until_stopped("note", 1, &["a", "b", "c", "d", "e", "f"]),
            (StopReason::TurnLimit(5), 5)
        );
        assert_eq!(run_until_stopped("note", 61, &["a"]), (StopReason::Timeout, 0));
    }
}
