//! `spine trust`.

use std::fmt;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use spine_system::ui::{self, Table};

use crate::project::{CommandContext, Project};
use crate::registry::COMMAND_SOURCES;
use crate::trust::{self, ConfiguredCommand, TrustFlag, TrustRecord, TrustStore};

#[derive(clap::Args)]
pub(crate) struct TrustArgs {
    /// Approve without prompting
    #[arg(long, short)]
    yes: bool,
    /// Change nothing, and exit with 1 if a command is not approved
    #[arg(long, conflicts_with_all = ["yes", "revoke"])]
    check: bool,
    /// Revoke all trust in this repository
    #[arg(long)]
    revoke: bool,
}

#[derive(Serialize)]
struct TrustReport {
    trusted: bool,
    commands: Vec<CommandRow>,
}

#[derive(Serialize)]
struct CommandRow {
    #[serde(flatten)]
    configured_command: ConfiguredCommand,
    approved: bool,
}

impl TrustArgs {
    pub(crate) fn run(self, context: &CommandContext) -> Result<ExitCode> {
        let project = context.open_project()?;
        if self.revoke {
            // Keep an empty record, or the next hook call would treat the repository as new.
            TrustRecord::update(&project, |record| *record = TrustRecord::default())?;
        }
        let commands = list_configured_commands(&project)?;
        if !self.check && !self.revoke {
            let initial_report = TrustReport::new(&project, &commands)?;
            if !self.yes && (!initial_report.trusted || initial_report.has_unapproved()) {
                ui::print_status(&initial_report);
                trust::confirm_approval(
                    &project,
                    "Trust this repository, and let hooks run its configured commands?",
                    false,
                )?;
            }
            trust::grant_trust(&project, &commands)?;
        }
        let report = TrustReport::new(&project, &commands)?;
        context.print_report(&report)?;
        Ok(u8::from(self.check && report.has_unapproved()).into())
    }
}

impl TrustReport {
    fn new(project: &Project, commands: &[ConfiguredCommand]) -> Result<Self> {
        let trust = TrustStore::for_project(project, TrustFlag::default())?;
        let build_row = |configured_command: &ConfiguredCommand| CommandRow {
            approved: trust.allows(configured_command),
            configured_command: configured_command.clone(),
        };
        Ok(Self {
            trusted: trust.record.trusted,
            commands: commands.iter().map(build_row).collect(),
        })
    }

    fn has_unapproved(&self) -> bool {
        self.commands.iter().any(|row| !row.approved)
    }
}

impl fmt::Display for TrustReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let state = if self.trusted { "trusted" } else { "not trusted" };
        if self.commands.is_empty() {
            return write!(
                f,
                "This repository is {state} on this machine. It configures no commands."
            );
        }
        let mut table = Table::with_header(["State", "File", "Purpose", "Command"]);
        for CommandRow { configured_command, approved } in &self.commands {
            let (style, label) =
                if *approved { (ui::SUCCESS, "approved") } else { (ui::WARNING, "waiting") };
            table.add_row(
                [ui::paint(style, label)].into_iter().chain(configured_command.to_cells()),
            );
        }
        write!(f, "This repository is {state} on this machine.\n\n{table}")
    }
}

/// Lists every command that the repository configures.
fn list_configured_commands(project: &Project) -> Result<Vec<ConfiguredCommand>> {
    let lists: Vec<_> =
        COMMAND_SOURCES.iter().map(|source| source(project)).collect::<Result<_>>()?;
    Ok(lists.concat())
}
