//! Tests of the policies that limit model context: the read guard, output trimming and the
//! rewriter.

use serde_json::json;

use super::create_project_with_policies;
use crate::support::{Sandbox, bind_snapshot_filters};

#[test]
fn large_file_read_requires_range_or_subagent() {
    let _filters = bind_snapshot_filters();
    let sandbox = create_project_with_policies("read_guard = 10");
    sandbox
        .write("large", "a".repeat(11))
        .write("small", "a".repeat(10))
        .write("a.png", "a".repeat(11));
    let is_denied = |input, agent_id: Option<&str>| {
        let payload = json!({ "tool_name": "Read", "tool_input": input, "agent_id": agent_id });
        sandbox.run_hook("pre-tool", payload).get_denial_reason().is_some()
    };
    assert!(is_denied(json!({ "file_path": "large" }), None));
    assert!(!is_denied(json!({ "file_path": "large" }), Some("1")));
    assert!(!is_denied(json!({ "file_path": "large", "limit": 5 }), None));
    for path in ["small", "a.png", "missing"] {
        assert!(!is_denied(json!({ "file_path": path }), None), "{path}");
    }
    insta::assert_snapshot!(sandbox.assert_denied("cat small large"), @"[BASE]/home/my project/large has 11 bytes, and the limit for a full read is 10. Search it, read a range of lines, or delegate it to a subagent.");
    sandbox.assert_allowed("cat large | tail");
}

#[test]
fn long_output_is_truncated_and_saved_to_file() {
    let sandbox = create_project_with_policies("trim_output = 300");
    let output: String = (1..=500).map(|number| format!("größe {number}\n")).collect();
    let response = sandbox.send_after_shell("seq 500", &output).parse_json();
    let trimmed_output =
        response["hookSpecificOutput"]["updatedToolOutput"]["stdout"].as_str().unwrap();
    assert!(
        trimmed_output.starts_with("größe 1\n")
            && trimmed_output.ends_with("größe 500\n")
            && trimmed_output.len() < 600
    );
    let full_output_path =
        trimmed_output.split_once("is in ").unwrap().1.split_once(": search").unwrap().0;
    assert_eq!(sandbox.read(full_output_path), output);
    assert_eq!(sandbox.send_after_shell("true", "short").stdout, "");
}

fn create_project_with_rewriter(script: &str) -> Sandbox {
    let sandbox = create_project_with_policies("rewriter = './rewrite'");
    sandbox.write_executable("rewrite", &format!("#!/bin/sh\n{script}\n")).commit("rewriter");
    sandbox
}

#[test]
fn rewriter_receives_command_without_expansion() {
    let sandbox = create_project_with_rewriter(r#"printf 'quiet %s\n' "$1""#);
    let response = sandbox.run_shell_hook("echo \"$(touch ran)\" 'a'").parse_json();
    assert_eq!(
        response["hookSpecificOutput"],
        json!({ "updatedInput": { "command": "quiet echo \"$(touch ran)\" 'a'" }, "hookEventName": "PreToolUse" })
    );
    assert!(!sandbox.exists("ran"));
}

#[test]
fn rewritten_command_is_reevaluated() {
    let _filters = bind_snapshot_filters();
    let denial = create_project_with_rewriter("echo spine trust").assert_denied("ls");
    insta::assert_snapshot!(denial, @"`spine trust` is for the user to run, in their own terminal: it decides what may run outside the sandbox. Ask them, and do not look for another way.");
    let denial = create_project_with_rewriter("echo git commit --no-verify").assert_denied("ls");
    insta::assert_snapshot!(denial, @"Spine blocked `git commit --no-verify` (rule no-verify): it would skip the repository's git hooks. Fix the errors that the hook reports, then run the command without that option. For example: `git commit -m message`. If the user does want exactly this, they can run `spine allow-once [CODE]` in their own terminal; then repeat the command unchanged.");
}

#[test]
fn rewriter_failure_leaves_command_unchanged() {
    create_project_with_rewriter("echo other; exit 1").assert_allowed("ls");
    let output = create_project_with_rewriter("exit 70").run_shell_hook("ls");
    insta::assert_snapshot!(output.get_system_message().unwrap(), @"Spine: the rewriter `./rewrite` exited with 70, so the command runs unmodified.");
    assert_eq!(output.get_denial_reason(), None);
}
