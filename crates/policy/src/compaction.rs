//! Decides whether automatic compaction may be deferred until the end of a phase.

use serde::{Deserialize, Serialize};

/// The maximum number of deferrals. A tool starts compaction while some context is still free, and
/// each deferral consumes part of it.
const MAX_DEFERRAL_COUNT: u32 = 3;
/// The maximum growth of the transcript while compaction is deferred: at most about 8,000 tokens.
const MAX_GROWTH_BYTES: u64 = 32_000;

/// Whether a session is at a phase boundary, and how often its compaction has been deferred.
#[derive(Default, Deserialize, Serialize)]
pub struct PhaseState {
    /// A phase has ended, and no file has changed since.
    pub at_boundary: bool,
    #[serde(rename = "holds")]
    deferral_count: u32,
    /// The transcript's size when compaction was last known not to be due.
    #[serde(rename = "size_with_room")]
    baseline_size: u64,
}

impl PhaseState {
    /// Records `transcript_size` as the baseline. Call this after a tool call, before its output is
    /// in the transcript.
    pub fn record_size(&mut self, transcript_size: u64) {
        if self.deferral_count == 0 {
            self.baseline_size = transcript_size;
        }
    }

    /// Returns `true` and counts a deferral if a due compaction should be deferred at
    /// `transcript_size`. Otherwise resets the state.
    pub fn try_defer(&mut self, transcript_size: u64) -> bool {
        let growth_bytes = transcript_size.saturating_sub(self.baseline_size);
        if self.at_boundary
            || self.deferral_count >= MAX_DEFERRAL_COUNT
            || growth_bytes > MAX_GROWTH_BYTES
        {
            *self = Self::default();
            return false;
        }
        self.deferral_count += 1;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the deferral decision for each of `steps`, a pair of transcript sizes before and
    /// after a tool call.
    fn simulate_deferrals(steps: &[(u64, u64)]) -> Vec<bool> {
        let mut phase = PhaseState::default();
        let run_step = |(size_before, size_after): &(u64, u64)| {
            phase.record_size(*size_before);
            phase.try_defer(*size_after)
        };
        steps.iter().map(run_step).collect()
    }

    #[test]
    fn compaction_is_deferred_at_most_three_times() {
        assert_eq!(simulate_deferrals(&[(0, 0); 5]), [true, true, true, false, true]);
    }

    #[test]
    fn compaction_is_not_deferred_past_growth_limit() {
        assert_eq!(simulate_deferrals(&[(500_000, 520_000), (520_000, 540_000)]), [true, false]);
        assert_eq!(simulate_deferrals(&[(500_000, 600_000)]), [false]);
    }
}
