//! The setup that `spine doctor` checks: a repository's or the personal one.

use std::path::Path;

use anyhow::Result;
use spine_core::tools::AgentTool;
use spine_core::tools::hook_config::Scope;
use spine_setup::entry::Topic;
use spine_system::error::CommandError;
use spine_system::{env, ui};

use super::content_check::ContentSamples;
use super::probe_commands::ProbeCommands;
use crate::project::personal::read_personal_root;
use crate::project::{CommandContext, Project};
use crate::setup::{self, Plan, SetupRequest, WriteLock, personal};

pub(super) struct DoctorTarget {
    /// In user scope, the config repository.
    pub(super) project: Project,
    pub(super) scope: Scope,
    pub(super) tools: Vec<&'static AgentTool>,
    pub(super) probe_commands: ProbeCommands,
    pub(super) samples: ContentSamples,
}

impl DoctorTarget {
    pub(super) fn open(context: &CommandContext, scope: Scope) -> Result<Self> {
        let project = match scope {
            Scope::Project => require_initialized_project(context)?,
            Scope::User => personal::open_repository()?,
        };
        let samples = ContentSamples::from_root(&project.root)?;
        let (tools, probe_commands) =
            (SetupRequest::new(&project, scope)?.tools, ProbeCommands::new(&project)?);
        Ok(Self { project, scope, tools, probe_commands, samples })
    }

    /// Returns the flag that selects this scope in a suggested command.
    pub(super) fn get_scope_flag(&self) -> &'static str {
        setup::scope::format_flag(self.scope)
    }

    /// Formats `path` relative to the project root or to `~`, where possible.
    pub(super) fn format_path(&self, path: &Path) -> String {
        let root_relative_path = path.strip_prefix(&self.project.root).ok().map(Path::to_owned);
        let make_home_relative =
            || Some(Path::new("~").join(path.strip_prefix(env::get_home_directory().ok()?).ok()?));
        root_relative_path
            .or_else(make_home_relative)
            .as_deref()
            .unwrap_or(path)
            .display()
            .to_string()
    }

    /// Applies the missing machine-level configuration. Prints the plan to stderr, since it is not
    /// the command's result.
    pub(super) fn apply_repairs(&self, skip_confirmation: bool) -> Result<()> {
        let write_lock = WriteLock::acquire(&self.project, true)?;
        let plan = Plan::for_machine(&self.build_request()?)?;
        if plan.is_empty() {
            ui::print_status("No machine-level configuration is missing.");
            return Ok(());
        }
        ui::print_status(setup::PlanReport::new(&plan, false));
        ui::confirm("Apply?", skip_confirmation)?;
        plan.apply(&write_lock)
    }

    /// Returns `true` if [`Self::apply_repairs`] would change an entry of `topic` for `tool`.
    pub(super) fn can_repair(&self, tool: &AgentTool, topic: Topic) -> Result<bool> {
        let plan = Plan::for_machine(&self.build_request()?)?;
        Ok(plan
            .list_drifted_items(tool)
            .iter()
            .any(|drift| drift.topic == topic && drift.action.is_change()))
    }

    /// Returns the path of a file of `tool` and `topic` that differs from the desired state.
    pub(super) fn find_drifted_path(
        &self,
        tool: &AgentTool,
        topic: Topic,
    ) -> Result<Option<String>> {
        let plan = Plan::new(&self.build_request()?)?;
        let items = plan.sections().flat_map(|section| &section.items);
        let mut tool_items =
            items.filter(|item| item.topic == topic && item.tools.contains(tool.id));
        let drifted_item =
            tool_items.find(|item| item.edited || item.action != spine_setup::plan::Action::Keep);
        Ok(drifted_item.map(|item| item.id.path.clone()))
    }

    fn build_request(&self) -> Result<SetupRequest> {
        SetupRequest::new(&self.project, self.scope)
    }
}

fn require_initialized_project(context: &CommandContext) -> Result<Project> {
    let project = context.open_project_with_fallback()?;
    if project.is_set_up || read_personal_root()?.is_none() {
        return project.require_set_up();
    }
    personal::open_repository()?;
    let hint = "run `spine init`, or examine your personal setup with `spine doctor --global`";
    Err(CommandError::new(format!("{} is not set up", project.root.display())).hint(hint).into())
}
