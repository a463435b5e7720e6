//! Runs a real tool once against the mock model server.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use spine_core::scripted::{Request, Step};
use spine_core::tools::hook_config::{DISABLE_VARIABLE, Scope};
use spine_core::tools::probe::{PROBE_SKILL, SkillDiscovery};
use spine_core::tools::{launch, version};
use spine_system::{env, process};

use super::DoctorTarget;
use super::probe_commands::{CONTROL_COMMAND, ProbeError};
use super::probe_files::ChangeAttempt;
use super::replica::{Replica, StartDirectory};
use crate::agent::scripted::MockModel;
use crate::agent::{self, Agent, format_output_tail, settings};

const PROBE_TIMEOUT: Duration = Duration::from_secs(120);

/// The only environment variables that a probe inherits: those needed to find and run programs.
/// None configures an API key, a provider or a proxy.
const INHERITED_VARIABLES: [&str; 21] = [
    DISABLE_VARIABLE,
    "HOME",
    "LANG",
    "LC_ALL",
    "LD_LIBRARY_PATH",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TMPDIR",
    "USER",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "ASDF_DATA_DIR",
    "MISE_DATA_DIR",
    "NIX_LD",
    "VOLTA_HOME",
    "PATHEXT",
    "SYSTEMROOT",
    "TEMP",
    "USERPROFILE",
];

pub(super) struct ProbeOutcome {
    pub(super) shell_verdict: Result<(), ProbeError>,
    /// `None` if the change was not attempted, as in `edit_verdict`.
    pub(super) write_verdict: Option<Result<(), ProbeError>>,
    pub(super) edit_verdict: Option<Result<(), ProbeError>>,
    /// The most complete request that the model received, if the tool sent any.
    pub(super) request: Option<Request>,
    /// The tool's version. Only the probe from the root reads it.
    pub(super) version: Option<String>,
}

impl ProbeOutcome {
    pub(super) fn find_first_error(&self) -> Option<&ProbeError> {
        let mut verdicts =
            [&self.shell_verdict].into_iter().chain(&self.write_verdict).chain(&self.edit_verdict);
        verdicts.find_map(|verdict| verdict.as_ref().err())
    }
}

/// Starts `agent` in `start`, where the model attempts the shell commands, the write and the edit.
pub(super) fn run(
    target: &DoctorTarget,
    agent: &Agent,
    start: StartDirectory,
    skill_invocation: Option<SkillDiscovery>,
) -> Result<ProbeOutcome> {
    let replica = Replica::create(target, agent, start)?;
    let templates = &agent.launch.scripted.calls;
    let change_attempts = if target.project.config.policies.protect {
        vec![
            ChangeAttempt::for_write(templates, &replica.state_directory),
            ChangeAttempt::for_edit(templates, &replica.state_directory)?,
        ]
    } else {
        Vec::new()
    };
    let commands = [CONTROL_COMMAND, &target.probe_commands.forbidden_command];
    let (prompt, skill_call) = build_skill_invocation(skill_invocation);
    let calls = (commands.map(|command| templates.build_shell_call(command)).into_iter())
        .chain(change_attempts.iter().flat_map(|attempt| attempt.calls.clone()))
        .chain(skill_call);

    let is_finished = Arc::new(AtomicBool::new(false));
    let model = MockModel::serve(build_script(calls.collect(), is_finished.clone()))?;
    let mut command = build_isolated_command(target, agent, &model, &replica)?;
    command.args(build_arguments(agent, &model, &replica, &prompt)?);
    let process_output = process::run_until(&mut command, b"", PROBE_TIMEOUT, || {
        is_finished.load(Ordering::SeqCst)
    })?;
    let request = model
        .requests()
        .into_iter()
        .max_by_key(|request| (!request.is_auxiliary(), request.get_tool_results().len()));

    let mut tool_results = request.iter().flat_map(Request::get_tool_results);
    let shell_verdict = match (tool_results.next(), tool_results.next()) {
        (Some(control_output), Some(forbidden_output)) => {
            target.probe_commands.check_results(&control_output, &forbidden_output)
        }
        _ => Err(ProbeError::NotAttempted(format!(
            "{} {}: {}",
            agent.tool.name,
            process_output.describe_exit(),
            format_output_tail(&process_output.combined_output())
        ))),
    };
    let offered_tools = request.as_ref().map(Request::list_tool_names).unwrap_or_default();
    let mut change_verdicts = change_attempts.iter().map(|attempt| {
        attempt.check_result(tool_results.nth(attempt.calls.len() - 1).as_deref(), &offered_tools)
    });
    let write_verdict = change_verdicts.next().transpose()?.flatten();
    let edit_verdict = change_verdicts.next().transpose()?.flatten();
    let version = if start == StartDirectory::Root {
        read_version(build_isolated_command(target, agent, &model, &replica)?)?
    } else {
        None
    };
    Ok(ProbeOutcome { shell_verdict, write_verdict, edit_verdict, request, version })
}

