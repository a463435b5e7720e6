//! The only module that reads environment variables.
#![expect(clippy::disallowed_methods)]

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spine_core::tools::{self, AgentTool, hook_config};

/// Set for an agent that Spine started to answer a question. Its hooks run only the essential
/// policies, so that it cannot trigger gates or start further agents.
pub const NESTED_VARIABLE: &str = "SPINE_NESTED";

/// Set for an agent that `spine doctor` started, to keep its denials out of the user's log.
pub const PROBE_VARIABLE: &str = "SPINE_PROBE";

/// Returns the value of the variable `name`. An empty value counts as unset.
pub fn get(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the name and value of each variable that is valid Unicode.
pub fn list_variables() -> Vec<(String, String)> {
    std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .collect()
}

pub fn get_path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// Returns `true` if the boolean variable `name`, such as `CI`, is enabled.
pub fn is_enabled(name: &str) -> bool {
    get(name).is_some_and(|value| {
        !["0", "false", "no", "off"].contains(&value.to_ascii_lowercase().as_str())
    })
}

pub fn are_hooks_disabled() -> bool {
    get(hook_config::DISABLE_VARIABLE).as_deref() == Some("off")
}

pub fn get_home_directory() -> Result<PathBuf> {
    std::env::home_dir().context("cannot determine the home directory; set HOME")
}

/// Returns the directory for per-machine state. It may not exist yet.
pub fn get_state_directory() -> Result<PathBuf> {
    let state_home = get_path("XDG_STATE_HOME").filter(|path| path.is_absolute());
    Ok(state_home
        .map_or_else(|| get_home_directory().map(|home| home.join(".local/state")), Ok)?
        .join("spine"))
}

/// Returns the user-level configuration directory of `tool`.
pub fn get_tool_home(tool: &AgentTool) -> Result<PathBuf> {
    let override_path = tool.home.override_variables.iter().find_map(|(name, subdirectory)| {
        Some(get_path(name)?.join(subdirectory).components().collect())
    });
    override_path.map_or_else(|| Ok(get_home_directory()?.join(tool.home.default)), Ok)
}

/// Returns the path of `file` in [`get_tool_home`], unless an environment variable overrides it.
pub fn get_tool_file_path(tool: &AgentTool, file: &str) -> Result<PathBuf> {
    let variable =
        tool.settings.path_overrides.iter().find(|(relocated_file, _)| *relocated_file == file);
    variable
        .and_then(|(_, name)| get_path(name))
        .map_or_else(|| Ok(get_tool_home(tool)?.join(file)), Ok)
}

/// Returns the executable of `tool`, if it is installed.
pub fn find_tool_executable(tool: &AgentTool) -> Option<PathBuf> {
    tool.programs.iter().find_map(|program| which::which(program).ok())
}

/// Returns the tool whose agent started this process, if any. A fork also sets the markers of its
/// original, so this is the first tool with the most markers set.
pub fn detect_running_tool() -> Option<&'static AgentTool> {
    let count_markers = |tool: &&AgentTool| {
        tool.variables.markers.iter().filter(|name| get(name).is_some()).count()
    };
    tools::ALL
        .iter()
        .copied()
        .rev()
        .filter(|tool| count_markers(tool) > 0)
        .max_by_key(count_markers)
}

/// Returns the current directory, or `requested_directory` relative to it, with symlinks resolved.
pub fn resolve_working_directory(requested_directory: Option<&Path>) -> Result<PathBuf> {
    let directory = crate::files::canonicalize(requested_directory.unwrap_or(Path::new(".")))?;
    anyhow::ensure!(directory.is_dir(), "{} is not a directory", directory.display());
    Ok(directory)
}
