//! Denies a "review complete" claim until the review's steps have run.

use std::collections::BTreeSet;

use anyhow::Result;
use spine_core::hook::{Stage, Trigger, Verdict};
use spine_policy::{checks, completion_detection};

use crate::hook::{HookContext, Policy, enable_if};

/// The prefix of the session files that record the steps run since the last completed review.
const STEP_FILE_PREFIX: &str = "review-steps";

pub(super) const POLICY: Policy = Policy::new(
    "review-gate",
    |config| {
        enable_if(
            config.policies.review_gate.is_enabled(),
            &[Trigger::AfterShell, Trigger::TurnEnd],
        )
    },
    evaluate_event,
);

fn evaluate_event(context: &HookContext) -> Result<Verdict> {
    let steps = context
        .project
        .config
        .policies
        .review_gate
        .items_or(spine_policy::Settings::DEFAULT_REVIEW_STEPS);
    if context.event.stage == Stage::TurnEnd {
        return evaluate_turn_end(context, &steps);
    }
    // A failed step still counts as run: its failure is a review finding.
    let commands = context.commands()?;
    let has_run = |step: &&str| commands.iter().any(|command| checks::starts_with(command, step));
    for step in steps.into_iter().filter(has_run) {
        // Each step has its own file, because tools run calls concurrently.
        context.open_session()?.write(&build_step_file_name(step), &true)?;
    }
    Ok(Verdict::allow())
}

fn build_step_file_name(step: &str) -> String {
    format!("{STEP_FILE_PREFIX}-{}", spine_core::hash::hash_to_file_name(step))
}

fn evaluate_turn_end(context: &HookContext, steps: &[&str]) -> Result<Verdict> {
    if !context
        .event
        .last_message
        .as_deref()
        .is_some_and(completion_detection::reports_review_completion)
    {
        return Ok(Verdict::allow());
    }
    let session = context.open_session()?;
    let mut missing_steps = BTreeSet::new();
    for step in steps {
        if !session.read::<bool>(&build_step_file_name(step))? {
            missing_steps.insert(format!("`{step}`"));
        }
    }
    if missing_steps.is_empty() {
        steps.iter().try_for_each(|step| session.remove(&build_step_file_name(step)))?;
        return Ok(Verdict::allow());
    }
    Ok(Verdict::deny(format!(
        "The review is not complete: {} did not run. Run what is missing, or tell the user what \
         was not reviewed.",
        Vec::from_iter(missing_steps).join(", ")
    )))
}
