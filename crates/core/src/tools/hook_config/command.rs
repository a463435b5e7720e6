//! The shell command that a tool runs as its hook. It must block the call even if `spine` is
//! missing or crashes.
//!
//! Some tools skip a hook whose command has changed until the user approves it again, so logic
//! belongs in `spine hook`, and these commands stay as they are.

use super::{HookConfig, Scope, format_signature};
use crate::hook::{Stage, Verdict};
use crate::tools::protocol::{Payload, Reply};
use crate::tools::{Hooks, WindowsHookShell};

/// If set to `off` in a tool's environment, downgrades denials to a warning.
pub const DISABLE_VARIABLE: &str = "SPINE_HOOKS";

/// Searched before `PATH`. Contains a link to the native binary if `PATH` has only a launcher.
pub const NATIVE_BINARY_DIRECTORY: &str = "~/.local/state/spine/bin";

/// Searched after `PATH`, which is often minimal in a desktop app. `~` is the home directory.
pub const INSTALL_DIRECTORIES: [&str; 4] =
    ["~/.cargo/bin", "~/.local/bin", "/opt/homebrew/bin", "/usr/local/bin"];

pub(super) const CRASH_MESSAGE: &str =
    "Spine's hook failed, so this call is blocked. Ask the user to run `spine doctor`.";
pub(super) const NOT_INSTALLED_WARNING: &str = "spine is not installed, so its guard is off.";

/// The replies that a pre-tool command prints if `spine` does not reply.
pub(super) struct FallbackReplies {
    pub(super) on_crash: Reply,
    pub(super) on_missing: Reply,
    /// Replaces `on_missing` if hooks are disabled, and in a cloud session.
    pub(super) on_missing_exempt: Option<Reply>,
}

impl HookConfig<'_> {
    /// Returns the command for `stage`. It is valid in a POSIX shell, and in the shell in which the
    /// tool runs the same text on Windows.
    pub fn build_command(&self, hooks: &Hooks, stage: Stage) -> String {
        let posix_command = self.build_posix_command(hooks, stage);
        match hooks.windows_shell {
            WindowsHookShell::Posix | WindowsHookShell::PowerShellKey(_) => posix_command,
            // A POSIX shell reads the first and last lines as comments. In PowerShell a carriage
            // return ends a comment, so `<#` and `#>` enclose the POSIX command.
            WindowsHookShell::PowerShell => format!(
                "#\r<#\n{}\n#> {}",
                posix_command.replace("$HOME/", "${HOME:-}/").replace("#>", "#''>"),
                self.build_powershell_command(hooks, stage)
            ),
            // `cmd` runs only the first line, which a POSIX shell reads up to `#`.
            WindowsHookShell::Cmd => {
                format!("cd . # 2>NUL & {}\n{posix_command}", self.format_invocation(stage))
            }
        }
    }

    pub(super) fn format_invocation(&self, stage: Stage) -> String {
        format_signature(self.tool, stage) + if self.scope == Scope::User { " --user" } else { "" }
    }

    fn build_posix_command(&self, hooks: &Hooks, stage: Stage) -> String {
        let search_path =
            format!("{NATIVE_BINARY_DIRECTORY}:$PATH:{}", INSTALL_DIRECTORIES.join(":"));
        let search_path = search_path.replace('~', "$HOME");
        let command = format!("PATH=\"{search_path}\" {}", self.format_invocation(stage));
        match stage {
            Stage::PreTool => {}
            // Exit code 2 postpones compaction.
            Stage::PreCompact => return format!("{command} || [ $? != 2 ] || exit 2"),
            // A failure at turn end makes some tools retry indefinitely.
            _ => return format!("{command} || true"),
        }

        let FallbackReplies { on_crash, on_missing, on_missing_exempt } =
            self.build_fallback_replies(hooks);
        let mut case_expression = "$?".to_owned();
        let mut case_arms = Vec::new();
        if let Some(reply) = on_missing_exempt {
            // Grok Build skips a hook that names an unset variable without a default.
            let expand_variable = |name| format!("${{{name}:-}}");
            case_expression += &format!(
                ":{}:{}",
                expand_variable(DISABLE_VARIABLE),
                self.tool.variables.cloud.map(expand_variable).unwrap_or_default()
            );
            case_arms.push(format!("127:off:*|127:*:?*) {}", render_reply(&reply)));
        }
        case_arms.push(format!("127*) {}", render_reply(&on_missing)));
        if on_crash.exit_code != 0 {
            case_arms.push(format!("{0}|{0}:*) exit {0}", on_crash.exit_code));
        }
        case_arms.push(format!("*) {}", render_reply(&on_crash)));
        format!("{command} || case \"{case_expression}\" in {};; esac", case_arms.join(";; "))
    }

    pub(super) fn build_fallback_replies(&self, hooks: &Hooks) -> FallbackReplies {
        let build_reply =
            |verdict| hooks.protocol.build_reply(Stage::PreTool, &Payload::default(), verdict);
        let warning = build_reply(Verdict::notice(NOT_INSTALLED_WARNING));
        let (on_missing, on_missing_exempt) = match self.scope {
            Scope::User => (build_reply(Verdict::allow()), None),
            Scope::Project if self.warn_when_missing => (warning, None),
            Scope::Project => {
                (build_reply(Verdict::deny(self.format_not_installed_denial())), Some(warning))
            }
        };
        FallbackReplies {
            on_crash: build_reply(Verdict::deny(CRASH_MESSAGE)),
            on_missing,
            on_missing_exempt,
        }
    }

    pub(super) fn format_not_installed_denial(&self) -> String {
        let install_hint =
            self.install_command.map(|install| format!(" ({install})")).unwrap_or_default();
        format!(
            "Blocked: this repository is guarded by Spine, and `spine` is not installed. \
             Ask the user to install it{install_hint}, or to start this tool with {DISABLE_VARIABLE}=off."
        )
    }
}

/// Returns shell commands that print `reply` and exit with its code.
fn render_reply(reply: &Reply) -> String {
    let mut commands = Vec::new();
    if !reply.stdout.is_empty() {
        // Some tools expand `$NAME` anywhere in their settings, inside quotes too.
        commands.push(format!(
            "printf %s '{}'",
            reply.stdout.replace('\'', r"\u0027").replace('$', r"\u0024")
        ));
    }
    if !reply.stderr.is_empty() {
        commands.push(format!("printf %s '{}' >&2", reply.stderr.replace('\'', r"'\''")));
    }
    commands.push(format!("exit {}", reply.exit_code));
    commands.join("; ")
}
