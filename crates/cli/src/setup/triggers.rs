//! The hook events to register for the active policies.

use spine_core::hook::Trigger;

use super::settings;
use crate::hook::{PersonalSetupMode, Policy};
use crate::project::config::Config;
use crate::registry;

/// Lists every policy in evaluation order: those of the registry, then setup's own.
pub(crate) fn list_policies() -> impl Iterator<Item = &'static Policy> {
    registry::POLICIES.iter().copied().flatten().chain([&settings::POLICY])
}

/// Lists the triggers to register for the policies that are active under `config`.
pub(crate) fn list_triggers(config: &Config) -> Vec<Trigger> {
    collect_triggers(list_policies(), config)
}

/// Like [`list_triggers`], for a personal setup.
pub(crate) fn list_personal_triggers(config: &Config) -> Vec<Trigger> {
    collect_triggers(
        list_policies().filter(|policy| policy.personal_mode != PersonalSetupMode::Ignored),
        config,
    )
}

fn collect_triggers(
    policies: impl Iterator<Item = &'static Policy>,
    config: &Config,
) -> Vec<Trigger> {
    let mut triggers: Vec<_> =
        policies.flat_map(|policy| (policy.triggers)(config)).copied().collect();
    triggers.sort();
    triggers.dedup();
    triggers
}
