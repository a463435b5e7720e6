//! How to run a tool with read-only access to one directory, and no access to the network or to
//! secrets.

pub(super) mod audits;

use super::AgentTool;
use super::launch::CommandTemplate;

#[derive(Clone, Copy, Debug)]
pub struct ReadOnlyConfig {
    /// May also contain `{effort}` and `{install}`, the tool's installation directory as a quoted
    /// string.
    pub template: CommandTemplate,
    /// For a tool that ignores user settings in read-only mode: the settings file in its home
    /// directory, and the keys required for authentication. If any is set, `{login}` expands to a
    /// JSON file with only those keys.
    pub login_settings: Option<(&'static str, &'static [&'static str])>,
    /// Lowercase globs for the configuration files that the tool may load from a directory.
    pub config_patterns: &'static [&'static str],
    /// Parses the tool's standard output and standard error.
    pub parse_audit: fn(&str, &str) -> Audit,
    pub runner: CiRunnerConfig,
}

/// What the tool needs on a GitHub-hosted Ubuntu runner.
#[derive(Clone, Copy, Debug)]
pub struct CiRunnerConfig {
    /// Shell commands that install the version with which read-only mode is tested.
    pub install_commands: &'static [&'static str],
    /// The environment variables for authentication. Any one is sufficient.
    pub secret_variables: &'static [&'static str],
}

/// What the tool's own output reports about a run.
#[derive(Debug, Default, PartialEq)]
pub struct Audit {
    /// The tool name and arguments of each denied call.
    pub denied_calls: Vec<String>,
    /// An error that invalidates the run, regardless of its response and exit code.
    pub error: Option<String>,
    pub token_count: Option<u64>,
    pub cost_usd: Option<f64>,
}

impl AgentTool {
    /// Returns `None` for a tool that cannot be restricted to read-only access.
    pub fn read_only_config(&self) -> Option<&'static ReadOnlyConfig> {
        self.launch?.read_only.as_ref()
    }
}
