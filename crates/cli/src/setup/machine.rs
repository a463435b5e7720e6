//! Plans the changes to user-level directories, which the report lists under "On this machine".
//!
//! Each repository records its requirements in the machine's lock. The plan is their union, so a
//! hook that several repositories require is removed with the last of them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use spine_core::hook::Trigger;
use spine_core::tools::hook_config::{HookConfig, Scope};
use spine_core::tools::{self, AgentTool, ProjectHookScope};
use spine_setup::entry::{BasedPath, DesiredState, EntryContent, Note, Topic};
use spine_setup::hooks;
use spine_setup::lock::MachineRequirement;
use spine_setup::plan::{self, Planner};
use spine_setup::tree::{Disk, Node, Tree};
use spine_splice::{Document, Format, KeyPath};
use spine_system::error::CommandError;
use spine_system::{env, files};

use super::plan::{PlanSection, SetupMode, create_planner, read_lock};
use super::writer::InstallRoot;
use super::{SetupRequest, desired_state, personal, program};
use crate::project::config;
use crate::project::personal::to_personal_config;
use crate::trust::tool_trust::{format_untrusted_hint, list_checkout_roots};

/// The key of the personal setup's requirement. All other keys are project paths.
const PERSONAL_KEY: &str = "personal";

pub(crate) fn is_installed(tool: &AgentTool) -> bool {
    env::get_tool_home(tool).is_ok_and(|home| home.is_dir())
        || env::find_tool_executable(tool).is_some()
}

pub(super) fn read_personal_requirement() -> Result<MachineRequirement> {
    Ok(read_lock(&InstallRoot::for_machine()?)?
        .machine_requirements
        .remove(PERSONAL_KEY)
        .unwrap_or_default())
}

/// Plans the machine-level section, after running `prepare` on its planner. `project_tree` has the
/// project's planned changes applied.
pub(super) fn plan_machine_changes(
    request: &SetupRequest,
    project_tree: &Tree,
    prepare: impl FnOnce(&mut Planner) -> Result<()>,
) -> Result<PlanSection> {
    let install_root = InstallRoot::for_machine()?;
    let mut planner = create_planner(
        Tree::new(project_tree, project_tree.bases.clone()),
        &install_root,
        request,
    )?;
    prepare(&mut planner)
        .and_then(|()| populate_planner(&mut planner, request))
        .map_err(|error| expand_error_path(error, &install_root, request.scope))?;
    planner.store_lock(&install_root.lock_file)?;
    PlanSection::from_planner(planner, install_root)
}

fn populate_planner(planner: &mut Planner, request: &SetupRequest) -> Result<()> {
    let program_install = program::select_install_method(planner);
    let requirement = update_requirements(planner, request, program_install)?;
    if request.scope == Scope::User {
        personal::plan_personal_setup(planner, request, !requirement.triggers.is_empty())?;
    }
    program::plan_install(planner, program_install, requirement.needs_program)?;
    plan_user_hooks(planner)?;
    let installed_tools = request.tools.iter().filter(|tool| is_installed(tool));
    for tool in installed_tools.filter(|_| request.scope == Scope::Project && request.has_hooks()) {
        let build_note = |text| Note { tool: Some(tool.id), topic: Topic::Approval, text };
        planner.notes.extend(format_untrusted_hint(tool, &request.project).map(build_note));
    }
    Ok(())
}

/// Hooks are planned before their approvals, which depend on each hook's position in its file.
fn plan_user_hooks(planner: &mut Planner) -> Result<()> {
    let tool_triggers: Vec<_> = tools::ALL
        .iter()
        .map(|tool| (*tool, collect_triggers(&planner.lock.machine_requirements, tool)))
        .collect();
    let hook_configs = tool_triggers.iter().map(|(tool, triggers)| HookConfig {
        tool,
        scope: Scope::User,
        triggers,
        install_command: None,
        warn_when_missing: false,
    });
    let mut entries = Vec::new();
    for hook_config in hook_configs.clone() {
        entries.extend(hooks::build_desired_state(&hook_config, &planner.tree)?.entries);
    }
    planner.reconcile(entries, |_, entry| entry.topic == Topic::Hooks)?;

    let mut desired = DesiredState::default();
    for hook_config @ HookConfig { tool, .. } in hook_configs {
        let Some(approval) = &tool.settings.approval else { continue };
        let required_approvals = planner
            .lock
            .machine_requirements
            .values()
            .filter_map(|requirement| requirement.approvals.get(tool.id));
        let user_approvals = compute_approvals(
            &planner.tree,
            &hook_config,
            &files::resolve_symlinks(&env::get_tool_home(tool)?),
        )?;
        for (path, value) in required_approvals.flatten().cloned().chain(user_approvals) {
            desired.add_entry(
                tool,
                Topic::Approval,
                BasedPath::tool(tool, approval.file),
                EntryContent::Choice { path, value },
            );
        }
    }
    Ok(planner.reconcile(desired.entries, |_, entry| entry.topic == Topic::Approval)?)
}

