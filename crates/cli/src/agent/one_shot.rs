//! Runs a tool for a single response, with the user's MCP servers disabled.

use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use serde_json::Value;
use spine_core::tools::launch::{self, CommandTemplate, LaunchConfig, PlaceholderValues};
use spine_system::{env, files, process};

use super::{AgentResponse, AgentTask, settings, write_support_files};

/// Replaces the tool's long system prompt, which a single query does not need.
const SYSTEM_PROMPT: &str = "Answer the question exactly as it asks, from what it gives you.";

pub(super) struct OneShotRunner {
    pub(super) tool_name: &'static str,
    pub(super) launch: &'static LaunchConfig,
    /// The tool's configuration directory.
    pub(super) home: PathBuf,
}

impl OneShotRunner {
    /// Runs `task` with the arguments in `template`. `extra_values` fills the placeholders that are
    /// specific to `template`.
    pub(super) fn run(
        &self,
        mut command: Command,
        template: &CommandTemplate,
        task: AgentTask,
        extra_values: &PlaceholderValues,
    ) -> Result<AgentResponse> {
        let schema = task.schema.map(Value::to_string);
        let prompt = match schema.as_ref().filter(|_| !template.has_placeholder("schema")) {
            Some(schema) => format!(
                "{}\n\nAnswer with nothing but one JSON value that fits this schema:\n{schema}",
                task.prompt
            ),
            None => task.prompt.to_owned(),
        };
        let temp_directory = files::create_private_directory()?;
        let write_file = |name: &str, text: &str| -> Result<String> {
            let path = temp_directory.path().join(name);
            fs_err::write(&path, text)?;
            Ok(path.display().to_string())
        };
        let prompt_file = write_file("prompt.md", &prompt)?;
        let schema_file =
            schema.as_ref().map(|schema| write_file("schema.json", schema)).transpose()?;
        let directory_path = temp_directory.path().display().to_string();
        let server_arguments = self.build_disable_server_args()?;
        let server_list = server_arguments.join(",");
        let values = [
            ("servers", Some(server_list.as_str())),
            ("files", Some(directory_path.as_str())),
            ("role", Some(SYSTEM_PROMPT)),
            ("prompt_file", Some(prompt_file.as_str())),
            ("model", task.model),
            ("schema", schema.as_deref()),
            ("schema_file", schema_file.as_deref()),
        ];
        let values = [&values[..], extra_values].concat();

        write_support_files(self.launch, temp_directory.path(), &values)?;
        command.args(launch::expand_arguments(template.arguments, &values));
        if !template.has_placeholder("servers") {
            command.args(server_arguments);
        }
        command
            .envs(launch::expand_variables(template.variables, &values))
            .env(env::NESTED_VARIABLE, "1");
        let input = if template.has_placeholder("prompt") { "" } else { &prompt };
        let process_output = process::run(&mut command, input.as_bytes(), task.timeout)?;
        let final_message = template
            .response_format
            .extract_response(&String::from_utf8_lossy(&process_output.stdout));
        Ok(AgentResponse { tool_name: self.tool_name, final_message, process_output })
    }

    fn build_disable_server_args(&self) -> Result<Vec<String>> {
        let Some(servers) = &self.launch.mcp_servers else { return Ok(Vec::new()) };
        let server_configs =
            servers.files.user.iter().map(|file| settings::read_settings(&self.home.join(file)));
        Ok((servers.build_disable_arguments)(
            &server_configs.filter_map(Result::transpose).collect::<Result<Vec<_>>>()?,
        ))
    }
}
