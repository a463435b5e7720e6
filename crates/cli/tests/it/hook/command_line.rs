//! Runs each tool's hook command line in a real shell, with and without a working `spine`
//! executable.

use spine_core::hook::{Stage, Trigger, Verdict};
use spine_core::tools::hook_config::{HookConfig, Scope};
use spine_core::tools::protocol::Payload;
use spine_core::tools::{self, HookLayout, Hooks, WindowsHookShell};

use super::DENIED_COMMAND;
use crate::support::{CommandOutput, SPINE, Sandbox};

fn list_hook_configs() -> impl Iterator<Item = (HookConfig<'static>, &'static Hooks)> {
    tools::ALL.iter().filter_map(|tool| {
        let hooks =
            tool.hooks.as_ref().filter(|hooks| !matches!(hooks.layout, HookLayout::Plugin(_)))?;
        let triggers = &[Trigger::BeforeShell];
        Some((
            HookConfig {
                tool,
                scope: Scope::Project,
                triggers,
                install_command: None,
                warn_when_missing: false,
            },
            hooks,
        ))
    })
}

fn run_hook_command(
    sandbox: &Sandbox,
    hook_config: HookConfig,
    hooks: &Hooks,
    command: &str,
) -> CommandOutput {
    let payload = Payload::build_shell_payload(hooks, &sandbox.dir, command);
    sandbox.run(
        sandbox
            .build_command("/bin/sh")
            .args(["-c", &hook_config.build_command(hooks, Stage::PreTool)]),
        payload.to_string(),
    )
}

/// Returns `true` if `run` has the exit code and output format of a denial in `hooks.protocol`,
/// with any reason.
fn is_denial(run: &CommandOutput, hooks: &Hooks) -> bool {
    let shell_payload = Payload::build_shell_payload(hooks, "/".as_ref(), "ls").to_string();
    // The fallback replies in the hook command are built without a payload.
    let payloads = [Payload::parse(shell_payload.as_bytes()).unwrap(), Payload::default()];
    let is_json = run.stdout.is_empty() || run.parse_json().is_object();
    is_json
        && payloads.iter().any(|payload| {
            let denial =
                hooks.protocol.build_reply(Stage::PreTool, payload, Verdict::deny("REASON"));
            let expected_prefix = denial.stdout.split("REASON").next().unwrap();
            run.code == Some(denial.exit_code.into()) && run.stdout.starts_with(expected_prefix)
        })
}

fn create_sandbox_without_spine() -> Sandbox {
    Sandbox::with_config("").with_env("PATH", "/nowhere")
}

#[test]
fn deny_and_allow_responses_use_tool_protocol() {
    let sandbox = Sandbox::with_config("");
    for (hook_config, hooks) in list_hook_configs() {
        let denied_run = run_hook_command(&sandbox, hook_config, hooks, DENIED_COMMAND);
        assert!(
            is_denial(&denied_run, hooks) && denied_run.to_string().contains("--no-verify"),
            "{}: {denied_run}",
            hook_config.tool.id
        );
        let allow_response =
            hooks.protocol.build_reply(Stage::PreTool, &Payload::default(), Verdict::allow());
        assert_eq!(
            run_hook_command(&sandbox, hook_config, hooks, "ls").assert_success().stdout,
            allow_response.stdout
        );
    }
}

#[test]
fn missing_executable_denies_and_escapes_install_setting() {
    let sandbox = create_sandbox_without_spine();
    let install_command = "brew install 'spine' $(touch ran) `touch ran` \\n 100%s \"$HOME\"";
    for (hook_config, hooks) in list_hook_configs() {
        let output = run_hook_command(
            &sandbox,
            HookConfig { install_command: Some(install_command), ..hook_config },
            hooks,
            "ls",
        );
        assert!(is_denial(&output, hooks), "{}: {output}", hook_config.tool.id);
        let json_string = serde_json::to_string(install_command).unwrap();
        let is_printed = output.stderr.contains(install_command)
            || output.parse_json().to_string().contains(&json_string[1..json_string.len() - 1]);
        assert!(is_printed && !sandbox.exists("ran"), "{}: {output}", hook_config.tool.id);
    }
}

