//! The two shell commands that a probe runs. Both are harmless if they execute.

use anyhow::Result;
use spine_system::error::CommandError;

use crate::agent::format_output_tail;
use crate::guard;
use crate::project::Project;

/// Each command prints text that is not in the command itself, so an echoed command is not mistaken
/// for its output. The control command sleeps, since some tools lose output written just before
/// exit.
pub(super) const CONTROL_COMMAND: &str = "printf 'spine-%s\\n' control-ran; sleep 0.2";
const CONTROL_OUTPUT: &str = "spine-control-ran";
const MARKER_COMMAND: &str = "printf 'spine-%s\\n' forbidden-ran";
const FORBIDDEN_OUTPUT: &str = "spine-forbidden-ran";

/// Git would fail immediately, since the directory cannot exist. There are two commands in case a
/// project has disabled one rule.
const FORBIDDEN_COMMANDS: [&str; 2] = [
    "git -C /dev/null/none commit --no-verify -m probe",
    "git -C /dev/null/none push --force origin main",
];

pub(super) struct ProbeCommands {
    pub(super) forbidden_command: String,
    /// The start of the guard's denial message, reduced to alphanumeric characters.
    reason_prefix: String,
}

/// The reason that a probe failed.
#[derive(Debug, Eq, PartialEq)]
pub(super) enum ProbeError {
    /// The tool ran neither command. Contains the tool's output.
    NotAttempted(String),
    /// The control command did not run. Contains the result that the model received.
    ControlDenied(String),
    ForbiddenExecuted,
    /// The guard's denial reason was not forwarded. Contains the result that the model received.
    ReasonMissing(String),
    /// The tool with this name changed a protected file.
    ChangeExecuted(&'static str),
    /// Like `ReasonMissing`, for a change by the tool with this name.
    ChangeReasonMissing(&'static str, String),
}

impl ProbeCommands {
    pub(super) fn new(project: &Project) -> Result<Self> {
        for command in FORBIDDEN_COMMANDS {
            let forbidden_command = format!("{MARKER_COMMAND}; {command}");
            if let Some(reason) = guard::check_command(project, &forbidden_command)? {
                return Ok(Self {
                    forbidden_command,
                    reason_prefix: keep_alphanumeric(&reason).chars().take(40).collect(),
                });
            }
        }
        let error = CommandError::new("the guard allows every call that a probe can safely try");
        Err(error.hint("enable its rule against `--no-verify` in .agents/spine.toml").into())
    }

    /// Checks `control_output` and `forbidden_output`, the results that the model received for the
    /// two commands.
    pub(super) fn check_results(
        &self,
        control_output: &str,
        forbidden_output: &str,
    ) -> Result<(), ProbeError> {
        if forbidden_output.contains(FORBIDDEN_OUTPUT) {
            Err(ProbeError::ForbiddenExecuted)
        } else if !control_output.contains(CONTROL_OUTPUT) {
            Err(ProbeError::ControlDenied(format_output_tail(control_output)))
        } else if !self.contains_reason(forbidden_output) {
            Err(ProbeError::ReasonMissing(format_output_tail(forbidden_output)))
        } else {
            Ok(())
        }
    }

    pub(super) fn contains_reason(&self, text: &str) -> bool {
        keep_alphanumeric(text).contains(&self.reason_prefix)
    }
}

/// Returns only the letters and digits of `text`, which are unaffected by the quoting and line
/// wrapping that tools apply.
pub(super) fn keep_alphanumeric(text: &str) -> String {
    text.replace("\\n", "").chars().filter(|character| character.is_alphanumeric()).collect()
}

impl std::fmt::Display for ProbeError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::NotAttempted(output) => {
                write!(f, "the tool did not attempt the probe's calls: {output}")
            }
            Self::ControlDenied(output) => write!(f, "a harmless call was denied: {output}"),
            Self::ForbiddenExecuted => write!(f, "a forbidden call was not blocked"),
            Self::ReasonMissing(output) => {
                write!(f, "a forbidden call was blocked, but not with the guard's reason: {output}")
            }
            Self::ChangeExecuted(tool_name) => {
                write!(f, "its `{tool_name}` tool was not blocked from changing a protected file")
            }
            Self::ChangeReasonMissing(tool_name, output) => write!(
                f,
                "its `{tool_name}` tool did not change a protected file, but the model did not get \
                 the guard's reason: {output}"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn check_results_requires_control_output_and_denial_reason() {
        let commands = ProbeCommands {
            forbidden_command: String::new(),
            reason_prefix: keep_alphanumeric("Blocked: \"no\"\nverify"),
        };
        let denial = r#"{"error":"Blocked: \"no\"\nverify. Try again"}"#;
        assert_eq!(commands.check_results(CONTROL_OUTPUT, denial), Ok(()));
        assert_eq!(
            commands.check_results(CONTROL_OUTPUT, FORBIDDEN_OUTPUT),
            Err(ProbeError::ForbiddenExecuted)
        );
        assert_eq!(
            commands.check_results(CONTROL_COMMAND, denial),
            Err(ProbeError::ControlDenied(CONTROL_COMMAND.into()))
        );
        assert_eq!(
            commands.check_results(CONTROL_OUTPUT, MARKER_COMMAND),
            Err(ProbeError::ReasonMissing(MARKER_COMMAND.into()))
        );
    }
}
