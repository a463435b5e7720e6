//! Launches agent tools. Each tool uses its own credentials: Spine handles no model API keys.

mod one_shot;
pub mod scripted;
pub(crate) mod settings;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use one_shot::OneShotRunner;
use serde_json::Value;
use spine_core::tools::launch::{self, LaunchConfig};
use spine_core::tools::reader::{Audit, ReadOnlyConfig};
use spine_core::tools::{self, AgentTool};
use spine_system::error::CommandError;
use spine_system::process::{self, ProcessOutput};
use spine_system::{env, files, github};

/// An installed agent tool.
pub(crate) struct Agent {
    pub(crate) tool: &'static AgentTool,
    pub(crate) program: PathBuf,
    pub(crate) launch: &'static LaunchConfig,
}

/// A single prompt for an agent, with the options for its response.
#[derive(Clone, Copy)]
pub(crate) struct AgentTask<'a> {
    pub(crate) prompt: &'a str,
    /// The model name, as the tool spells it.
    pub(crate) model: Option<&'a str>,
    /// The JSON Schema of the response. Not every tool enforces it.
    pub(crate) schema: Option<&'a Value>,
    pub(crate) timeout: Duration,
}

/// The prompt and options for a worker agent.
#[derive(Clone, Copy)]
pub(crate) struct WorkerJob<'a> {
    pub(crate) prompt: &'a str,
    pub(crate) model: Option<&'a str>,
    /// Whether to run in a terminal instead of headless.
    pub(crate) interactive: bool,
    /// Disables the tool's permission prompts. Set only at the user's request.
    pub(crate) unattended: bool,
}

/// The result of running an `AgentTask`.
pub(crate) struct AgentResponse {
    tool_name: &'static str,
    final_message: Option<String>,
    pub(crate) process_output: ProcessOutput,
}

impl Agent {
    pub(crate) fn find(tool: &'static AgentTool) -> Result<Self> {
        let launch = tool.launch.with_context(|| format!("Spine cannot start {}", tool.name))?;
        let program = env::find_tool_executable(tool).ok_or_else(|| {
            CommandError::new(format!("{} is not installed", tool.name))
                .hint(format!("put `{}` on PATH", tool.programs[0]))
        })?;
        let mut agent = Self { tool, program, launch };
        if launch.next_major_version.is_some() {
            // A tool may create directories and log files even for `--version`.
            let (mut command, temp_directory) =
                (Command::new(&agent.program), files::create_private_directory()?);
            let directory_variables =
                ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"];
            command.envs(directory_variables.map(|name| (name, temp_directory.path())));
            let version = process::run(command.arg("--version"), b"", Duration::from_secs(60))?;
            agent.launch = launch.for_version(&String::from_utf8_lossy(&version.stdout));
        }
        Ok(agent)
    }

    /// Runs `task` with the cheapest model, unless `task.model` is set. The tool runs in an empty
    /// directory, so it loads no repository's instructions, hooks or MCP servers.
    pub(crate) fn run_query(&self, task: AgentTask) -> Result<AgentResponse> {
        let empty_directory = files::create_private_directory()?;
        let model = task.model.or(self.launch.cheapest_model);
        let command = self.build_command(empty_directory.path());
        let template = self.launch.query.as_ref().with_context(|| {
            format!("Spine cannot query a model through {} with its tools disabled", self.tool.name)
        })?;
        self.create_one_shot_runner()?.run(command, template, AgentTask { model, ..task }, &[])
    }

    /// Runs `task` with read-only access to `directory`. Also returns the audit data that the tool
    /// reported.
    pub(crate) fn run_read_only(
        &self,
        directory: &Path,
        task: AgentTask,
        effort: Option<&str>,
    ) -> Result<(AgentResponse, Audit)> {
        let reader = self
            .launch
            .read_only
            .as_ref()
            .with_context(|| format!("{} has no read-only mode", self.tool.name))?;
        let mut command = self.build_command(directory);
        for name in github::TOKEN_VARIABLES {
            command.env_remove(name);
        }
        let install_path =
            Value::from(self.find_install_directory()?.to_string_lossy()).to_string();
        let temp_directory = files::create_private_directory()?;
        let login_path = self.copy_login_settings(reader, temp_directory.path())?;
        let values = [
            ("effort", effort),
            ("install", Some(&install_path)),
            ("login", login_path.as_deref()),
        ];
        let response =
            self.create_one_shot_runner()?.run(command, &reader.template, task, &values)?;
        let ProcessOutput { stdout, stderr, .. } = &response.process_output;
        let audit = (reader.parse_audit)(
            &String::from_utf8_lossy(stdout),
            &String::from_utf8_lossy(stderr),
        );
        Ok((response, audit))
    }

