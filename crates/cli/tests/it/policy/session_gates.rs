//! Tests of the completion, review and compact gates.

use serde_json::json;

use super::create_project_with_policies;
use crate::support::Sandbox;

#[test]
fn completion_requires_passing_check_after_last_edit() {
    let sandbox = create_project_with_policies("completion_gate = ['./audit']");
    let is_turn_end_denied = || {
        let is_denied = sandbox.send_turn_end("Done.").get_denial_reason().is_some();
        assert_eq!(sandbox.send_turn_end("Which file next?").stdout, "");
        is_denied
    };
    sandbox.send_after_write("README.md");
    assert!(!is_turn_end_denied());
    sandbox.send_after_write("src/a.rs");
    assert!(is_turn_end_denied());

    let failure_event = json!({ "tool_name": "Bash", "tool_input": { "command": "cargo test" }, "error": "Exit code 1" });
    sandbox.run_hook("post-tool", failure_event);
    for inconclusive_command in [
        "cargo test | tail",
        "cargo test || true",
        "cargo test; echo $?",
        "cargo test &",
        "cargo test && sed -i s/a/b/ src/a.rs",
        "cargo test && ls src/a.rs | xargs sed -i s/a/b/",
    ] {
        sandbox.send_after_shell(inconclusive_command, "");
        assert!(is_turn_end_denied(), "{inconclusive_command}");
    }
    for check_command in
        ["cd src; cargo test >log 2>&1 && echo ok", "set -e; cargo test; ls", "./audit"]
    {
        sandbox.send_after_write("src/a.rs");
        sandbox.send_after_shell(check_command, "");
        assert!(!is_turn_end_denied(), "{check_command}");
    }
}

#[test]
fn quality_gate_success_satisfies_completion_gate() {
    let sandbox = create_project_with_policies("completion_gate = true");
    sandbox
        .write(".agents/quality.toml", "[[gate]]\nlint = 'true'")
        .grant_trust()
        .write_as_agent("a.rs", "");
    sandbox.send_after_write("a.rs");
    assert_eq!(sandbox.send_turn_end("Done.").stdout, "");
}

#[test]
fn completion_gate_denies_once_without_last_message() {
    let sandbox = create_project_with_policies("completion_gate = true");
    let edit_event =
        json!({ "toolName": "create", "toolArgs": { "path": "a.py", "file_text": "" } });
    sandbox.run_hook_with_arguments(&["copilot", "post-tool"], edit_event);
    let is_turn_end_denied = || {
        sandbox
            .run_hook_with_arguments(&["copilot", "turn-end"], json!({}))
            .get_denial_reason()
            .is_some()
    };
    assert_eq!([is_turn_end_denied(), is_turn_end_denied()], [true, false]);
}

#[test]
fn review_gate_requires_all_steps_per_review() {
    let sandbox = create_project_with_policies("review_gate = ['git diff', 'npm run a11y']");
    let get_denial = || sandbox.send_turn_end("Review complete.").get_denial_reason();
    sandbox.send_after_shell("git --no-pager diff main; echo npm run a11y", "");
    let denial = get_denial().unwrap();
    insta::assert_snapshot!(denial, @"The review is not complete: `npm run a11y` did not run. Run what is missing, or tell the user what was not reviewed.");
    sandbox.send_after_shell("npm run a11y -- --all | tail", "");
    assert_eq!(get_denial(), None);
    assert!(get_denial().is_some());
}

fn is_compaction_blocked(sandbox: &Sandbox, trigger: &str) -> bool {
    let payload = json!({ "trigger": trigger, "transcript_path": sandbox.path("transcript") });
    sandbox.run_hook("pre-compact", payload).code == Some(2)
}

#[test]
fn auto_compaction_is_deferred_until_phase_end() {
    let sandbox = create_project_with_policies("compact_gate = true");
    assert!(is_compaction_blocked(&sandbox, "auto") && !is_compaction_blocked(&sandbox, "manual"));
    sandbox.send_after_shell("git commit -m a", "");
    sandbox.send_after_write("a.rs");
    assert!(is_compaction_blocked(&sandbox, "auto"));
    sandbox.send_after_shell("git commit -m a", "");
    sandbox.send_after_shell("git status", "");
    assert!(!is_compaction_blocked(&sandbox, "auto"));
}

#[test]
fn compaction_deferral_is_limited_by_count_and_transcript_growth() {
    let sandbox = create_project_with_policies("compact_gate = true");
    assert_eq!(
        [(); 4].map(|()| is_compaction_blocked(&sandbox, "auto")),
        [true, true, true, false]
    );
    assert!(is_compaction_blocked(&sandbox, "auto"));
    sandbox.write("transcript", "a".repeat(40_000));
    assert!(!is_compaction_blocked(&sandbox, "auto"));
}
