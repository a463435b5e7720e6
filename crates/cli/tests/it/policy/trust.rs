use serde_json::json;

use super::create_project_with_policies;
use crate::support::{CommandOutput, Sandbox, bind_snapshot_filters};

/// Configures a gate that creates the file `marker` in the home directory when it runs.
fn configure_gate(sandbox: &Sandbox, marker: &str) {
    sandbox.write(".agents/quality.toml", format!("[[gate]]\ntypecheck = 'touch ~/{marker}'"));
}

fn has_marker(sandbox: &Sandbox, marker: &str) -> bool {
    sandbox.home.join(marker).exists()
}

fn run_user_hook(sandbox: &Sandbox, event: &str, command: &str) -> CommandOutput {
    let payload = json!({ "tool_name": "Bash", "tool_input": { "command": command } });
    sandbox.run_hook_with_arguments(&["claude-code", event, "--user"], payload)
}

#[test]
fn project_hook_trusts_only_initial_commands() {
    let sandbox = Sandbox::with_config("");
    configure_gate(&sandbox, "first");
    sandbox.write_as_agent("a.txt", "").send_turn_end("");
    assert!(has_marker(&sandbox, "first"));

    configure_gate(&sandbox, "later");
    assert_eq!(
        sandbox.send_turn_end("").get_system_message().unwrap(),
        "Spine: not run until approved on this machine: 1 command that this repository configures\n  \
         touch ~/later (typecheck, in .agents/quality.toml)\n\
         The user can approve with `spine trust`, in their own terminal."
    );
    assert!(!has_marker(&sandbox, "later"));
    sandbox.grant_trust().send_turn_end("");
    assert!(has_marker(&sandbox, "later"));
}

#[test]
fn user_hook_runs_no_commands_from_untrusted_repository() {
    let sandbox = create_project_with_policies("rewriter = 'touch ~/rewriter #'");
    configure_gate(&sandbox, "gate");
    let write_file = || sandbox.write("a.txt", "");
    sandbox.run_as_agent_with_hook(&["claude-code", "--user"], "", write_file);
    sandbox.write_executable(".agents/hooks/policies/a", "#!/bin/sh\ntouch ~/policy\n");
    let run_hooks = || {
        let notices = ["pre-tool", "turn-end"]
            .map(|event| run_user_hook(&sandbox, event, "ls").get_system_message());
        (
            ["rewriter", "gate", "policy"].map(|marker| has_marker(&sandbox, marker)),
            notices.map(|notice| notice.is_some()),
        )
    };
    assert_eq!(run_hooks(), ([false; 3], [true; 2]));
    sandbox.grant_trust();
    assert_eq!(run_hooks(), ([true; 3], [false; 2]));
}

#[test]
fn untrusted_repository_can_enable_but_not_disable_policies() {
    let sandbox = create_project_with_policies("protect = false\nconventional_commits = true");
    let is_denied =
        |command| run_user_hook(&sandbox, "pre-tool", command).get_denial_reason().is_some();
    assert!(is_denied("spine trust") && is_denied("git commit -m wip"));
    sandbox.grant_trust();
    assert!(!is_denied("spine trust"));
}

#[test]
fn gate_command_requires_approval_or_trust_flag() {
    let sandbox = Sandbox::with_config("");
    configure_gate(&sandbox, "gate");
    insta::assert_snapshot!(sandbox.run_spine(["gate"]));
    sandbox.run_spine(["trust"]).assert_exit_code(1);
    assert!(!has_marker(&sandbox, "gate"));
    sandbox.run_spine(["gate", "--trust"]).assert_success();
    assert!(has_marker(&sandbox, "gate"));
    sandbox.run_spine(["trust", "--check"]).assert_exit_code(1);
}

#[test]
fn trust_check_escapes_control_characters() {
    let sandbox =
        create_project_with_policies(r#"rewriter = "touch a\r\u001b[2Kecho \u202e'größe'""#);
    insta::assert_snapshot!(sandbox.run_spine(["trust", "--check"]));
}

#[test]
fn trust_is_shared_by_worktrees_and_reset_by_move() {
    let sandbox = create_project_with_policies("rewriter = 'true'");
    sandbox.grant_trust().run_spine(["worktree", "create", "a"]).assert_success();
    sandbox.with_directory(".worktrees/a").run_spine(["trust", "--check"]).assert_success();
    fs_err::rename(&sandbox.dir, sandbox.home.join("moved")).unwrap();
    sandbox
        .with_directory(sandbox.home.join("moved"))
        .run_spine(["trust", "--check"])
        .assert_exit_code(1);
}

#[test]
fn hook_does_not_restore_revoked_trust() {
    let sandbox = Sandbox::with_config("");
    configure_gate(&sandbox, "gate");
    sandbox.grant_trust().run_spine(["trust", "--revoke"]).assert_success();
    assert!(
        sandbox.write_as_agent("a.txt", "").send_turn_end("").get_system_message().is_some()
            && !has_marker(&sandbox, "gate")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn hook_does_not_grant_declined_trust() {
    let sandbox = Sandbox::with_config("");
    configure_gate(&sandbox, "gate");
    let script_arguments = ["--quiet", "--return", "--command", "spine trust", "/dev/null"];
    let output = sandbox
        .run(sandbox.build_command("script").args(script_arguments), "n")
        .assert_exit_code(1);
    assert!(output.stdout.contains("Trust this repository"), "{output}");
    assert!(
        sandbox.write_as_agent("a.txt", "").send_turn_end("").get_system_message().is_some()
            && !has_marker(&sandbox, "gate")
    );
}

#[test]
fn trust_record_accepts_version_1_and_rejects_version_2() {
    let _filters = bind_snapshot_filters();
    let sandbox = create_project_with_policies("rewriter = 'true'");
    let record_paths =
        fs_err::read_dir(sandbox.grant_trust().home.join(".local/state/spine/trust")).unwrap();
    let mut record_paths = record_paths.map(|entry| entry.unwrap().path());
    let record_path = record_paths.find(|path| path.extension().is_some()).unwrap();
    let record_json = include_str!("trust-1.json");
    let report = sandbox
        .write(&record_path, record_json)
        .run_spine(["trust", "--check", "--json"])
        .assert_success()
        .parse_json();
    assert_eq!(
        (&report["trusted"], &report["commands"][0]["approved"]),
        (&json!(true), &json!(true))
    );
    sandbox.write(&record_path, record_json.replace("\"version\": 1", "\"version\": 2"));
    insta::assert_snapshot!(sandbox.run_spine(["trust", "--yes"]), @"
    exit: 1
    --- stderr
    error: cannot read [HOME]/.local/state/spine/trust/[HASH].json: unsupported format version 2; upgrade `spine`
    ");
}