    fn create_one_shot_runner(&self) -> Result<OneShotRunner> {
        Ok(OneShotRunner {
            tool_name: self.tool.name,
            launch: self.launch,
            home: env::get_tool_home(self.tool)?,
        })
    }

    /// Copies the user's login settings to a file in `directory`, and returns its path. An API key
    /// passed as an argument would be visible to other users.
    fn copy_login_settings(
        &self,
        reader: &ReadOnlyConfig,
        directory: &Path,
    ) -> Result<Option<String>> {
        let Some((file, keys)) = reader.login_settings else { return Ok(None) };
        let user_settings = settings::read_settings(&env::get_tool_home(self.tool)?.join(file))?;
        let Some(Value::Object(mut login_settings)) = user_settings else { return Ok(None) };
        login_settings.retain(|key, _| keys.contains(&key.as_str()));
        if login_settings.is_empty() {
            return Ok(None);
        }
        let path = directory.join(file);
        fs_err::write(&path, Value::Object(login_settings).to_string())?;
        Ok(Some(path.display().to_string()))
    }

    /// Returns the directory that contains the executable. For an npm package, returns the
    /// outermost `node_modules`, since the native executable is in a separate package.
    fn find_install_directory(&self) -> Result<PathBuf> {
        let program = files::canonicalize(&self.program)?;
        let packages_directory =
            program.ancestors().filter(|directory| directory.ends_with("node_modules")).last();
        Ok(packages_directory.or(program.parent()).unwrap_or(&program).to_owned())
    }

    /// Builds the command for a worker agent. The caller must give it an empty stdin unless
    /// `job.interactive` is set. All hooks and gates apply, as if the user had started it.
    pub(crate) fn build_worker_command(&self, directory: &Path, job: WorkerJob) -> Command {
        let mut command = self.build_command(directory);
        let WorkerJob { prompt, model, interactive, unattended } = job;
        let template = if interactive { &self.launch.interactive } else { &self.launch.headless };
        let permissions = if unattended { self.launch.unattended_arguments } else { &[] };
        let values = [("prompt", Some(prompt)), ("model", model)];
        let (options, prompt) = template.split_prompt();
        command.args(launch::expand_arguments(&[&options, permissions, &prompt].concat(), &values));
        command
            .envs(launch::expand_variables(template.variables, &values))
            .env_remove(env::NESTED_VARIABLE);
        command
    }

    /// Builds the base command, to run in `directory`. Removes the environment variables that
    /// identify a tool, which Spine inherits when another agent started it.
    fn build_command(&self, directory: &Path) -> Command {
        let mut command = Command::new(&self.program);
        for variables in tools::ALL.iter().map(|tool| &tool.variables) {
            for name in variables.markers.iter().chain(&variables.session) {
                command.env_remove(name);
            }
        }
        command.current_dir(directory).env("PWD", directory);
        command
    }
}

/// Writes the files that the tool's command templates reference into `directory`, which is the
/// value of the `{files}` placeholder.
pub(crate) fn write_support_files(
    launch: &LaunchConfig,
    directory: &Path,
    values: &launch::PlaceholderValues,
) -> Result<()> {
    for (name, template) in launch.files {
        if let Some(text) = launch::fill_template(template, values) {
            fs_err::write(directory.join(name), text)?;
        }
    }
    Ok(())
}

impl AgentResponse {
    /// Returns the model's final message, which is untrusted text.
    pub(crate) fn get_text(&self) -> Result<&str> {
        let Self { tool_name, final_message, process_output } = self;
        let format_output = || {
            format_output_tail(
                final_message.as_deref().unwrap_or(&process_output.combined_output()),
            )
        };
        ensure!(
            process_output.succeeded(),
            "{tool_name} {}: {}",
            process_output.describe_exit(),
            format_output()
        );
        final_message
            .as_deref()
            .with_context(|| format!("{tool_name} returned no response: {}", format_output()))
    }

    /// Parses the JSON object in the model's final message, ignoring surrounding text or a code
    /// fence.
    pub(crate) fn parse_json<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        let text = self.get_text()?;
        let object =
            text.find('{').zip(text.rfind('}')).and_then(|(start, end)| text.get(start..=end));
        serde_json::from_str(object.unwrap_or(text))
            .with_context(|| format!("{}'s response does not match the schema", self.tool_name))
    }
}

/// Returns the last `MAX_BYTES` bytes of `output` as a single line, with secrets redacted.
pub(crate) fn format_output_tail(output: &str) -> String {
    const MAX_BYTES: usize = 300;

    let line = spine_core::text::to_single_line(&spine_system::ui::redact_output(output));
    match line.ceil_char_boundary(line.len().saturating_sub(MAX_BYTES)) {
        0 if line.is_empty() => "no output".to_owned(),
        0 => line,
        start_index => format!("…{}", &line[start_index..]),
    }
}
