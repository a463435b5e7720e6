//! The personal setup: one config repository that applies in every tool and every project.

use std::path::{Path, PathBuf};

use anyhow::Result;
use spine_setup::entry::{BasedPath, DesiredState, EntryContent, Note, Topic};
use spine_setup::lock::{EntryId, EntryKind, LockEntry};
use spine_setup::plan::Planner;
use spine_system::error::CommandError;
use spine_system::{Repo, env};

use super::{SetupRequest, plugins, settings, source};
use crate::project::Project;
use crate::project::config::Config;
use crate::project::personal::{PersonalState, read_personal_root};
use crate::trust;

/// Opens the config repository of this machine's personal setup.
pub(crate) fn open_repository() -> Result<Project> {
    let hint = "run `spine init --global` in your config repository";
    let root = read_personal_root()?.ok_or_else(|| {
        CommandError::new("there is no personal setup on this machine").hint(hint)
    })?;
    if !is_config_repository(&root) {
        let message = format!("your config repository is no longer at {}", root.display());
        let hint = format!("{hint}, or `spine remove --global --all` if it was deleted");
        return Err(CommandError::new(message).hint(hint).into());
    }
    Project::open(&root).inspect(Project::warn_about_settings)
}

/// Like [`open_repository`], but returns a placeholder if the repository is missing or unreadable,
/// so that removal still works.
pub(super) fn open_for_removal() -> Result<Project> {
    open_repository().or_else(|_| {
        Ok(create_placeholder_project(
            read_personal_root()?.map_or_else(env::get_state_directory, Ok)?,
        ))
    })
}

/// Revokes the trust for `root` if it no longer exists, so that another repository at that path
/// does not inherit it.
pub(super) fn revoke_trust_if_missing(root: PathBuf) -> Result<()> {
    if root.exists() { Ok(()) } else { trust::remove_record(&create_placeholder_project(root)) }
}

/// Creates a placeholder for a missing config repository, to look up the records keyed by its git
/// directory.
fn create_placeholder_project(root: PathBuf) -> Project {
    let git_dir = root.join(".git");
    let repo = Some(Repo { worktree_root: root.clone(), common_dir: git_dir.clone(), git_dir });
    Project { root, repo, config: Config::default(), is_set_up: false }
}

pub(super) fn is_config_repository(directory: &Path) -> bool {
    directory.join(".agents").is_dir() || directory.join("AGENTS.md").is_file()
}

/// Plans the personal setup except for its hook configuration, which is shared with projects.
pub(super) fn plan_personal_setup(
    planner: &mut Planner,
    request: &SetupRequest,
    has_registered_hooks: bool,
) -> Result<()> {
    let mut desired = DesiredState::default();
    if !request.removes_everything() {
        let SetupRequest { project, tools, .. } = request;
        if let Some(previous_root) =
            read_personal_root()?.filter(|previous_root| *previous_root != project.root)
        {
            let text =
                format!("This replaces your personal setup from {}.", previous_root.display());
            desired.notes.push(Note { tool: None, topic: Topic::Project, text });
        }
        let guarded_tools =
            tools.iter().filter(|_| has_registered_hooks).map(|tool| tool.id.to_owned()).collect();
        let state = PersonalState { root: project.root.clone(), guarded_tools };
        let text = state.to_json()?;
        desired.add_shared_entry(
            Topic::Project,
            BasedPath::absolute(&PersonalState::get_path()?),
            EntryContent::text(text),
        );
        desired.extend(settings::build_desired_state(tools, &planner.tree)?);
        desired.extend(plugins::build_desired_state(request)?);
        desired.extend(source::build_desired_state(request, &planner.tree, &planner.lock)?);
    }
    planner.notes.extend(desired.notes);
    let is_in_use =
        |entry: &LockEntry| request.tools.iter().any(|tool| entry.tools.contains(tool.id));
    let is_in_scope = |id: &EntryId, entry: &LockEntry| match entry.topic {
        Topic::Hooks | Topic::Approval | Topic::Program => false,
        _ => id.kind != EntryKind::Seed || !is_in_use(entry),
    };
    Ok(planner.reconcile(desired.entries, is_in_scope)?)
}
