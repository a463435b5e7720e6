//! `spine settings`.

use std::process::ExitCode;

use anyhow::Result;
use spine_core::tools::AgentTool;
use spine_core::tools::hook_config::Scope;
use spine_setup::plan::Planner;

use super::comparison::SettingsComparison;
use crate::project::CommandContext;
use crate::setup::flags::PlanFlags;
use crate::setup::{Plan, SetupMode, SetupRequest, personal, selection};

#[derive(clap::Subcommand)]
pub(crate) enum SettingsCommand {
    /// Show where the tools' settings differ from those in your config repository
    Diff(ToolSelectionArgs),
    /// Back up each file, then write the repository's values to it and keep its other keys
    Apply {
        #[command(flatten)]
        selection: ToolSelectionArgs,
        /// Show the plan and write nothing
        #[arg(long)]
        dry_run: bool,
        /// Apply the plan without confirmation
        #[arg(long, short)]
        yes: bool,
    },
}

#[derive(clap::Args)]
pub(crate) struct ToolSelectionArgs {
    /// Include only these tools
    #[arg(long, value_name = "TOOL,…", value_delimiter = ',')]
    tools: Vec<String>,
    /// Has no effect: this command always operates on your personal setup
    #[arg(long, hide = true)]
    global: bool,
}

impl ToolSelectionArgs {
    fn filter_tools(&self, request: &SetupRequest) -> Result<Vec<&'static AgentTool>> {
        let requested_tools = selection::parse_tools(&self.tools)?;
        Ok(request
            .tools
            .iter()
            .copied()
            .filter(|tool| requested_tools.is_empty() || requested_tools.contains(tool))
            .collect())
    }
}

impl SettingsCommand {
    pub(crate) fn run(self, context: &CommandContext) -> Result<ExitCode> {
        match self {
            Self::Diff(selection) => {
                let request = SetupRequest::new(&personal::open_repository()?, Scope::User)?;
                context.print_report(&SettingsComparison::new(
                    &request.project.root,
                    &selection.filter_tools(&request)?,
                )?)?;
            }
            Self::Apply { selection, dry_run, yes } => {
                let flags =
                    PlanFlags { global: true, dry_run, yes, diff: true, ..PlanFlags::default() };
                let (request, write_lock) =
                    flags.begin_request(SetupMode::Sync, personal::open_repository, false)?;
                let tools = selection.filter_tools(&request)?;
                let update_settings =
                    |planner: &mut Planner| super::plan_settings_update(planner, &tools);
                let plan = Plan::with_preparations(&request, |_| Ok(()), update_settings)?;
                flags.show_and_apply(context, &plan, write_lock.as_ref())?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
