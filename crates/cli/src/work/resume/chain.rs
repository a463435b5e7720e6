//! `spine continue`: starts one tool after another on an interrupted session's work.

use std::fmt;

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use serde::Serialize;
use spine_core::tools::{self, AgentTool};
use spine_history::summary::format_continuation_prompt;
use spine_history::{JournalEvent, SessionState, StopReason};
use spine_system::error::{self, CommandError};
use spine_system::ui;

use super::delivery::{self, SessionSummary};
use super::sessions::{SessionIndex, TrackedSession};
use super::{tool_run, tracking};
use crate::agent::{Agent, WorkerJob};
use crate::project::CommandContext;
use crate::work::{Identity, WorkStore};

#[derive(clap::Args)]
pub(crate) struct ContinueArgs {
    /// The tools to start, in order and separated by commas. Defaults to the project's installed
    /// tools, with the interrupted one last
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tools: Vec<String>,
    /// Run each tool without its terminal interface. The default if there is no terminal
    #[arg(long)]
    headless: bool,
    /// Turn the tools' permission prompts off
    #[arg(long)]
    unattended: bool,
}

#[derive(Serialize)]
struct ContinueReport {
    runs: Vec<ToolRun>,
}

#[derive(Serialize)]
struct ToolRun {
    #[serde(rename = "tool")]
    tool_id: &'static str,
    #[serde(skip)]
    tool_name: &'static str,
    outcome: RunOutcome,
    /// `None` if a signal terminated the tool.
    exit_code: Option<i32>,
}

#[derive(Clone, Copy, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum RunOutcome {
    Exited,
    /// The user closed an interactive tool in mid-turn.
    Interrupted,
    RateLimited,
    Failed,
}

impl ContinueArgs {
    pub(crate) fn run(
        mut self,
        context: &CommandContext,
        store: &WorkStore,
        identity: &Identity,
    ) -> Result<()> {
        self.headless |= context.json || !ui::is_interactive();
        let find_tool = |name: &String| {
            tools::find_tool(name).map_err(|error| CommandError::usage(error.to_string()))
        };
        let listed_tools = self.tools.iter().map(find_tool).collect::<Result<Vec<_>, _>>()?;
        let Some(mut summary) = delivery::take_summary(store, identity, false)? else {
            bail!(
                CommandError::new("this checkout has no interrupted session to continue")
                    .hint("if a tool is still open at its limit, close it first")
            );
        };
        let agents = find_agents(store, listed_tools, &summary.tool_id)?;
        if self.headless && !self.unattended {
            ui::print_hint(
                "headless agents can do only what their settings allow; --unattended removes that restriction",
            );
        }
        let mut runs: Vec<ToolRun> = Vec::new();
        for agent in &agents {
            let should_start = match runs.last().map(|run| run.outcome) {
                None | Some(RunOutcome::RateLimited) => true,
                // Some tools report no limit, so only the user knows why they closed one.
                Some(RunOutcome::Interrupted) => {
                    ui::confirm(&format!("Continue in {}?", agent.tool.name), false).is_ok()
                }
                Some(RunOutcome::Exited | RunOutcome::Failed) => false,
            };
            if !should_start {
                break;
            }
            ui::print_status(format_args!("Continuing in {}.", agent.tool.name));
            runs.push(self.run_agent(context, store, agent, &mut summary)?);
        }
        let last_outcome = runs.last().map(|run| run.outcome);
        context.print_report(&ContinueReport { runs })?;
        let message = match last_outcome {
            Some(RunOutcome::RateLimited) => "every tool has reached its usage limit",
            Some(RunOutcome::Failed) => "the tool failed, and reported no usage limit",
            _ => return Ok(()),
        };
        bail!(
            CommandError::new(message)
                .hint("the summary is kept for `spine continue` or `spine pickup`")
        )
    }

