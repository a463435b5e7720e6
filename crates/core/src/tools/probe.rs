//! How `spine doctor` runs a tool to test its hooks.
//!
//! The tool runs in the real repository, with a copy of its home directory that contains the user's
//! trust settings and hooks but no credentials, provider or MCP server.

use super::content::SearchPaths;
use super::launch::CommandTemplate;

/// The skill that every setup installs, and the only one that a probe may invoke.
pub const PROBE_SKILL: &str = "adapt-to-project";

#[derive(Clone, Copy, Debug)]
pub struct ProbeConfig {
    /// Allows shell calls and changes to files under `{files}`, and overrides the repository's model setting. It never grants trust.
    pub template: CommandTemplate,
    /// Entries of the tool's home directory to copy, in addition to its hooks, trust settings,
    /// instructions and skills.
    pub copied_entries: &'static [&'static str],
    /// Dot-separated key paths to remove from copied settings. A key may contain `{skill}`.
    pub excluded_keys: &'static [&'static str],
    /// Repository settings files that the tool modifies, or that cannot be overridden. If there are
    /// any, the probe runs in a temporary repository with copies of them. A directory may be `*`.
    pub isolated_files: &'static [&'static str],
    pub manual_skill: Option<SkillDiscovery>,
    /// Whether the model receives the description or path of each skill, and not only its name.
    pub lists_skill_details: bool,
    /// The tools offered to the model that need no entry in the hook's tool names, separated by
    /// whitespace. Each either runs no command and changes no file, or does so through calls that
    /// reach the hook under another name.
    pub reviewed_tools: &'static str,
    /// Whether an editor extension runs the same hooks, so the program need not be installed.
    pub has_editor_extension: bool,
    /// Environment variables that grant trust when set to `true`.
    pub trust_variables: &'static [&'static str],
    pub disable_switches: &'static [DisableSwitch],
}

/// How the model receives [`PROBE_SKILL`], although only the user may invoke it.
#[derive(Clone, Copy, Debug)]
pub enum SkillDiscovery {
    /// In the list of all skills.
    Listed,
    /// After this prompt, in which `{skill}` expands to the skill name.
    Prompt(&'static str),
    /// By calling this tool with the skill name in this argument.
    Call(&'static str, &'static str),
}

/// An environment variable or user setting that disables hooks.
#[derive(Debug)]
pub enum DisableSwitch {
    Variable(&'static str),
    /// A JSON pointer, and the value as JSON.
    Setting(SearchPaths, &'static str, &'static str),
}

impl ProbeConfig {
    pub(super) const fn new(template: CommandTemplate) -> Self {
        Self {
            template,
            copied_entries: &[],
            excluded_keys: &[],
            isolated_files: &[],
            manual_skill: Some(SkillDiscovery::Prompt("/{skill}")),
            lists_skill_details: true,
            reviewed_tools: "",
            has_editor_extension: false,
            trust_variables: &[],
            disable_switches: &[],
        }
    }

    /// Returns the environment variables that affect hooks, and so must be passed to the tool.
    pub fn list_inherited_variables(&self) -> impl Iterator<Item = &'static str> {
        let switch_variables = self.disable_switches.iter().filter_map(|switch| match switch {
            DisableSwitch::Variable(name) => Some(*name),
            DisableSwitch::Setting(..) => None,
        });
        switch_variables.chain(self.trust_variables.iter().copied())
    }
}
