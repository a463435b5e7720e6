//! Tests of the user-level changes that the plan lists under "On this machine".

use serde_json::json;

use super::{
    DENIED_COMMAND, assert_trees_equal, create_config_repository, init_tools, run_spine,
    snapshot_tree,
};
use crate::output::select_lines;
use crate::support::{SPINE, Sandbox};

fn create_sandbox_with_tool_directory(directory: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.with_directory(sandbox.home.join(directory));
    sandbox
}

#[test]
fn codex_trust_is_granted_only_to_spine_hooks() {
    let sandbox = create_sandbox_with_tool_directory(".codex");
    let user_hooks = json!({ "hooks": { "PreToolUse": [{ "hooks": [{ "type": "command", "command": "theirs" }] }] } });
    sandbox.write(".codex/hooks.json", user_hooks.to_string());
    let output = init_tools(&sandbox, "codex");
    insta::assert_snapshot!(select_lines(&output, &["On this machine", "trust"]), @"
    On this machine
    create  ~/.codex/config.toml  trust in Spine's hooks for codex
    codex: Codex runs this repository's hooks only once you trust the directory: start it in this directory and accept its trust prompt
    ");
    let config = sandbox.read("../.codex/config.toml");
    assert!(config.contains("/my project/.codex/hooks.json:pre_tool_use:1:0\"]\ntrusted_hash = "));
    assert!(
        !config.contains("my project/.codex/hooks.json:pre_tool_use:0:0")
            && !config.contains("projects"),
        "{config}"
    );
}

#[test]
fn modified_hook_is_not_trusted_despite_lock_entry() {
    let sandbox = create_sandbox_with_tool_directory(".codex");
    run_spine(&sandbox, "init --yes --tools codex --no-machine").assert_success();
    assert!(!sandbox.exists("../.codex/config.toml"));
    run_spine(&sandbox, "sync --check").assert_success();
    sandbox.write(
        ".codex/hooks.json",
        sandbox.read(".codex/hooks.json").replace("pre-tool", "pre-tool; echo"),
    );
    run_spine(&sandbox, "sync --yes").assert_success();
    let config = sandbox.read("../.codex/config.toml");
    assert!(
        config.contains("my project/.codex/hooks.json:stop:")
            && !config.contains("my project/.codex/hooks.json:pre_tool_use:"),
        "{config}"
    );
}

#[test]
fn user_hook_is_removed_with_last_repository() {
    let first_project = create_sandbox_with_tool_directory(".claude");
    let second_project = first_project.with_directory("../two");
    second_project.run_git(["init", "--quiet"]);
    let tree_before = snapshot_tree(&first_project.home);
    init_tools(&first_project, "claude,gemini");
    init_tools(&second_project, "claude");
    assert!(!first_project.exists("../.gemini"));
    run_spine(&first_project, "remove --all --yes").assert_success();
    assert_eq!(
        first_project.read("../.claude/settings.json").matches("pre-tool --user ||").count(),
        1
    );
    run_spine(&second_project, "remove --all --yes").assert_success();
    assert_trees_equal(&snapshot_tree(&first_project.home), &tree_before);
}

#[test]
fn environment_variable_overrides_tool_directory() {
    let sandbox = create_sandbox_with_tool_directory("moved");
    init_tools(&sandbox.with_env("CLAUDE_CONFIG_DIR", sandbox.home.join("moved")), "claude");
    assert!(sandbox.exists("../moved/settings.json") && !sandbox.exists("../.claude"));
}

#[test]
fn invalid_user_config_is_reported_with_full_path() {
    let sandbox = Sandbox::new();
    sandbox.write("../.claude/settings.json", "{\n]");
    let output = run_spine(&sandbox, "init --yes --tools claude");
    insta::assert_snapshot!(output, @"
    exit: 1
    --- stderr
    error: [HOME]/.claude/settings.json:2: not valid JSON: unexpected token in object
    hint: nothing was changed; fix the file, or pass --no-machine
    ");
    assert!(!sandbox.exists(".agents"));
}

#[test]
fn user_hook_applies_even_if_codex_trusts_project_hook() {
    let sandbox = create_sandbox_with_tool_directory(".codex");
    sandbox.write(
        "../.codex/config.toml",
        format!("[projects.{:?}]\ntrust_level = \"trusted\"\n", sandbox.dir),
    );
    run_spine(&create_config_repository(&sandbox, &[]), "init --global --yes").assert_success();
    run_spine(&sandbox, "init --yes --tools codex --no-machine").assert_success();
    let payload = json!({ "cwd": sandbox.dir, "tool_name": "Bash", "tool_input": { "command": DENIED_COMMAND } });
    let is_denied = || {
        let mut hook_command = sandbox.build_command(SPINE);
        sandbox
            .run(hook_command.args(["hook", "codex", "pre-tool", "--user"]), payload.to_string())
            .get_denial_reason()
            .is_some()
    };
    assert!(is_denied());
    run_spine(&sandbox, "sync --yes").assert_success();
    assert!(is_denied());
}
