//! Recognizes Spine's own turn-end denial when a tool submits it as the next prompt, which would
//! otherwise start a new turn.

use spine_core::hook::{Stage, Verdict};

use crate::hook::HookContext;

const REASON_KEY: &str = "continuation";

/// Calls `evaluate`, unless the event is a prompt that repeats the latest turn-end denial.
pub(super) fn skip_continuation_prompt(
    context: HookContext,
    evaluate: impl FnOnce(HookContext) -> Verdict,
) -> Verdict {
    let stage = context.event.stage;
    let session = matches!(stage, Stage::Prompt | Stage::TurnEnd).then(|| context.open_session());
    let Some(Ok(session)) = session else { return evaluate(context) };
    // After an I/O error, the prompt counts as the user's.
    if let (Some(prompt), Ok(Some(reason))) =
        (&context.event.prompt, session.read::<Option<String>>(REASON_KEY))
    {
        let _ = session.remove(REASON_KEY);
        if prompt.trim_end().ends_with(reason.trim()) {
            return Verdict::allow();
        }
    }
    let verdict = evaluate(context);
    if let (Stage::TurnEnd, Some(reason)) = (stage, verdict.denial_reason()) {
        let _ = session.write(REASON_KEY, &reason);
    }
    verdict
}
