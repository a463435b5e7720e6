//! Reads the lock files of the `skills` CLI, which installs into the same directories. Spine never
//! writes them.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use spine_core::secrets;
use spine_core::tools::hook_config::Scope;
use spine_setup::fetched;
use spine_system::error::CommandError;
use spine_system::{env, files, ui};

use crate::project::Project;

#[derive(Default, Deserialize)]
#[serde(default)]
struct SkillsCliLock {
    skills: BTreeMap<String, InstalledSkill>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::setup) struct InstalledSkill {
    /// The name as the `skills` CLI spells it.
    #[serde(skip)]
    name: String,
    pub(in crate::setup) source: String,
}

impl InstalledSkill {
    pub(super) fn build_ownership_error(&self, subcommand: &str, scope: Scope) -> anyhow::Error {
        let (name, flag) = (&self.name, if scope == Scope::User { " -g" } else { "" });
        let quoted_name = shlex::try_quote(name).unwrap_or_default();
        let error =
            CommandError::new(format!("the skill `{name}` was installed by the `skills` CLI"));
        error.hint(format!("{subcommand} it with `skills {subcommand}{flag} {quoted_name}`")).into()
    }
}

/// Returns the skills that the `skills` CLI installed in `scope`, keyed by Spine's normalized name.
pub(in crate::setup) fn read_installed_skills(
    project: &Project,
    scope: Scope,
) -> Result<BTreeMap<String, InstalledSkill>> {
    let file = match env::get_path("XDG_STATE_HOME") {
        _ if scope == Scope::Project => project.root.join("skills-lock.json"),
        Some(state_directory) => state_directory.join("skills/.skill-lock.json"),
        None => env::get_home_directory()?.join(".agents/.skill-lock.json"),
    };
    // The `skills` CLI also continues if it cannot read its lock.
    let lock = files::read_json::<SkillsCliLock>(&file)
        .inspect_err(|error| ui::print_warning(format!("{error:#}")));
    let skills = lock.unwrap_or_default().unwrap_or_default().skills.into_iter();
    let to_map_entry = |(name, skill): (String, InstalledSkill)| {
        let source = secrets::redact_secrets(&skill.source).into_owned();
        (fetched::normalize_name(&name), InstalledSkill { name, source })
    };
    Ok(skills.map(to_map_entry).collect())
}
