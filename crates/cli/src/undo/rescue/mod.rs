//! `spine rescue`: lists, shows and restores snapshots.

mod restore;
mod snapshots;
mod version_1;

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use spine_core::text;
use spine_system::ui::Table;

use super::diff;
use super::report::{format_excerpt, format_path};
use crate::history::History;
use crate::hook::log::format_timestamp;
use crate::project::CommandContext;
use snapshots::{Snapshot, SnapshotIndex, SnapshotSummary};

#[derive(clap::Subcommand)]
pub(crate) enum RescueCommand {
    /// List this checkout's snapshots by turn, newest first
    List,
    /// Show what changed after a snapshot, as a diff
    Show {
        /// The snapshot, from `spine rescue list`
        id: String,
    },
    /// Restore a snapshot's files, without overwriting newer work
    Restore(restore::RestoreArgs),
}

impl RescueCommand {
    pub(super) fn run(self, context: &CommandContext) -> Result<()> {
        let history = History::new(&context.open_project_with_fallback()?)?;
        match self {
            Self::Restore(args) => args.run(context, &history),
            Self::List => {
                // In a read-only git directory, what is recorded so far can still be listed.
                if let Err(error) = history.flush_open_calls() {
                    log::debug!("cannot record the open calls: {error:#}");
                }
                let snapshots = SnapshotIndex::read(&history)?.list_turn_snapshots();
                context.print_report(&ListReport {
                    snapshots: snapshots.into_iter().map(|snapshot| snapshot.summary).collect(),
                })
            }
            Self::Show { id } => {
                let mut recorder = history.lock()?;
                recorder.flush_all_calls()?;
                let Snapshot { summary, changes, .. } =
                    SnapshotIndex::read(&history)?.find(&id)?.load(&recorder.store)?;
                let diff = diff::format_diff(&recorder.store, &history, &changes)?;
                drop(recorder);
                context.print_report(&ShowReport { diff, summary })
            }
        }
    }
}

#[derive(Serialize)]
struct ListReport {
    snapshots: Vec<SnapshotSummary>,
}

impl fmt::Display for ListReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.snapshots.is_empty() {
            return writeln!(f, "There are no snapshots in this checkout.");
        }
        let mut table =
            Table::with_header(["Snapshot", "Tool", "Prompt or command", "Changed files"]);
        for SnapshotSummary { id, tool, prompt, command, changed_paths, .. } in &self.snapshots {
            let paths =
                changed_paths.iter().take(20).map(String::as_str).collect::<Vec<_>>().join(", ");
            let files = if paths.is_empty() {
                "none".to_owned()
            } else {
                text::truncate(&format!("{}: {paths}", changed_paths.len()), 48)
            };
            table.add_row([
                id.clone(),
                tool.clone().unwrap_or_default(),
                format_excerpt(prompt.as_ref().unwrap_or(command)),
                files,
            ]);
        }
        table.fmt(f)
    }
}

#[derive(Serialize)]
struct ShowReport {
    #[serde(flatten)]
    summary: SnapshotSummary,
    diff: String,
}

impl fmt::Display for ShowReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let SnapshotSummary { id, at, tool, prompt, command, .. } = &self.summary;
        let mut table = Table::default();
        table.add_row(["snapshot".to_owned(), format!("{id}, {}", format_timestamp(*at))]);
        for (label, value) in
            [("tool", tool.as_ref()), ("prompt", prompt.as_ref()), ("before", Some(command))]
        {
            value.inspect(|value| table.add_row([label.to_owned(), format_excerpt(value)]));
        }
        write!(f, "{table}\n{}", diff::colorize_diff(&self.diff))
    }
}
