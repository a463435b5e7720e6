use serde_json::{Value, json};

use super::{RULES, create_project_with_rules, run_decisions};
use crate::support::{SPINE, Sandbox, run_turn_end_hook};

fn get_context_after_read(sandbox: &Sandbox, path: &str, agent_id: Value) -> Option<String> {
    let input = json!({ "file_path": path });
    let mut event = json!({ "tool_name": "Read", "tool_input": input, "tool_response": {} });
    if !agent_id.is_null() {
        event["agent_id"] = agent_id;
    }
    sandbox.run_hook("post-tool", event).get_additional_context()
}

fn create_started_session() -> Sandbox {
    let sandbox = create_project_with_rules();
    sandbox.run_hook("session-start", json!({})).assert_success();
    sandbox
}

#[test]
fn hooks_print_nothing_without_decisions_file() {
    let sandbox = Sandbox::with_config("");
    assert_eq!(sandbox.run_hook("session-start", json!({})).get_additional_context(), None);
    assert_eq!(sandbox.run_write_hook("src/a.ts", "process.env").assert_success().stdout, "");
    assert_eq!(run_turn_end_hook(&sandbox).assert_success().stdout, "");
}

#[test]
fn decisions_are_injected_once_per_agent_and_scope() {
    let sandbox = create_project_with_rules();
    let start_session =
        || sandbox.run_hook("session-start", json!({})).get_additional_context().unwrap();
    let initial_context = start_session();
    insta::assert_snapshot!(initial_context);
    assert_eq!(get_context_after_read(&sandbox, "README.md", Value::Null), None);
    let scoped_context = get_context_after_read(&sandbox, "src/old.ts", Value::Null).unwrap();
    insta::assert_snapshot!(scoped_context, @"
    Decisions of this repository, from SPINE.md. Keep to them, and ask the user before going against one. INV always holds, REJ is rejected, TST is preferred.
    - REJ-001 (in src): No raw environment reads outside src/env.ts
    ");
    assert_eq!(get_context_after_read(&sandbox, "src/old.ts", Value::Null), None);

    for subagent in ["one", "two"] {
        let context = get_context_after_read(&sandbox, "README.md", json!(subagent));
        insta::allow_duplicates! { insta::assert_snapshot!(context.unwrap(), @"
        Decisions of this repository, from SPINE.md. Keep to them, and ask the user before going against one. INV always holds, REJ is rejected, TST is preferred.
        - INV-001: Money is stored in whole cents
        - TST-001: pnpm only
        "); }
    }
    assert_eq!(
        start_session(),
        initial_context,
        "session-start after a compaction must inject the decisions again"
    );
}

#[test]
fn decisions_are_injected_after_first_call_without_session_start() {
    let sandbox = create_project_with_rules();
    let event = json!({
        "session_id": "s", "cwd": sandbox.dir,
        "tool_name": "file_system.bash", "tool_input": { "command": "ls" },
    });
    let send_event = |stage| {
        sandbox.run(sandbox.build_command(SPINE).args(["hook", "vibe", stage]), event.to_string())
    };
    assert_eq!(send_event("pre-tool").assert_success().stdout, "");
    insta::assert_snapshot!(send_event("post-tool"), @r#"
    exit: 0
    --- stdout
    {"hook_specific_output":{"additional_context":"Decisions of this repository, from SPINE.md. Keep to them, and ask the user before going against one. INV always holds, REJ is rejected, TST is preferred.\n- INV-001: Money is stored in whole cents\n- TST-001: pnpm only"}}
    "#);
}

#[test]
fn file_edits_are_denied_only_for_added_violations() {
    let sandbox = create_started_session();
    insta::assert_snapshot!(
        sandbox.run_write_hook("src/a.ts", "\nprocess.env.A").get_denial_reason().unwrap()
    );
    assert_eq!(sandbox.run_write_hook("src/a.ts", "// not process.env").get_denial_reason(), None);
    assert!(
        sandbox
            .create_symlink("lib", "src")
            .run_write_hook("lib/a.ts", "process.env")
            .get_denial_reason()
            .is_some()
    );

    let send_edit = |new_text| {
        let input =
            json!({ "file_path": "src/old.ts", "old_string": "const", "new_string": new_text });
        sandbox
            .run_hook("pre-tool", json!({ "tool_name": "Edit", "tool_input": input }))
            .get_denial_reason()
    };
    assert_eq!(
        (send_edit("export const"), send_edit("f(process.env.B);\nconst").is_some()),
        (None, true)
    );

    let send_patch = |body: &str| {
        let input = json!({ "command": format!("*** Begin Patch\n{body}\n*** End Patch") });
        let event = json!({ "cwd": sandbox.dir, "tool_name": "apply_patch", "tool_input": input });
        sandbox
            .run(
                sandbox.build_command(SPINE).args(["hook", "codex", "pre-tool"]),
                event.to_string(),
            )
            .get_denial_reason()
    };
    insta::assert_snapshot!(send_patch("*** Add File: src/b.ts\n+process.env.B").unwrap(), @"
    This breaks a decision in SPINE.md:
    src/b.ts:1: REJ-001: No raw environment reads outside src/env.ts
        process.env.B
    Do it another way. If the decision should change, ask the user.
    ");
    assert_eq!(send_patch("*** Update File: src/old.ts\n*** Move to: src/new.ts\n@@\n+f()"), None);
}

#[test]
fn forbidden_command_is_denied_only_when_executed_in_project() {
    let sandbox = create_started_session();
    let denials = ["npm install", "cd src && env CI=1 yarn", "bash -c 'npm ci'"]
        .map(|command| sandbox.run_shell_hook(command).get_denial_reason().unwrap());
    insta::assert_snapshot!(denials.join("\n---\n"), @"
    `npm` breaks a decision in SPINE.md:
    TST-001: pnpm only
    Do it another way. If the decision should change, ask the user.
    ---
    `yarn` breaks a decision in SPINE.md:
    TST-001: pnpm only
    Do it another way. If the decision should change, ask the user.
    ---
    `npm` breaks a decision in SPINE.md:
    TST-001: pnpm only
    Do it another way. If the decision should change, ask the user.
    ");
    for command in ["pnpm install", "echo npm install", "grep npm a", "cd .. && npm view x"] {
        assert_eq!(sandbox.run_shell_hook(command).get_denial_reason(), None, "{command}");
    }
}

#[test]
fn weakened_check_prompts_user_and_invalid_check_is_denied() {
    let sandbox = create_started_session();
    let rewrite_rules =
        |old_text, new_text| sandbox.run_write_hook("SPINE.md", &RULES.replace(old_text, new_text));
    let prompt = rewrite_rules(", `yarn`", "").get_ask_reason().unwrap();
    insta::assert_snapshot!(prompt, @"Only the user may weaken a check. After this edit, the check of TST-001 is weakened: `forbid-command: yarn` is removed.");
    let denial = rewrite_rules("- fails", "- forbid: `(`\n- fails").get_denial_reason().unwrap();
    insta::assert_snapshot!(denial, @"
    This would leave SPINE.md with errors:
    SPINE.md:17: REJ-001: `forbid: (` is not a regular expression: unclosed group
    ");
    let stricter_run = rewrite_rules("`yarn`", "`yarn`, `bun`");
    assert_eq!((stricter_run.get_ask_reason(), stricter_run.get_denial_reason()), (None, None));
}

#[test]
fn invalid_check_is_reported_without_blocking() {
    let sandbox = create_project_with_rules();
    sandbox.write("SPINE.md", RULES.replace("\\.env", "(env"));
    let notice = sandbox.run_hook("session-start", json!({})).get_system_message().unwrap();
    insta::assert_snapshot!(notice, @"Spine: SPINE.md:17: REJ-001: `forbid: process(env` is not a regular expression: unclosed group. See `spine decisions check`.");
    assert_eq!(sandbox.run_write_hook("src/a.ts", "process(env").get_denial_reason(), None);
}

#[test]
fn turn_end_detects_committed_violation() {
    let sandbox = create_project_with_rules();
    sandbox.write("src/mine.ts", "process.env.USERS_OWN\n").run_hook("session-start", json!({}));
    assert_eq!(run_turn_end_hook(&sandbox).get_denial_reason(), None);

    sandbox
        .run_as_agent(|| sandbox.write("src/größe.ts", "process.env.A\n").commit("by the agent"));
    for _ in 0..3 {
        let denial = run_turn_end_hook(&sandbox).get_denial_reason().unwrap();
        insta::allow_duplicates! { insta::assert_snapshot!(denial, @"
        This session's changes break decisions in SPINE.md. Fix them:
        src/größe.ts:1: REJ-001: No raw environment reads outside src/env.ts
            process.env.A
        "); }
    }
    for _ in 0..2 {
        let run_after_limit = run_turn_end_hook(&sandbox);
        assert_eq!(run_after_limit.get_denial_reason(), None);
        insta::allow_duplicates! { insta::assert_snapshot!(run_after_limit.get_system_message().unwrap(), @"
        Spine: decisions in SPINE.md are still broken:
        src/größe.ts:1: REJ-001: No raw environment reads outside src/env.ts
            process.env.A
        "); }
    }
}

#[test]
fn turn_end_ignores_user_edits_during_session() {
    let sandbox = create_started_session();
    let format_file =
        |first_line: &str, last_line: &str| format!("{first_line}\nb\nc\nd\n{last_line}\n");
    sandbox
        .write("src/a.ts", format_file("a", "e"))
        .write_as_agent("src/a.ts", format_file("f()", "e"));
    sandbox.write("src/a.ts", format_file("f()", "process.env.USER"));
    sandbox
        .write("src/user.ts", "process.env.USER")
        .write("SPINE.md", RULES.replace(", `yarn`", ""));
    assert_eq!(run_turn_end_hook(&sandbox).assert_success().stdout, "");

    sandbox.write_as_agent("src/a.ts", format_file("process.env.AGENT", "process.env.USER"));
    insta::assert_snapshot!(run_turn_end_hook(&sandbox).get_denial_reason().unwrap(), @"
    This session's changes break decisions in SPINE.md. Fix them:
    src/a.ts:1: REJ-001: No raw environment reads outside src/env.ts
        process.env.AGENT
    ");
    sandbox.write("src/a.ts", format_file("g()", "e"));
    assert_eq!(run_turn_end_hook(&sandbox).get_denial_reason(), None);
}

#[test]
fn weakening_is_reported_in_its_own_turn_only() {
    let sandbox = create_started_session();
    sandbox.write_as_agent("SPINE.md", RULES.replace(", `yarn`", ""));
    let outputs = [(); 3].map(|()| run_turn_end_hook(&sandbox));
    let results = outputs.map(|output| {
        (output.get_denial_reason().is_some(), output.get_system_message().is_some())
    });
    assert_eq!(results, [(true, true), (false, true), (false, false)]);
}

#[test]
fn turn_end_without_history_checks_every_uncommitted_change() {
    let sandbox = create_project_with_rules();
    sandbox.write(".agents/spine.toml", "guard.rescue = false").write("src/a.ts", "process.env.A");
    assert!(
        run_turn_end_hook(&sandbox).get_denial_reason().unwrap().contains("src/a.ts:1: REJ-001")
    );
}

#[test]
fn turn_end_detects_commit_without_reflog() {
    let sandbox = create_started_session();
    sandbox.run_git(["config", "core.logAllRefUpdates", "false"]);
    fs_err::remove_dir_all(sandbox.path(".git/logs")).unwrap();
    sandbox.run_as_agent(|| sandbox.write("src/a.ts", "process.env.A").commit("by the agent"));
    insta::assert_snapshot!(run_turn_end_hook(&sandbox).get_denial_reason().unwrap(), @"
    This session's changes break decisions in SPINE.md. Fix them:
    src/a.ts:1: REJ-001: No raw environment reads outside src/env.ts
        process.env.A
    ");
}

#[test]
fn session_start_reports_file_without_parsable_entries() {
    let sandbox = create_project_with_rules();
    sandbox.write("SPINE.md", RULES.replace("**", ""));
    let notice = sandbox.run_hook("session-start", json!({})).get_system_message().unwrap();
    insta::assert_snapshot!(notice, @"Spine: SPINE.md:5: this line is not read as an entry; write `- **INV-001** (DATE, ORIGIN): TEXT`, unindented. See `spine decisions check`.");
}

#[test]
fn turn_end_ignores_changes_from_branch_switch() {
    let sandbox = create_project_with_rules();
    sandbox.run_git(["switch", "--quiet", "--create", "theirs"]);
    sandbox.write("src/a.ts", "process.env.A").write("SPINE.md", RULES.replace(", `yarn`", ""));
    sandbox.commit("theirs").run_git(["switch", "--quiet", "main"]);
    sandbox.run_hook("session-start", json!({}));
    sandbox.run_as_agent(|| sandbox.run_git(["switch", "--quiet", "theirs"]));
    assert_eq!(run_turn_end_hook(&sandbox).assert_success().stdout, "");
}

#[test]
fn deleted_rules_are_still_enforced_and_reported() {
    let sandbox = create_started_session();
    sandbox.run_as_agent(|| {
        sandbox.write("src/a.ts", "process.env.A").run_git(["rm", "--quiet", "SPINE.md"])
    });
    let output = run_turn_end_hook(&sandbox);
    insta::assert_snapshot!(output.get_denial_reason().unwrap(), @"
    This session's changes break decisions in SPINE.md. Fix them:
    src/a.ts:1: REJ-001: No raw environment reads outside src/env.ts
        process.env.A

    In SPINE.md, the check of REJ-001 is weakened: the entry is removed; the check of TST-001 is weakened: the entry is removed. Revert that unless the user requested it. Tell the user in either case.
    ");
    insta::assert_snapshot!(output.get_system_message().unwrap(), @"Spine: In SPINE.md, the check of REJ-001 is weakened: the entry is removed; the check of TST-001 is weakened: the entry is removed.");
}

#[test]
fn command_check_requires_approval_in_trusted_directory() {
    let sandbox = create_project_with_rules();
    run_decisions(&sandbox, ["add", "invariant", "It builds", "--run", "touch ../ran; false"])
        .assert_success();
    sandbox.run_hook("session-start", json!({}));
    let unapproved_run = run_turn_end_hook(sandbox.write_as_agent("a.txt", "a"));
    insta::assert_snapshot!(unapproved_run.get_system_message().unwrap(), @"
    Spine: not run until approved on this machine: 1 command that this repository configures
      touch ../ran; false (check of INV-002, in SPINE.md)
    The user can approve with `spine trust`, in their own terminal.
    ");
    assert!(!sandbox.exists("../ran"));

    sandbox.run_spine(["trust", "--yes"]).assert_success();
    insta::assert_snapshot!(run_turn_end_hook(&sandbox).get_denial_reason().unwrap(), @"
    This session's changes break decisions in SPINE.md. Fix them:
    SPINE.md:29: INV-002: It builds
        `touch ../ran; false` exited with 1
    ");
}
