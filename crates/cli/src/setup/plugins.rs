//! The plugins of a personal setup. Spine enables or disables each, and runs the tool to install
//! it.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use spine_core::tools::settings::PluginConfig;
use spine_core::tools::{self, AgentTool};
use spine_core::{secrets, text};
use spine_setup::entry::{BasedPath, DesiredState, EntryContent, Note, Topic};
use spine_setup::plan::{Action, PlanItem};
use spine_system::error::{self, CommandError};
use spine_system::{env, process, ui};

use super::SetupRequest;
use super::plan::SetupMode;
use crate::project::config;

const INSTALL_TIMEOUT: Duration = Duration::from_secs(300);

/// Returns the tool, name and enabled state of each plugin that is configured for a selected tool.
fn list_configured_plugins(
    request: &SetupRequest,
) -> Result<Vec<(&'static AgentTool, &str, bool)>> {
    let mut plugins = Vec::new();
    for (tool_name, plugin_states) in &request.project.config.plugins {
        let tool = tools::find_tool(tool_name)
            .with_context(|| format!("under [plugins] in {}", config::CONFIG_PATH))?;
        if request.tools.contains(&tool) {
            plugins.extend(
                plugin_states.iter().map(|(name, is_enabled)| (tool, name.as_str(), *is_enabled)),
            );
        }
    }
    Ok(plugins)
}

fn build_key_path<'a>(plugin_config: &PluginConfig, plugin: &'a str) -> Vec<&'a str> {
    [plugin_config.table, plugin].into_iter().chain(plugin_config.field).collect()
}

pub(super) fn build_desired_state(request: &SetupRequest) -> Result<DesiredState> {
    let mut desired = DesiredState::default();
    for (tool, plugin, is_enabled) in list_configured_plugins(request)? {
        let Some(plugin_config) = &tool.settings.plugins else {
            desired.add_note(tool, Topic::Settings, "it has no setting for enabling plugins");
            continue;
        };
        let entry_kind = EntryContent::key(&build_key_path(plugin_config, plugin), is_enabled);
        desired.add_entry(
            tool,
            Topic::Settings,
            BasedPath::tool(tool, plugin_config.file),
            entry_kind,
        );
    }
    Ok(desired)
}

/// An enabled plugin that its tool has not downloaded yet.
pub(super) struct MissingPlugin {
    tool: &'static AgentTool,
    plugin_config: &'static PluginConfig,
    plugin: String,
    /// The source of the plugin's marketplace, if it is configured.
    source: Option<String>,
}

/// Returns the plugins to install. `items` are the machine-level plan items; a plugin that the user
/// disabled on this machine is skipped.
pub(super) fn find_missing_plugins(
    request: &SetupRequest,
    items: &[PlanItem],
) -> Result<Vec<MissingPlugin>> {
    let mut missing_plugins = Vec::new();
    for (tool, plugin, is_enabled) in list_configured_plugins(request)? {
        let Some(plugin_config) = &tool.settings.plugins else { continue };
        let Some((name, marketplace)) = plugin.split_once('@') else {
            let message =
                format!("the plugin `{plugin}` in {} has no marketplace", config::CONFIG_PATH);
            return Err(CommandError::new(message).hint("write it as NAME@MARKETPLACE").into());
        };
        let is_overridden = items.iter().any(|item| {
            item.id.key == build_key_path(plugin_config, plugin)
                && (item.edited || item.action == Action::Conflict)
        });
        let is_present = env::get_tool_home(tool)?
            .join(plugin_config.install_directory)
            .join(marketplace)
            .join(name)
            .exists();
        let can_install = matches!(request.mode, SetupMode::Init | SetupMode::Sync)
            && env::find_tool_executable(tool).is_some();
        if is_enabled && can_install && !is_present && !is_overridden {
            let source = request.project.config.marketplaces.get(marketplace).cloned();
            missing_plugins.push(MissingPlugin {
                tool,
                plugin_config,
                plugin: plugin.to_owned(),
                source,
            });
        }
    }
    Ok(missing_plugins)
}

impl MissingPlugin {
    pub(super) fn build_note(&self) -> Note {
        let source_suffix =
            self.source.as_ref().map(|source| format!(" from {}", secrets::redact_secrets(source)));
        let text = format!(
            "the plugin `{}` is missing, and {} will install it{}",
            self.plugin,
            self.tool.name,
            source_suffix.unwrap_or_default()
        );
        Note { tool: Some(self.tool.id), topic: Topic::Settings, text }
    }

    /// Installs the plugin. Runs in `root`, the config repository, against which a relative
    /// marketplace path is resolved.
    fn install(&self, root: &Path) -> Result<()> {
        let program = env::find_tool_executable(self.tool)
            .context("the plugin's tool is no longer installed")?;
        let run_tool = |arguments: &[&str], operand: &str| {
            let mut command = Command::new(&program);
            command.current_dir(root).args(arguments).args(["--", operand]);
            let process_output = process::run(&mut command, b"", INSTALL_TIMEOUT)?;
            let output_text =
                secrets::redact_secrets(process_output.combined_output().trim()).into_owned();
            ensure!(
                process_output.succeeded(),
                "{} {}: {output_text}",
                self.tool.name,
                process_output.describe_exit()
            );
            Ok(())
        };
        // Adding a marketplace may fail if the tool already has it, so that error matters only if
        // the install fails too.
        let add_result = self
            .source
            .iter()
            .try_for_each(|source| run_tool(self.plugin_config.add_marketplace_arguments, source));
        run_tool(self.plugin_config.install_arguments, &self.plugin)
            .or_else(|error| add_result.and(Err(error)))
    }
}

/// Installs `missing_plugins`, and continues after a failure.
pub(super) fn install_plugins(missing_plugins: &[MissingPlugin], root: &Path) -> Result<()> {
    let mut failure_count = 0;
    for plugin in missing_plugins {
        ui::print_status(format_args!("Installing {} in {}.", plugin.plugin, plugin.tool.name));
        if let Err(error) = plugin.install(root) {
            ui::print_warning(error::format_error(&error));
            failure_count += 1;
        }
    }
    let message = format!(
        "{} could not be installed; all other changes were applied",
        text::format_count(failure_count, "plugin")
    );
    let hint =
        format!("check [marketplaces] in {}, and run `spine sync --global`", config::CONFIG_PATH);
    ensure!(failure_count == 0, CommandError::new(message).hint(hint));
    Ok(())
}
