//! Selects the setup that a command operates on: the project's, or with `--global` the personal
//! one.

use anyhow::Result;
use spine_core::tools::hook_config::Scope;

use super::personal;
use crate::project::{CommandContext, Project};

pub(crate) fn from_global_flag(is_global: bool) -> Scope {
    if is_global { Scope::User } else { Scope::Project }
}

/// Returns the flag that selects `scope` in a suggested command, with a leading space.
pub(crate) fn format_flag(scope: Scope) -> &'static str {
    match scope {
        Scope::Project => "",
        Scope::User => " --global",
    }
}

/// Opens the project, or in user scope the config repository.
pub(super) fn open_project(context: &CommandContext, scope: Scope) -> Result<Project> {
    match scope {
        Scope::Project => context.open_project(),
        Scope::User => personal::open_repository(),
    }
}

/// Like [`open_project`], but fails unless `spine init` has run.
pub(super) fn open_initialized_project(context: &CommandContext, scope: Scope) -> Result<Project> {
    let project = open_project(context, scope)?;
    if scope == Scope::Project { project.require_set_up() } else { Ok(project) }
}
