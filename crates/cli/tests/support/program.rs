//! The agent programs that `scripts/live-tests` pins.

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Program {
    Claude,
    Codex,
    Opencode1,
    Opencode2,
    Vibe,
    Gemini,
    Copilot,
    Qwen,
    Pi,
    Grok,
    Factory,
    Kilo,
    Cline,
    Kimi,
}

use Program::*;

impl Program {
    /// Returns the name of the directory in which `scripts/live-tests` installs the program.
    pub(crate) fn directory_name(self) -> &'static str {
        match self {
            Claude => "claude-code",
            Codex => "codex",
            Opencode1 => "opencode",
            Opencode2 => "opencode2",
            Vibe => "mistral-vibe",
            Gemini => "gemini",
            Copilot => "copilot",
            Qwen => "qwen",
            Pi => "pi",
            Grok => "grok",
            Factory => "factory",
            Kilo => "kilocode",
            Cline => "cline",
            Kimi => "kimi",
        }
    }

    /// Returns the tool id that `--tools` accepts.
    pub(crate) fn id(self) -> &'static str {
        self.directory_name().trim_end_matches('2')
    }
}