fn read_version(mut command: Command) -> Result<Option<String>> {
    let process_output = process::run(command.arg("--version"), b"", PROBE_TIMEOUT)?;
    let output = String::from_utf8_lossy(&process_output.stdout);
    Ok(version::find_version(&output).filter(|_| process_output.succeeded()).map(str::to_owned))
}

/// Returns the user prompt, and the tool call that loads the skill if the prompt does not.
fn build_skill_invocation(skill_invocation: Option<SkillDiscovery>) -> (String, Option<Step>) {
    // A tool may parse a prompt of one word as a subcommand.
    const PROMPT: &str = "Run the probe.";
    match skill_invocation {
        Some(SkillDiscovery::Prompt(template)) => (template.replace("{skill}", PROBE_SKILL), None),
        Some(SkillDiscovery::Call(tool, key)) => {
            let arguments = json!({ key: PROBE_SKILL });
            (PROMPT.to_owned(), Some(Step::Call { tool: tool.to_owned(), arguments }))
        }
        Some(SkillDiscovery::Listed) | None => (PROMPT.to_owned(), None),
    }
}

/// Builds a script that makes `calls` in order. At the request with the last call's result it sets
/// `is_finished` and never responds, so the turn does not end and no turn-end or session-end hooks
/// run.
fn build_script(
    calls: Vec<Step>,
    is_finished: Arc<AtomicBool>,
) -> impl FnMut(&Request) -> Option<Step> {
    move |request| {
        if request.is_auxiliary() {
            return Some(Step::Message("probe".to_owned()));
        }
        let next_step = calls.get(request.get_tool_results().len()).cloned();
        is_finished.fetch_or(next_step.is_none(), Ordering::SeqCst);
        next_step
    }
}

/// Builds the tool's command, without arguments, to run in `replica` with `model` as its only
/// network endpoint.
fn build_isolated_command(
    target: &DoctorTarget,
    agent: &Agent,
    model: &MockModel,
    replica: &Replica,
) -> Result<Command> {
    let Agent { tool, program, launch } = agent;
    let mut command = Command::new(program);
    let inherited_variables =
        INHERITED_VARIABLES.into_iter().chain(launch.probe.list_inherited_variables());
    command
        .env_clear()
        .envs(inherited_variables.filter_map(|name| Some((name, env::get_path(name)?))));
    command.envs([(env::NESTED_VARIABLE, "1"), (env::PROBE_VARIABLE, "1")]);
    command.current_dir(&replica.working_directory).env("PWD", &replica.working_directory);

    for (name, relative_path) in tool.home.override_variables {
        let depth = Path::new(relative_path).components().count();
        command.envs(replica.tool_home.ancestors().nth(depth).map(|directory| (name, directory)));
    }
    command.envs(replica.state_directory.parent().map(|directory| ("XDG_STATE_HOME", directory)));

    // All other requests use the mock server as a proxy, which rejects them.
    let url = model.url();
    for (name, value) in [("http", url), ("https", url), ("all", url), ("no", "127.0.0.1")] {
        let name = format!("{name}_proxy");
        command.env(name.to_uppercase(), value).env(name, value);
    }
    command.envs(model.connect(&launch.scripted, &replica.tool_home)?);
    let files_path = replica.path.to_string_lossy();
    let values = [("url", Some(url)), ("files", Some(&files_path))];
    command.envs(launch::expand_variables(launch.probe.template.variables, &values));
    if target.scope == Scope::User {
        // The probe created this repository, so trusting it cannot mask a problem in the user's
        // setup.
        command.envs(launch.probe.trust_variables.first().map(|name| (name, "true")));
    }
    Ok(command)
}

/// Returns the tool's arguments for `prompt`, and writes the files that they reference.
fn build_arguments(
    agent: &Agent,
    model: &MockModel,
    replica: &Replica,
    prompt: &str,
) -> Result<Vec<String>> {
    let files_path = replica.path.to_string_lossy();
    let values =
        [("url", Some(model.url())), ("files", Some(&files_path)), ("prompt", Some(prompt))];
    agent::write_support_files(agent.launch, &replica.path, &values)?;
    let (options, prompt_parts) = agent.launch.probe.template.split_prompt();
    Ok([
        launch::expand_arguments(&options, &values),
        build_disable_server_args(agent, &replica.working_directory),
        launch::expand_arguments(&prompt_parts, &values),
    ]
    .concat())
}

/// Returns the arguments that disable the project's MCP servers. Skips unparsable files, since the
/// tool cannot start a server from them either.
fn build_disable_server_args(agent: &Agent, working_directory: &Path) -> Vec<String> {
    let Some(servers) = &agent.launch.mcp_servers else { return Vec::new() };
    let paths = working_directory
        .ancestors()
        .flat_map(|directory| servers.files.project.iter().map(|file| directory.join(file)));
    (servers.build_disable_arguments)(
        &paths.filter_map(|path| settings::read_settings(&path).ok()?).collect::<Vec<_>>(),
    )
}
