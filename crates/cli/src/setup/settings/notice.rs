//! Notifies the user at session start if their tool's settings differ from the repository's.

use anyhow::Result;
use spine_core::hook::{Stage, Trigger, Verdict};
use spine_core::text;
use spine_system::{env, error};

use super::comparison::SettingsComparison;
use crate::hook::{HookContext, Policy, Session};
use crate::setup::personal;

pub(crate) const POLICY: Policy = Policy::new(
    "settings",
    |config| {
        if config.has_personal_setup { &[Trigger::SessionStart, Trigger::BeforeShell] } else { &[] }
    },
    report_differences,
)
.with_merged_settings();

/// Returns `true` if this event starts a session. In a tool with no session-start event, that is
/// the first shell call.
fn is_session_start(context: &HookContext) -> bool {
    const NOTIFIED_KEY: &str = "settings";
    let mut events = context.tool.hooks.iter().flat_map(|hooks| hooks.events);
    if events.any(|event| event.stage() == Stage::SessionStart) {
        return context.event.stage == Stage::SessionStart;
    }
    let mark_first_call = |session: Session| {
        Ok(!session.read::<bool>(NOTIFIED_KEY)? && session.write(NOTIFIED_KEY, &true).is_ok())
    };
    env::get(env::PROBE_VARIABLE).is_none()
        && context.open_session().and_then(mark_first_call).unwrap_or(false)
}

fn report_differences(context: &HookContext) -> Result<Verdict> {
    if !is_session_start(context) {
        return Ok(Verdict::allow());
    }
    let files = personal::open_repository()
        .and_then(|project| Ok(SettingsComparison::new(&project.root, &[context.tool])?.files));
    let message = match files.as_deref() {
        Ok([]) => return Ok(Verdict::allow()),
        Ok(files) => {
            let names: Vec<_> = files.iter().map(|file| file.path.display().to_string()).collect();
            let key_count =
                text::format_count(files.iter().map(|file| file.differences.len()).sum(), "key");
            format!(
                "{} differs from your config repository in {key_count}; see `spine settings diff`.",
                names.join(" with ")
            )
        }
        Err(error) => error::format_error(error),
    };
    Ok(Verdict::notice(format!("Spine: {message}")))
}
