//! One event may reach several Spine hooks. The first evaluates it, in the calling tool's protocol.

use serde_json::{Value, json};

use super::DENIED_COMMAND;
use crate::support::{SPINE, Sandbox};

const PROJECT_HOOK: &[&str] = &["claude-code", "pre-tool"];
const USER_HOOK: &[&str] = &["claude-code", "pre-tool", "--user"];

fn init_project(tools: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("../.claude/settings.json", "{}").write("../.codex/config.toml", "");
    sandbox.run_spine(["init", "--yes", "--tools", tools]).assert_success();
    sandbox
}

fn run_hook(sandbox: &Sandbox, arguments: &[&str], extra_fields: Value) -> String {
    let mut payload = json!({ "cwd": sandbox.dir, "session_id": "session", "tool_name": "Bash", "tool_input": { "command": DENIED_COMMAND } });
    payload.as_object_mut().unwrap().extend(extra_fields.as_object().unwrap().clone());
    sandbox
        .run(sandbox.build_command(SPINE).arg("hook").args(arguments), payload.to_string())
        .assert_success()
        .stdout
}

fn count_logged_denials(sandbox: &Sandbox) -> usize {
    let log = sandbox.run_spine(["log", "--json"]).assert_success().stdout;
    log.matches("\"denial\"").count()
}

#[test]
fn inherited_hook_denies_in_caller_protocol_even_if_native_hook_is_configured() {
    let sandbox = init_project("claude,cursor,copilot");
    let cursor_reply =
        run_hook(&sandbox, PROJECT_HOOK, json!({ "cursor_version": "3", "tool_name": "Shell" }));
    assert!(cursor_reply.starts_with(r#"{"permission":"deny""#), "{cursor_reply}");
    let copilot_sandbox = sandbox.with_env("COPILOT_PROJECT_DIR", &sandbox.dir);
    let copilot_reply = run_hook(&copilot_sandbox, PROJECT_HOOK, json!({}));
    assert!(copilot_reply.starts_with(r#"{"permissionDecision":"deny""#), "{copilot_reply}");
}

#[test]
fn user_hook_denies_in_project_but_not_elsewhere() {
    let sandbox = init_project("claude");
    for directory in [sandbox.clone(), sandbox.with_directory("src")] {
        assert!(run_hook(&directory, USER_HOOK, json!({})).contains("rule no-verify"));
    }
    assert_eq!(
        run_hook(&sandbox.with_directory(sandbox.base.join("elsewhere")), USER_HOOK, json!({})),
        ""
    );
}

#[test]
fn each_call_is_evaluated_once_in_any_order_of_hooks() {
    let sandbox = init_project("claude");
    let calls: [&[&[&str]]; 4] =
        [&[PROJECT_HOOK, USER_HOOK], &[USER_HOOK, PROJECT_HOOK], &[USER_HOOK], &[USER_HOOK]];
    for (index, hooks) in calls.into_iter().enumerate() {
        for hook in hooks {
            assert!(run_hook(&sandbox, hook, json!({})).contains("rule no-verify"));
        }
        assert_eq!(count_logged_denials(&sandbox), index + 1);
    }
    run_hook(&sandbox, PROJECT_HOOK, json!({ "tool_use_id": "first" }));
    run_hook(&sandbox, PROJECT_HOOK, json!({ "tool_use_id": "second" }));
    let denial_count = count_logged_denials(&sandbox);
    run_hook(&sandbox, USER_HOOK, json!({ "tool_use_id": "third" }));
    assert_eq!(count_logged_denials(&sandbox), denial_count + 1);
}

#[test]
fn one_grant_allows_call_in_both_hooks() {
    let sandbox = init_project("claude");
    let run_both_hooks = || {
        [PROJECT_HOOK, USER_HOOK].map(|hook| run_hook(&sandbox, hook, json!({})).contains("deny"))
    };
    assert_eq!(run_both_hooks(), [true, true]);
    sandbox.run_spine(["allow-once", "--yes"]).assert_success();
    assert_eq!(run_both_hooks(), [false, false]);
    assert_eq!(run_both_hooks(), [true, true]);
}

#[test]
fn voided_approval_is_reported_unless_user_hook_guards() {
    let sandbox = init_project("codex");
    let is_reported =
        || run_hook(&sandbox, &["codex", "session-start"], json!({})).contains("guard is off");
    let pulled_hooks =
        sandbox.read(".codex/hooks.json").replacen("\"timeout\": 60", "\"timeout\": 61", 1);
    sandbox.write(".codex/hooks.json", &pulled_hooks);
    assert!(!is_reported());
    sandbox.write("../.codex/hooks.json", "{}");
    assert!(is_reported());
}
