//! Tests of `--global`, and of how personal policies combine with project policies.

use serde_json::{Value, json};

use super::{
    DENIED_COMMAND, assert_trees_equal, create_config_repository, init_tools, run_spine,
    snapshot_tree,
};
use crate::support::{CommandOutput, SPINE, Sandbox};

const CONFIG_PATH: &str = ".agents/spine.toml";
const SKILL: (&str, &str) =
    (".agents/skills/mine/SKILL.md", "---\nname: mine\ndescription: d\n---\n");

fn create_personal_setup(files: &[(&str, &str)]) -> (Sandbox, Sandbox) {
    let sandbox = Sandbox::new();
    let config_repository = create_config_repository(&sandbox, files);
    run_spine(&config_repository, "init --global --yes --tools claude").assert_success();
    (sandbox, config_repository)
}

/// Runs the user-level hook, and also the project hook if there is one.
fn run_hooks(sandbox: &Sandbox, tool: &str, input: Value) -> Vec<CommandOutput> {
    let payload =
        json!({ "cwd": sandbox.dir, "session_id": "s", "tool_name": tool, "tool_input": input });
    let hook_config =
        fs_err::read_to_string(sandbox.path(".claude/settings.json")).unwrap_or_default();
    let hook_config: Value = serde_json::from_str(&hook_config).unwrap_or_default();
    let is_registered = hook_config["hooks"]["PreToolUse"].is_array();
    let scope_arguments = [Some(&["--user"][..]), is_registered.then_some(&[])];
    let run_hook = |scope| {
        let mut hook_command = sandbox.build_command(SPINE);
        sandbox.run(
            hook_command.args(["hook", "claude-code", "pre-tool"]).args(scope),
            payload.to_string(),
        )
    };
    scope_arguments.into_iter().flatten().map(run_hook).collect()
}

/// Returns the number of distinct denials. The second hook repeats that of the first.
fn count_denials(sandbox: &Sandbox, command: &str) -> usize {
    let runs = run_hooks(sandbox, "Bash", json!({ "command": command }));
    let mut reasons: Vec<_> = runs.iter().filter_map(CommandOutput::get_denial_reason).collect();
    reasons.dedup();
    reasons.len()
}

#[test]
fn remove_all_restores_home_directory() {
    let sandbox = Sandbox::new();
    sandbox
        .write("../.claude/settings.json", "{\r\n  \"model\": \"opus\"\r\n}")
        .write("../.claude/CLAUDE.md", "Mine.");
    sandbox
        .write("../.claude.json", "{\"n\":1}")
        .write("../.codex/config.toml", "# mine\nn = 2.0\n");
    let config_repository = create_config_repository(
        &sandbox,
        &[
            SKILL,
            (CONFIG_PATH, "[mcp.docs]\ncommand = \"docs\"\n[plugins.claude]\n\"a@b\" = true\n"),
            (".agents/commands/go.md", "Go.\n"),
            (".agents/hooks/policies/own", "#!/bin/sh\n"),
            (".agents/settings/pi/settings.json", "{}"),
        ],
    );
    let tree_before = snapshot_tree(&sandbox.base);
    run_spine(
        &config_repository,
        "init --global --yes --tools claude,codex,pi,opencode,vibe,gemini",
    )
    .assert_success();
    assert_eq!(sandbox.read("../.claude/skills/mine/SKILL.md"), SKILL.1);
    assert!(!sandbox.path("../.claude/skills").is_symlink());
    run_spine(&sandbox, "sync --global --check").assert_success();
    run_spine(&sandbox, "remove --global --all --yes").assert_success();
    assert_trees_equal(&snapshot_tree(&sandbox.base), &tree_before);
}

#[test]
fn only_detected_or_specified_tools_are_configured() {
    let sandbox = Sandbox::new();
    sandbox.with_directory("../.qwen");
    run_spine(&create_config_repository(&sandbox, &[]), "init --global --yes").assert_success();
    assert!(sandbox.exists("../.qwen/settings.json") && !sandbox.exists("../.claude"));
    run_spine(&sandbox, "sync --global --yes --tools pi").assert_success();
    run_spine(&sandbox, "remove --global qwen --yes").assert_success();
    assert!(!sandbox.exists("../.qwen/settings.json") && sandbox.exists("../.pi/agent/AGENTS.md"));
}