/// Updates the requirements in the machine's lock, and returns the one for `request`.
fn update_requirements(
    planner: &mut Planner,
    request: &SetupRequest,
    program_install: Option<program::InstallMethod>,
) -> Result<MachineRequirement> {
    let (name, mut requirement) = match request.scope {
        Scope::Project => (
            request.project.root.display().to_string(),
            build_project_requirement(&planner.tree, request)?,
        ),
        Scope::User => (PERSONAL_KEY.to_owned(), build_personal_requirement(request)),
    };
    let requirements = &mut planner.lock.machine_requirements;
    let previous = requirements.remove(&name).unwrap_or_default();
    if request.skips_hooks {
        requirement.skips_hooks = request.scope == Scope::User && previous.triggers.is_empty();
        requirement.triggers = previous.triggers;
    }
    // A missing directory may only be unmounted, so only `remove` deletes its requirement.
    if matches!(request.mode, SetupMode::Remove | SetupMode::RemoveAll) {
        requirements.retain(|name, _| {
            name == PERSONAL_KEY || Path::new(name).join(config::CONFIG_PATH).exists()
        });
    }
    requirement.needs_program =
        program_install.is_some() && request.has_hooks() && !requirement.triggers.is_empty();
    if !requirement.tools.is_empty()
        || !requirement.approvals.is_empty()
        || requirement.needs_program
    {
        requirements.insert(name, requirement.clone());
    }
    Ok(requirement)
}

fn build_personal_requirement(request: &SetupRequest) -> MachineRequirement {
    let tools = request.tools.iter().map(|tool| tool.id.to_owned()).collect();
    let config = to_personal_config(request.project.config.clone(), &request.project.root);
    let triggers = if config.hooks.enabled {
        super::triggers::list_personal_triggers(&config)
    } else {
        Vec::new()
    };
    MachineRequirement {
        tools,
        triggers,
        no_symlink: config.no_symlink,
        ..MachineRequirement::default()
    }
}

fn build_project_requirement(tree: &Tree, request: &SetupRequest) -> Result<MachineRequirement> {
    let project = &request.project;
    let mut requirement = MachineRequirement {
        triggers: desired_state::list_triggers(&project.config),
        ..MachineRequirement::default()
    };
    for tool in
        request.tools.iter().filter(|tool| project.config.hooks.enabled && is_installed(tool))
    {
        let Some(hooks) = &tool.hooks else { continue };
        if hooks.project_scope != ProjectHookScope::Repository {
            requirement.tools.insert(tool.id.to_owned());
        }
        let hook_config =
            desired_state::build_hook_config(tool, &project.config, &requirement.triggers);
        for root in list_checkout_roots(project).iter().filter(|_| tool.settings.approval.is_some())
        {
            let hook_approvals = compute_approvals(tree, &hook_config, root)?;
            requirement.approvals.entry(tool.id.to_owned()).or_default().extend(hook_approvals);
        }
    }
    Ok(requirement)
}

fn collect_triggers(
    requirements: &BTreeMap<String, MachineRequirement>,
    tool: &AgentTool,
) -> Vec<Trigger> {
    let tool_requirements =
        requirements.values().filter(|requirement| requirement.tools.contains(tool.id));
    tool_requirements.flat_map(|requirement| requirement.triggers.iter().copied()).collect()
}

/// Returns the approval entries for `hook_config`, whose file is relative to `base_directory`.
fn compute_approvals(
    tree: &Tree,
    hook_config: &HookConfig,
    base_directory: &Path,
) -> Result<Vec<(KeyPath, Value)>> {
    let file = hook_config.tool.hooks.as_ref().and_then(|hooks| hooks.get_file(hook_config.scope));
    let Some(source) =
        file.filter(|_| !hook_config.triggers.is_empty()).map(|file| base_directory.join(file))
    else {
        return Ok(Vec::new());
    };
    let Node::File { bytes, .. } = Disk::read_node(tree, &files::resolve_symlinks(&source))? else {
        return Ok(Vec::new());
    };
    let document = Document::parse(Format::Json, &String::from_utf8_lossy(&bytes));
    Ok(document
        .map(|file| hooks::build_approval_records(hook_config, &source.to_string_lossy(), &file))
        .unwrap_or_default())
}

/// Rewrites `error` with an absolute path, since the planner's paths are relative to the home
/// directory.
fn expand_error_path(
    error: anyhow::Error,
    install_root: &InstallRoot,
    scope: Scope,
) -> anyhow::Error {
    let message = match error.downcast_ref() {
        Some(plan::Error::Malformed { path, cause }) => {
            format!("{}:{cause}", install_root.base.join(path).display())
        }
        Some(plan::Error::InvalidUtf8(path)) => {
            format!("{} is not UTF-8 text", install_root.base.join(path).display())
        }
        _ => return error,
    };
    let alternative = if scope == Scope::Project { ", or pass --no-machine" } else { "" };
    CommandError::new(message)
        .hint(format!("nothing was changed; fix the file{alternative}"))
        .into()
}