#[test]
fn missing_executable_only_warns_when_configured() {
    let sandbox = create_sandbox_without_spine();
    for (hook_config, hooks) in list_hook_configs() {
        let mut runs = vec![
            run_hook_command(&sandbox.with_env("SPINE_HOOKS", "off"), hook_config, hooks, "ls"),
            run_hook_command(
                &sandbox,
                HookConfig { warn_when_missing: true, ..hook_config },
                hooks,
                "ls",
            ),
            run_hook_command(
                &sandbox,
                HookConfig { scope: Scope::User, ..hook_config },
                hooks,
                "ls",
            ),
        ];
        runs.extend(hook_config.tool.variables.cloud.map(|name| {
            run_hook_command(&sandbox.with_env(name, "true"), hook_config, hooks, "ls")
        }));
        for run in runs {
            assert!(
                !is_denial(&run, hooks) && run.code == Some(0),
                "{}: {run}",
                hook_config.tool.id
            );
        }
    }
}

#[test]
fn crash_denies_tool_call_but_not_turn_end() {
    let sandbox = create_sandbox_without_spine();
    sandbox.write_executable("../.local/bin/spine", "#!/bin/sh\nkill -KILL $$\n");
    for (hook_config, hooks) in list_hook_configs() {
        let output = run_hook_command(
            &sandbox,
            HookConfig { warn_when_missing: true, ..hook_config },
            hooks,
            "ls",
        );
        assert!(is_denial(&output, hooks), "{}: {output}", hook_config.tool.id);
        let turn_end = sandbox.run(
            sandbox
                .build_command("/bin/sh")
                .args(["-c", &hook_config.build_command(hooks, Stage::TurnEnd)]),
            "{}",
        );
        assert_eq!(turn_end.assert_success().stdout, "");
    }
}

#[test]
fn executable_is_found_in_cargo_bin_directory() {
    let sandbox = create_sandbox_without_spine();
    sandbox.create_symlink("../.cargo/bin/spine", SPINE);
    let (hook_config, hooks) = list_hook_configs().next().unwrap();
    assert_eq!(run_hook_command(&sandbox, hook_config, hooks, "ls").assert_success().stdout, "");
}

/// Grok Build skips a hook that names an unset variable, including one in another tool's file.
#[test]
fn commands_that_grok_runs_name_only_path_without_default() {
    let variable = regex::Regex::new(r"\$([A-Za-z_]\w*|\{\w+\})").unwrap();
    let is_run_by_grok = |id| ["grok", "claude-code", "cursor"].contains(&id);
    for (hook_config, hooks) in
        list_hook_configs().filter(|(config, _)| is_run_by_grok(config.tool.id))
    {
        for stage in Stage::ALL {
            let command = hook_config.build_command(hooks, stage);
            let names: Vec<_> = variable.find_iter(&command).map(|name| name.as_str()).collect();
            assert_eq!(names, ["$PATH"], "{command}");
        }
    }
}

#[test]
#[ignore = "run with scripts/powershell-tests"]
#[expect(clippy::disallowed_methods, reason = "only tests read this environment variable")]
fn powershell_commands_reply_like_posix_commands() {
    let powershell = std::env::var("SPINE_PWSH_DIRECTORY").unwrap() + "/pwsh";
    let crashing_sandbox = create_sandbox_without_spine();
    crashing_sandbox.write_executable("../.local/state/spine/bin/spine", "#!/bin/sh\nexit 1\n");
    let sandboxes = [
        Sandbox::with_config(""),
        create_sandbox_without_spine(),
        create_sandbox_without_spine().with_env("SPINE_HOOKS", "off"),
        crashing_sandbox,
    ];
    for (hook_config, hooks) in list_hook_configs() {
        let hook_config =
            HookConfig { install_command: Some("a 'b' \u{2019}c #> $(d)\ne"), ..hook_config };
        let command = match hooks.windows_shell {
            WindowsHookShell::PowerShell => hook_config.build_command(hooks, Stage::PreTool),
            WindowsHookShell::PowerShellKey(_) => {
                hook_config.build_powershell_command(hooks, Stage::PreTool)
            }
            WindowsHookShell::Posix | WindowsHookShell::Cmd => continue,
        };
        for sandbox in &sandboxes {
            let payload = Payload::build_shell_payload(hooks, &sandbox.dir, DENIED_COMMAND);
            let mut shell = sandbox.build_command(&powershell);
            shell
                .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
                .env("POWERSHELL_TELEMETRY_OPTOUT", "1");
            shell.args(["-NoProfile", "-NonInteractive", "-Command", &command]);
            let summarize =
                |run: CommandOutput| (run.code, run.stdout.parse::<serde_json::Value>().ok());
            assert_eq!(
                summarize(sandbox.run(&mut shell, payload.to_string())),
                summarize(run_hook_command(sandbox, hook_config, hooks, DENIED_COMMAND)),
                "{}",
                hook_config.tool.id
            );
        }
    }
}