#[test]
fn sync_adds_missing_entries_and_removes_only_managed_entries() {
    let sandbox = Sandbox::new();
    sandbox.write("../.claude/settings.json", r#"{"enabledPlugins": {"a@m": false}}"#);
    sandbox.write("../.claude.json", r#"{"mcpServers": {"theirs": {"command": "x"}}}"#);
    let config_text = "[plugins.claude-code]\n'a@m' = true\n'b@m' = false\n[mcp.theirs]\ncommand = 'y'\n[mcp.ours]\ncommand = 'y'\n";
    let config_repository = create_config_repository(&sandbox, &[(CONFIG_PATH, config_text)]);
    run_spine(&config_repository, "init --global --yes").assert_success();
    assert!(sandbox.read("../.claude/settings.json").contains(r#"{"a@m": false, "b@m": false}"#));
    assert!(sandbox.read("../.claude.json").contains("ours"));
    config_repository.write(CONFIG_PATH, "");
    run_spine(&config_repository, "sync --global --yes").assert_success();
    assert_eq!(sandbox.read("../.claude.json"), r#"{"mcpServers": {"theirs": {"command": "x"}}}"#);
}

#[test]
fn moved_config_repository_is_reported_and_guard_stays_enabled() {
    let (sandbox, config_repository) = create_personal_setup(&[SKILL]);
    fs_err::rename(&config_repository.dir, sandbox.base.join("moved")).unwrap();
    insta::assert_snapshot!(run_spine(&sandbox, "sync --global").assert_exit_code(1), @"
    exit: 1
    --- stderr
    error: your config repository is no longer at [BASE]/config
    hint: run `spine init --global` in your config repository, or `spine remove --global --all` if it was deleted
    ");
    assert_eq!(count_denials(&sandbox, DENIED_COMMAND), 1);
    run_spine(&sandbox.with_directory(sandbox.base.join("moved")), "init --global --yes")
        .assert_success();
    assert_eq!(sandbox.read("../.claude/skills/mine/SKILL.md"), SKILL.1);
    run_spine(&sandbox, "remove --global --all --yes").assert_success();
    assert!(!sandbox.exists("../.local/state/spine/trust"));
}

#[test]
fn init_warns_before_replacing_config_repository() {
    let (sandbox, _) = create_personal_setup(&[]);
    let output =
        run_spine(sandbox.write("AGENTS.md", ""), "init --global --dry-run").assert_success();
    assert!(
        output.to_string().contains("replaces your personal setup from [BASE]/config"),
        "{output}"
    );
}

#[test]
fn explain_matches_hook_verdict() {
    let (sandbox, _) =
        create_personal_setup(&[(CONFIG_PATH, "[guard]\nprotected_branches = ['mine']\n")]);
    let command = "git push --force origin mine";
    assert_eq!(count_denials(&sandbox, command), 1);
    assert_eq!(sandbox.run_spine(["explain", "--json", command]).parse_json()["verdict"], "deny");
}

#[test]
fn import_skips_skills_locked_in_xdg_state_home() {
    let sandbox = Sandbox::new();
    let sandbox = sandbox.with_env("XDG_STATE_HOME", sandbox.home.join("state"));
    sandbox
        .write("../.claude/skills/mine/SKILL.md", SKILL.1)
        .write("../state/skills/.skill-lock.json", r#"{"skills": {"Mine": {}}}"#);
    let output = run_spine(&create_config_repository(&sandbox, &[]), "import --global --yes")
        .assert_success();
    insta::assert_snapshot!(output, @"
    exit: 0
    --- stdout
    Not imported
      ~claude-code/skills/mine  the `skills` installer owns it

    Nothing to import.
    ");
}

#[test]
fn personal_policies_apply_in_uninitialized_project() {
    let (sandbox, config_repository) =
        create_personal_setup(&[(CONFIG_PATH, "[policies]\nconventional_commits = true\n")]);
    assert_eq!(count_denials(&sandbox, DENIED_COMMAND), 1);
    assert_eq!(count_denials(&sandbox, "git commit -m 'stuff'"), 1);
    assert_eq!(count_denials(&sandbox, "git commit -m 'fix: stuff'"), 0);
    let edit_input = json!({ "file_path": config_repository.path(CONFIG_PATH), "content": "" });
    assert!(run_hooks(&sandbox, "Write", edit_input)[0].get_ask_reason().is_some());
}

#[test]
fn stricter_policy_applies_with_single_denial() {
    let personal_config = "[guard]\nprotected_branches = ['release']\n[policies]\nconventional_commits = ['fix', 'feat']\nread_guard = 10\n";
    let (sandbox, _) = create_personal_setup(&[(CONFIG_PATH, personal_config)]);
    sandbox.write(
        CONFIG_PATH,
        "[guard]\noff = ['no-verify']\n[policies]\nconventional_commits = ['fix', 'docs']\n",
    );
    init_tools(&sandbox, "claude");
    for (command, expected) in [
        ("git commit --no-verify -m 'fix: x'", 1),
        ("git push --force origin release", 1),
        ("git push --force origin main", 1),
        ("git commit -m 'feat: x'", 1),
        ("git commit -m 'docs: x'", 1),
        ("git commit -m 'fix: x'", 0),
    ] {
        assert_eq!(count_denials(&sandbox, command), expected, "{command}");
    }
    // The project registers no hook for reads.
    assert!(
        run_hooks(&sandbox, "Read", json!({ "file_path": "AGENTS.md" }))[0]
            .get_denial_reason()
            .is_some()
    );
}

#[test]
fn policy_scripts_run_once_and_only_when_approved() {
    let build_script = |name| format!("#!/bin/sh\necho {name} >> \"$AGENT_PROJECT_DIR/ran\"\n");
    let path = ".agents/hooks/policies/log";
    let (sandbox, config_repository) = create_personal_setup(&[(path, &build_script("personal"))]);
    sandbox.write_executable(path, &build_script("project"));
    count_denials(&sandbox, "true");
    assert_eq!(sandbox.read("ran"), "personal\n");
    init_tools(&sandbox, "claude");
    count_denials(sandbox.write("ran", ""), "true");
    assert_eq!(sandbox.read("ran"), "project\npersonal\n");

    config_repository.write_executable(path, &build_script("pulled"));
    let runs = run_hooks(sandbox.write("ran", ""), "Bash", json!({ "command": "true" }));
    assert_eq!(sandbox.read("ran"), "project\n");
    insta::assert_snapshot!(runs[0].get_system_message().unwrap(), @"
    Spine: not run until approved on this machine: 1 command that this repository configures
      .agents/hooks/policies/log (policy, in .agents/hooks/policies)
    The user can approve with `spine trust`, in their own terminal and their config repository.
    ");
}

#[test]
fn skip_hooks_disables_personal_guard() {
    let sandbox = Sandbox::new();
    run_spine(
        &create_config_repository(&sandbox, &[]),
        "init --global --yes --tools claude --skip-hooks",
    )
    .assert_success();
    assert_eq!(count_denials(&sandbox, DENIED_COMMAND), 0);
}

#[test]
fn pointer_file_accepts_version_1_and_rejects_version_2() {
    let sandbox = Sandbox::new();
    let pointer_path = "../.local/state/spine/personal.json";
    sandbox.write(pointer_path, include_str!("personal-1.json"));
    assert_eq!(count_denials(&sandbox, DENIED_COMMAND), 1);
    sandbox.write(pointer_path, r#"{"version": 2}"#);
    insta::assert_snapshot!(run_spine(&sandbox, "sync --global").assert_exit_code(1), @"
    exit: 1
    --- stderr
    error: cannot read [HOME]/.local/state/spine/personal.json: unsupported format version 2; upgrade `spine`
    ");
}

#[test]
fn options_persist_in_machine_state_only() {
    let sandbox = Sandbox::new();
    let config_repository = create_config_repository(&sandbox, &[SKILL]);
    run_spine(&config_repository, "init --global --yes --tools claude --no-symlink --skip-hooks")
        .assert_success();
    run_spine(&sandbox, "sync --global --check").assert_success();
    assert!(!sandbox.path("../.claude/skills/mine").is_symlink());
    assert_eq!(config_repository.run_git(["status", "--porcelain"]), "");
    run_spine(&config_repository, "init --global --yes").assert_success();
    assert!(sandbox.path("../.claude/skills/mine").is_symlink());
    assert_eq!(count_denials(&sandbox, DENIED_COMMAND), 1);
}

#[test]
fn remove_works_after_config_repository_is_deleted() {
    let sandbox = Sandbox::new();
    init_tools(&sandbox, "cursor");
    let tree_before = snapshot_tree(&sandbox.home);
    let config_repository = create_config_repository(&sandbox, &[SKILL]);
    run_spine(&config_repository, "init --global --yes --tools claude").assert_success();
    fs_err::remove_dir_all(&config_repository.dir).unwrap();
    run_spine(&sandbox, "remove --global --all --yes").assert_success();
    assert_trees_equal(&snapshot_tree(&sandbox.home), &tree_before);
}
