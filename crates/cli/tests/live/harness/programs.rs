//! Test-only details of each program that the product's command templates omit.

use std::path::Path;

use serde_json::{Value, json};
use spine_core::tools::launch::LaunchConfig;
use spine_core::tools::{self, AgentTool};

use super::Program::{self, *};

impl Program {
    pub(crate) fn agent_tool(self) -> &'static AgentTool {
        tools::find_tool(self.id()).unwrap()
    }

    pub(crate) fn launch_config(self) -> &'static LaunchConfig {
        let launch = self.agent_tool().launch.unwrap();
        if self == Opencode2 { launch.next_major_version.unwrap().1 } else { launch }
    }

    /// Returns `true` if the program runs no hook of a repository that the user has not approved.
    pub(super) fn needs_user_hooks(self) -> bool {
        matches!(self, Qwen | Kimi)
    }

    /// Returns the flags that permit scripted tool calls while the tool's own sandbox and rules
    /// stay enabled.
    pub(super) fn permission_flags(self) -> &'static [&'static str] {
        match self {
            Claude => &["--permission-mode default --allowedTools=Bash,Read,Write,Edit,Agent"],
            Codex => &["--sandbox workspace-write"],
            Opencode1 | Opencode2 | Kilo => &[],
            _ => self.launch_config().unattended_arguments,
        }
    }

    /// Returns the name of the tool's trust file, and the settings that mark `directory` as
    /// trusted.
    pub(super) fn build_trust_settings(self, directory: &Path) -> Option<(&'static str, Value)> {
        let directory = directory.to_str().unwrap();
        Some(match self {
            Codex => {
                ("config.toml", json!({ "projects": { directory: { "trust_level": "trusted" } } }))
            }
            Vibe => ("trusted_folders.toml", json!({ "trusted": [directory] })),
            Gemini => ("trustedFolders.json", json!({ directory: "TRUST_FOLDER" })),
            Copilot => ("config.json", json!({ "trustedFolders": [directory] })),
            Pi => ("trust.json", json!({ directory: true })),
            Grok => {
                ("trusted_folders.toml", json!({ "folders": { directory: { "trusted": true } } }))
            }
            Claude | Opencode1 | Opencode2 | Qwen | Factory | Kilo | Cline | Kimi => return None,
        })
    }
}
