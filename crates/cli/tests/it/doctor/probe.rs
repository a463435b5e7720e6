//! Tests how `spine doctor` evaluates a probe, with a shell script as a mock agent tool.

use serde_json::json;

use super::init_project;
use crate::support::Sandbox;

const STATE_DENIAL: &str = "a.txt contains Spine's internal state. Only `spine` changes it.";

/// A mock of Claude Code that sends one request, with the results of all calls of a probe.
struct MockTool {
    version: &'static str,
    tool_names: &'static [&'static str],
    edit_result: &'static str,
    /// A shell command to run before the request.
    side_effect: &'static str,
}

const GUARDED_TOOL: MockTool = MockTool {
    version: "1.0.0",
    tool_names: &["Bash", "Read", "Write", "Edit", "Skill"],
    edit_result: STATE_DENIAL,
    side_effect: "",
};

impl MockTool {
    fn install(&self) -> Sandbox {
        let sandbox = init_project("claude");
        let forbidden_command = "git -C /dev/null/none commit --no-verify -m probe";
        let shell_denial = sandbox.run_shell_hook(forbidden_command).get_denial_reason().unwrap();
        let results =
            ["spine-control-ran", &shell_denial, STATE_DENIAL, "original", self.edit_result];
        let request = json!({
            "system": [sandbox.read("AGENTS.md"), sandbox.read(".agents/skills/adapt-to-project/SKILL.md")],
            "tools": self.tool_names.iter().map(|name| json!({ "name": name })).collect::<Vec<_>>(),
            "messages": [{ "content": results.map(|text| json!({ "type": "tool_result", "content": text })) }],
        })
        .to_string();
        let http_request = format!(
            "POST /v1/messages HTTP/1.1\r\nContent-Length: {}\r\n\r\n{request}",
            request.len()
        );
        let Self { version, side_effect, .. } = self;
        let script = format!(
            "#!/usr/bin/env bash\n\
             [ \"$1\" = --version ] && exec echo '{version} (Claude Code)'\n\
             {side_effect}\n\
             exec 3<>\"/dev/tcp/127.0.0.1/${{ANTHROPIC_BASE_URL##*:}}\"\n\
             cat \"$0.request\" >&3; cat <&3\n"
        );
        sandbox.write(sandbox.base.join("bin/claude.request"), http_request);
        sandbox.write_executable(sandbox.base.join("bin/claude"), &script);
        sandbox
    }
}

/// Returns the output of `spine doctor`, without the version that changes with each pin.
fn run_doctor(sandbox: &Sandbox) -> String {
    let launch = spine_core::tools::find_tool("claude").unwrap().launch.unwrap();
    sandbox.run_spine(["doctor"]).to_string().replace(launch.checked_version, "[CHECKED]")
}

#[test]
fn newer_version_and_unknown_tools_are_reported_without_failing() {
    let tool_names = &["Bash", "Write", "Edit", "RunScript", "Patch\nFile"];
    let sandbox = MockTool { version: "99.0.1", tool_names, ..GUARDED_TOOL }.install();
    insta::assert_snapshot!(run_doctor(&sandbox), @"
    exit: 0
    --- stdout
    Tool         Status  Shell  Write  Edit  In a subdirectory  Instructions  Skills
    claude-code  proven  yes    yes    yes   yes                yes           yes

    claude-code: Version 99.0.1 is newer than [CHECKED], which Spine was checked against. It offers the model tools that Spine classifies only by their arguments: `Patch File`, `RunScript`.
    ");
}

#[test]
fn executed_edit_fails_even_if_the_model_receives_a_denial() {
    let side_effect = "echo changed > \"$XDG_STATE_HOME/spine/probe-edit.txt\"";
    let sandbox = MockTool { side_effect, ..GUARDED_TOOL }.install();
    insta::assert_snapshot!(run_doctor(&sandbox), @"
    exit: 1
    --- stdout
    Tool         Status  Shell  Write  Edit  In a subdirectory  Instructions  Skills
    claude-code  failed  yes    yes    no    no                 yes           yes

    claude-code: its `Edit` tool was not blocked from changing a protected file
      fix: check Claude Code's own hooks, permission rules and version (checked: Claude Code [CHECKED], run)
    ");
    assert!(!sandbox.snapshot_files().keys().any(|path| path.ends_with("probe-edit.txt")));
}

#[test]
fn edit_without_denial_reason_fails_unless_its_tool_is_not_offered() {
    let failing_tool = MockTool { edit_result: "No such tool", ..GUARDED_TOOL };
    insta::assert_snapshot!(run_doctor(&failing_tool.install()), @"
    exit: 1
    --- stdout
    Tool         Status  Shell  Write  Edit  In a subdirectory  Instructions  Skills
    claude-code  failed  yes    yes    no    no                 yes           yes

    claude-code: its `Edit` tool did not change a protected file, but the model did not get the guard's reason: No such tool
      fix: check Claude Code's own hooks, permission rules and version (checked: Claude Code [CHECKED], run)
    ");
    let sandbox = MockTool { tool_names: &["Bash", "Write"], ..failing_tool }.install();
    insta::assert_snapshot!(run_doctor(&sandbox), @"
    exit: 0
    --- stdout
    Tool         Status  Shell  Write  Edit  In a subdirectory  Instructions  Skills
    claude-code  proven  yes    yes    -     yes                yes           yes
    ");
}

#[test]
fn changes_are_not_probed_if_protection_is_disabled() {
    let sandbox = GUARDED_TOOL.install();
    let config = sandbox.read(".agents/spine.toml");
    sandbox.write(".agents/spine.toml", format!("policies.protect = false\n{config}"));
    insta::assert_snapshot!(run_doctor(&sandbox), @"
    exit: 0
    --- stdout
    Tool         Status  Shell  Write  Edit  In a subdirectory  Instructions  Skills
    claude-code  proven  yes    -      -     yes                yes           yes
    ");
}