    /// Runs `agent` on `summary`. If its session is interrupted too, replaces `summary` with that
    /// session's, which includes the earlier conversation.
    fn run_agent(
        &self,
        context: &CommandContext,
        store: &WorkStore,
        agent: &Agent,
        summary: &mut SessionSummary,
    ) -> Result<ToolRun> {
        let (index, start_time) = (&SessionIndex::open(store.project)?, Timestamp::now());
        let is_successor = |TrackedSession { session, .. }: &TrackedSession| {
            session.find_continued_name() == Some(&summary.session_name)
                && session.records[0].time >= start_time
        };
        let is_rate_limited = || {
            let sessions =
                index.read_sessions(|name| name.starts_with(agent.tool.id)).unwrap_or_default();
            sessions.iter().any(|tracked| {
                is_successor(tracked) && tracked.status.state == SessionState::RateLimited
            })
        };
        let prompt = &format_continuation_prompt(&summary.session_name, &summary.text);
        let job = WorkerJob {
            prompt,
            model: None,
            interactive: !self.headless,
            unattended: self.unattended,
        };
        let mut command = agent.build_worker_command(&store.project.root, job);
        command.env(delivery::CONTINUED_SESSION_VARIABLE, &summary.session_name);

        let exit = if self.headless {
            tool_run::run_headless(command, prompt, context.json)?
        } else {
            tool_run::run_interactive(command, is_rate_limited)?
        };
        let successor =
            index.history.read_sessions()?.into_iter().map(TrackedSession::new).find(is_successor);
        // The prompt hook records the delivery. Without it, only a headless tool's success proves one.
        if successor.is_none() && self.headless && exit.status.success() {
            delivery::record_delivery(store, &summary.session_name)?;
        }
        let successor = successor
            .map(|tracked| close_session(store, index, &tracked, exit.reports_limit))
            .transpose()?;
        let status = successor.as_ref().map(|tracked| tracked.status.clone()).unwrap_or_default();
        let outcome = if exit.reports_limit || status.stop_reason == Some(StopReason::RateLimited) {
            RunOutcome::RateLimited
        } else if status.is_mid_turn && !self.headless {
            RunOutcome::Interrupted
        } else if exit.status.success() {
            RunOutcome::Exited
        } else {
            RunOutcome::Failed
        };
        if let Some(tracked) = successor.filter(|_| status.is_interrupted()) {
            *summary = delivery::summarize_session(store, &tracked)?;
        }
        Ok(ToolRun {
            tool_id: agent.tool.id,
            tool_name: agent.tool.name,
            outcome,
            exit_code: exit.status.code(),
        })
    }
}

/// Journals what the tool's hooks did not report before it exited. Returns the updated session.
fn close_session(
    store: &WorkStore,
    index: &SessionIndex,
    TrackedSession { session, status }: &TrackedSession,
    is_rate_limited: bool,
) -> Result<TrackedSession> {
    if is_rate_limited && status.stop_reason != Some(StopReason::RateLimited) {
        tracking::record_stop(
            store,
            index,
            &session.name,
            JournalEvent::TurnFailure { is_rate_limited },
        )?;
    }
    if status.state != SessionState::Ended || status.exited_process.is_some() {
        tracking::record_stop(store, index, &session.name, JournalEvent::SessionEnd)?;
    }
    index.read_session(&session.name)
}

/// Returns the installed agents among `listed_tools`, or else among the project's tools.
fn find_agents(
    store: &WorkStore,
    listed_tools: Vec<&'static AgentTool>,
    interrupted_tool_id: &str,
) -> Result<Vec<Agent>> {
    let mut agents = Vec::new();
    if listed_tools.is_empty() {
        agents.extend(
            store.project.config.configured_tools().filter_map(|tool| Agent::find(tool).ok()),
        );
        agents.sort_by_key(|agent| agent.tool.id == interrupted_tool_id);
    }
    for tool in listed_tools {
        agents.extend(
            Agent::find(tool).map_err(|error| ui::print_warning(error::format_error(&error))).ok(),
        );
    }
    ensure!(
        !agents.is_empty(),
        CommandError::new("there is no tool to start").hint("pass installed tools to --tools")
    );
    Ok(agents)
}

impl fmt::Display for ContinueReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.runs.iter().try_for_each(|ToolRun { tool_name, outcome, exit_code, .. }| {
            match (outcome, exit_code) {
                (RunOutcome::RateLimited, _) => writeln!(f, "{tool_name} reached its usage limit."),
                (RunOutcome::Interrupted, _) => writeln!(f, "{tool_name} was closed in mid-turn."),
                (_, Some(code)) => writeln!(f, "{tool_name} exited with {code}."),
                (_, None) => writeln!(f, "{tool_name} was terminated by a signal."),
            }
        })
    }
}
