//! Denies a completion claim after code edits, until a test, lint or type check passes.

use anyhow::Result;
use spine_core::hook::{Stage, Trigger, Verdict};
use spine_policy::modified_paths::{self, Modification};
use spine_policy::{checks, completion_detection};
use spine_shell::Command;

use crate::hook::{HookContext, Policy, enable_if};

/// The session file that stores the first code file edited since a check last passed.
const UNCHECKED_EDIT_FILE: &str = "unchecked";

pub(super) const POLICY: Policy = Policy {
    max_denial_count: 2,
    ..Policy::new(
        "completion-gate",
        |config| {
            let triggers = &[Trigger::AfterChange, Trigger::AfterShell, Trigger::TurnEnd];
            enable_if(config.policies.completion_gate.is_enabled(), triggers)
        },
        evaluate_event,
    )
};

fn evaluate_event(context: &HookContext) -> Result<Verdict> {
    if context.event.stage == Stage::TurnEnd {
        return evaluate_turn_end(context);
    }
    let commands = context.commands()?;
    let last_check_index = commands.iter().rposition(|command| is_passed_check(context, command));
    let modifications = match last_check_index {
        Some(index) => {
            record_passed_check(context)?;
            modified_paths::list_modifications_from(index + 1, commands, &super::read_small_file)
        }
        None => super::list_modifications(context)?,
    };
    let to_code_path = |modification: &Modification| {
        context.project.to_relative_path(&modification.path).filter(|path| checks::is_code(path))
    };
    if let Some(path) = modifications.iter().find_map(to_code_path)
        && context.open_session()?.read::<Option<String>>(UNCHECKED_EDIT_FILE)?.is_none()
    {
        context.open_session()?.write(UNCHECKED_EDIT_FILE, &path)?;
    }
    Ok(Verdict::allow())
}

/// Returns `true` if `command` is a check that passed. If the tool reports no exit codes, any check
/// that ran counts as passed.
fn is_passed_check(context: &HookContext, command: &Command) -> bool {
    let custom_checks = context.project.config.policies.completion_gate.items();
    let has_passed = match context.event.outcome.as_ref().and_then(|outcome| outcome.succeeded) {
        Some(succeeded) => succeeded && !command.is_failure_ignored,
        None => true,
    };
    has_passed
        && (checks::is_check(command)
            || custom_checks.iter().any(|prefix| checks::starts_with(command, prefix)))
}

pub(super) fn record_passed_check(context: &HookContext) -> Result<()> {
    context.open_session()?.remove(UNCHECKED_EDIT_FILE)
}

fn evaluate_turn_end(context: &HookContext) -> Result<Verdict> {
    let Some(path) = context.open_session()?.read::<Option<String>>(UNCHECKED_EDIT_FILE)? else {
        return Ok(Verdict::allow());
    };
    if !context.capabilities.reports_last_message {
        // Without the last message, any turn end may be a completion claim, so remind once per
        // batch of edits.
        context.open_session()?.remove(UNCHECKED_EDIT_FILE)?;
    } else if !context
        .event
        .last_message
        .as_deref()
        .is_some_and(completion_detection::reports_completion)
    {
        return Ok(Verdict::allow());
    }
    Ok(Verdict::deny(format!(
        "No test, lint or type check has passed since {path} was edited. Run one as a separate \
         command, with no `|`, `||` or `;` that masks its exit code, or tell the user that the work is \
         unchecked and not done."
    )))
}
