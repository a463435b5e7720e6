//! Defers automatic compaction until a work phase ends, while the context has capacity left.

use anyhow::Result;
use spine_core::hook::{Stage, Trigger, Verdict};
use spine_policy::checks::{self, PHASE_END_COMMANDS};
use spine_policy::compaction::PhaseState;

use crate::hook::{HookContext, Policy, enable_if};

const PHASE_FILE: &str = "phase";

pub(super) const POLICY: Policy = Policy::new(
    "compact-gate",
    |config| {
        let triggers = &[Trigger::AfterShell, Trigger::AfterChange, Trigger::BeforeCompact];
        enable_if(config.policies.compact_gate.is_enabled(), triggers)
    },
    evaluate_event,
);

fn evaluate_event(context: &HookContext) -> Result<Verdict> {
    let session = context.open_session()?;
    let mut phase: PhaseState = session.read(PHASE_FILE)?;
    let mut verdict = Verdict::allow();
    if context.event.stage != Stage::PreCompact {
        phase.at_boundary =
            is_phase_end(context)? || phase.at_boundary && context.event.changes().is_empty();
        phase.record_size(get_transcript_size(context));
    } else if context.event.is_manual {
        phase = PhaseState::default();
    } else if phase.try_defer(get_transcript_size(context)) {
        verdict = Verdict::deny("Spine defers compaction until this phase of the work ends.");
    }
    session.write(PHASE_FILE, &phase)?;
    Ok(verdict)
}

fn is_phase_end(context: &HookContext) -> Result<bool> {
    let custom_commands =
        context.project.config.policies.compact_gate.items().iter().map(String::as_str);
    let phase_end_commands: Vec<_> =
        PHASE_END_COMMANDS.iter().copied().chain(custom_commands).collect();
    let has_failed =
        context.event.outcome.as_ref().is_some_and(|outcome| outcome.succeeded == Some(false));
    let is_phase_end_command =
        |command| phase_end_commands.iter().any(|prefix| checks::starts_with(command, prefix));
    Ok(!has_failed && context.commands()?.iter().any(is_phase_end_command))
}

fn get_transcript_size(context: &HookContext) -> u64 {
    context
        .event
        .transcript_path
        .as_ref()
        .and_then(|path| path.metadata().ok())
        .map_or(0, |metadata| metadata.len())
}
