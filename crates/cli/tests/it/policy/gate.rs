use serde_json::json;

use crate::support::Sandbox;

const QUALITY_CONFIG_PATH: &str = ".agents/quality.toml";

/// Creates a project with a gate whose steps log their arguments outside the repository. The linter
/// rejects the word `bad`.
fn create_project_with_gate() -> Sandbox {
    let sandbox = Sandbox::with_config("");
    let gate_config = "[[gate]]\npaths = 'src/'\nfiles = '\\.txt$'\n\
                 lint_fix = './step fix'\nlint = './step lint'\ntypecheck = './step types'\n";
    let step_script = r#"#!/bin/sh
(IFS=,; echo "$*") >> ../log
step=$1; shift
case $step in
fix) for file; do sed s/fixable/good/ "$file" > ../fixed; cat ../fixed > "$file"; done;;
lint) ! grep -H -e bad -e fixable "$@";;
esac
"#;
    sandbox
        .write(QUALITY_CONFIG_PATH, gate_config)
        .write_executable("step", step_script)
        .write("src/old.txt", "bad");
    sandbox.commit("gate").write("../log", "").grant_trust();
    sandbox
}

/// Returns the step log and clears it.
fn drain_log(sandbox: &Sandbox) -> String {
    let log = sandbox.read("../log");
    sandbox.write("../log", "");
    log
}

#[test]
fn changed_files_are_fixed_and_checked_once() {
    let sandbox = create_project_with_gate();
    assert_eq!(
        (sandbox.send_turn_end("").stdout, drain_log(&sandbox)),
        (String::new(), String::new())
    );
    sandbox.run_as_agent(|| {
        sandbox
            .write("src/$(a) größe.txt", "fixable")
            .write("src/a.md", "bad")
            .write("b.txt", "bad")
    });
    assert_eq!(sandbox.send_turn_end("").stdout, "");
    assert_eq!(drain_log(&sandbox), "fix,src/$(a) größe.txt\nlint,src/$(a) größe.txt\ntypes\n");
    sandbox.send_turn_end("");
    sandbox.commit("work").send_turn_end("");
    assert_eq!(drain_log(&sandbox), "");
}

#[test]
fn turn_end_skips_files_of_user_and_other_sessions() {
    let sandbox = create_project_with_gate();
    sandbox.write(".gitignore", "ignored.txt").write("src/user.txt", "fixable bad");
    sandbox.run_as_agent_with_hook(&["claude-code"], "other", || {
        sandbox.write("src/other.txt", "bad")
    });
    assert_eq!((sandbox.send_turn_end("").stdout, drain_log(&sandbox)), Default::default());

    sandbox.write_as_agent("src/a.txt", "fixable").write_as_agent("src/ignored.txt", "bad");
    assert_eq!(sandbox.send_turn_end("").stdout, "");
    assert_eq!(drain_log(&sandbox), "fix,src/a.txt\nlint,src/a.txt\ntypes\n");

    sandbox.write("src/a.txt", "fixable, and now the user's");
    assert_eq!((sandbox.send_turn_end("").stdout, drain_log(&sandbox)), Default::default());
    sandbox.run_spine(["gate"]).assert_exit_code(1);
    assert!(drain_log(&sandbox).starts_with("fix,src/a.txt,src/other.txt,src/user.txt\n"));
}

#[test]
fn session_pass_leaves_user_commits_to_gate_command() {
    let sandbox = create_project_with_gate();
    sandbox.run_git(["switch", "--create", "work"]);
    sandbox.write("src/user.txt", "bad").commit("by the user").write_as_agent("src/a.txt", "good");
    assert_eq!(sandbox.send_turn_end("").stdout, "");
    sandbox.run_spine(["gate"]).assert_exit_code(1);
}

#[test]
fn undo_reverts_fixer_changes_with_turn() {
    let sandbox = create_project_with_gate();
    sandbox
        .write("src/a.txt", "by the user")
        .write_as_agent("src/a.txt", "fixable")
        .send_turn_end("");
    assert_eq!(sandbox.read("src/a.txt"), "good");
    sandbox.run_spine(["undo", "--yes"]).assert_success();
    assert_eq!(sandbox.read("src/a.txt"), "by the user");
}

#[test]
fn turn_end_without_history_checks_every_uncommitted_change() {
    let sandbox = create_project_with_gate();
    sandbox.write(".agents/spine.toml", "guard.rescue = false").write("src/a.txt", "bad");
    assert!(sandbox.send_turn_end("").get_denial_reason().unwrap().contains("src/a.txt:bad"));
}

#[test]
fn failure_denies_turn_end_up_to_retry_limit() {
    let sandbox = create_project_with_gate();
    sandbox.write_as_agent("src/a.txt", "bad");
    assert_eq!(
        sandbox.send_turn_end("").get_denial_reason().unwrap(),
        "The quality gate failed. Fix this, and check with `spine gate`.\n\n\
         `./step lint` exited with 1\nsrc/a.txt:bad\n"
    );
    let later_runs = [(); 3].map(|()| sandbox.send_turn_end(""));
    assert_eq!(
        later_runs.each_ref().map(|run| run.get_denial_reason().is_some()),
        [true, true, false]
    );
    insta::assert_snapshot!(later_runs[2].get_system_message().unwrap(), @"
    Spine allowed the turn to end, but the quality-gate policy still fails: The quality gate failed. Fix this, and check with `spine gate`.

    `./step lint` exited with 1
    src/a.txt:bad
    ");
}

#[test]
fn retry_limit_applies_with_duplicate_hook_registration() {
    let sandbox = create_project_with_gate();
    sandbox.write_as_agent("src/a.txt", "bad");
    let is_denied = |is_stop_hook_active: bool| {
        let send_turn_end = || {
            sandbox
                .run_hook("turn-end", json!({ "stop_hook_active": is_stop_hook_active }))
                .get_denial_reason()
        };
        [send_turn_end(), send_turn_end()].iter().any(Option::is_some)
    };
    assert_eq!([false, true, true, false].map(is_denied), [true, true, false, true]);
}

#[test]
fn gate_checks_committed_changes() {
    let sandbox = create_project_with_gate();
    sandbox.run_git(["switch", "--create", "work"]);
    sandbox.write("src/a.txt", "bad").commit("work").run_spine(["gate"]).assert_exit_code(1);
    sandbox.write("src/a.txt", "good").commit("fix").run_spine(["gate"]).assert_success();
    assert!(!drain_log(&sandbox).contains("old.txt"));
}

#[test]
fn gate_skips_pulled_changes() {
    let sandbox = create_project_with_gate();
    sandbox.run_spine(["gate"]).assert_success();
    sandbox.write("src/theirs.txt", "bad").commit("theirs").add_origin();
    sandbox.run_spine(["gate"]).assert_success();
}

/// Writes `content` to `path` and commits it, in one call of the session.
fn commit_as_agent(sandbox: &Sandbox, path: &str, content: &str) {
    sandbox.run_as_agent(|| sandbox.write(path, content).commit("work"));
}

#[test]
fn gate_checks_commits_pushed_in_first_turn() {
    let sandbox = create_project_with_gate();
    let other_clone = sandbox.with_directory("../other");
    other_clone.run_git(["clone", sandbox.add_origin().to_str().unwrap(), "."]);
    other_clone.write("src/theirs.txt", "bad").commit("theirs").run_git(["push"]);
    for content in ["bad", "good"] {
        commit_as_agent(&sandbox, "src/a.txt", content);
        sandbox.run_as_agent(|| sandbox.run_git(["pull", "--rebase"])).run_git(["push"]);
        assert_eq!(sandbox.send_turn_end("").get_denial_reason().is_some(), content == "bad");
        assert_eq!(drain_log(&sandbox), "fix,src/a.txt\nlint,src/a.txt\ntypes\n");
        sandbox.run_spine(["gate"]).assert_exit_code((content == "bad").into());
        drain_log(&sandbox);
    }

    commit_as_agent(&sandbox, "notes.md", "");
    sandbox.send_turn_end("");
    sandbox.write("src/manual.txt", "bad").commit("by hand").run_git(["push"]);
    assert_eq!(
        (sandbox.send_turn_end("").stdout, drain_log(&sandbox)),
        (String::new(), String::new())
    );
}

#[test]
fn gate_checks_initial_commit() {
    let sandbox = Sandbox::new();
    sandbox.write(".agents/spine.toml", "").write(QUALITY_CONFIG_PATH, "[[gate]]\nlint = 'false'");
    commit_as_agent(&sandbox, "a.txt", "");
    assert!(sandbox.send_turn_end("").get_denial_reason().is_some());
}

#[test]
fn deleted_files_and_symlinks_are_not_passed_to_steps() {
    let sandbox = create_project_with_gate();
    sandbox.run_git(["rm", "src/old.txt"]);
    sandbox.write("../outside.txt", "fixable").create_symlink("src/link.txt", "../../outside.txt");
    sandbox.run_spine(["gate"]).assert_success();
    assert_eq!(drain_log(&sandbox), "types\n");
}

#[test]
fn gate_command_reports_each_step() {
    let sandbox = create_project_with_gate();
    insta::assert_snapshot!(sandbox.run_spine(["gate"]), @"
    exit: 0
    --- stdout
    Nothing to check: no file that a gate covers has changed since it passed.
    ");
    insta::assert_snapshot!(sandbox.with_directory("src").run_spine(["gate", "--all"]), @"
    exit: 1
    --- stdout
    passed  lint_fix   1 file  ./step fix
    failed  lint       1 file  ./step lint
    passed  typecheck  1 file  ./step types

    `./step lint` exited with 1
    src/old.txt:bad
    ");
    let report = sandbox.run_spine(["gate", "--all", "--json"]).assert_exit_code(1).parse_json();
    assert_eq!(
        (&report["passed"], &report["steps"][1]["status"]),
        (&json!(false), &json!("failed"))
    );
}

#[test]
fn gate_checks_all_files_beyond_argument_limit() {
    let sandbox = Sandbox::new();
    sandbox.write(QUALITY_CONFIG_PATH, "[[gate]]\ndir = 'src'\nlint = 'ls >> ../../log'");
    for index in 0..1_500 {
        sandbox.write(format!("src/-{index:0>200}"), "");
    }
    sandbox.run_spine(["gate", "--trust"]).assert_success();
    assert_eq!(drain_log(&sandbox).lines().count(), 1_500);
}

#[test]
fn invalid_config_warns_without_denying_turn_end() {
    let sandbox = Sandbox::with_config("");
    let output = sandbox.write(QUALITY_CONFIG_PATH, "[[gate]]\nlint = true").send_turn_end("");
    assert_eq!(output.get_denial_reason(), None);
    insta::assert_snapshot!(output.get_system_message().unwrap(), @"Spine: quality-gate: .agents/quality.toml:2: invalid type: boolean `true`, expected a string");
    sandbox.assert_allowed("git commit -m work");
}

#[test]
fn detected_command_runs_only_after_confirmation() {
    let sandbox = Sandbox::with_config("");
    let detected_config = "\u{feff}[[gate]]\r\n# lint = 'false'\r\n# typecheck = 'true'\r\n";
    sandbox.write(QUALITY_CONFIG_PATH, detected_config).run_spine(["gate"]).assert_success();
    sandbox.run_spine(["gate", "enable"]).assert_exit_code(1);
    let output = sandbox.run_spine(["gate", "enable", "fals", "-y"]);
    insta::assert_snapshot!(output, @"
    exit: 1
    --- stderr
    error: `fals` is not a guess in .agents/quality.toml
    hint: `spine gate list` shows the guesses; to add a command, edit the file
    ");
    assert_eq!(sandbox.read(QUALITY_CONFIG_PATH), detected_config);

    insta::assert_snapshot!(sandbox.run_spine(["gate", "enable", "false", "--yes"]), @"
    exit: 0
    --- stdout
    active   lint       false
    guessed  typecheck  true
    ");
    assert_eq!(sandbox.read(QUALITY_CONFIG_PATH), detected_config.replace("# lint", "lint"));
    assert!(sandbox.write_as_agent("a.txt", "").send_turn_end("").get_denial_reason().is_some());
}

#[test]
fn gate_warns_when_no_file_matches() {
    let sandbox = Sandbox::with_config("");
    let gate_config =
        "[[gate]]\npaths = './src'\nlint = 'false'\n[[gate]]\npaths = 'src'\nlint = 'true'";
    sandbox.write(".agents/quality.toml", gate_config).write("src/a.ts", "");
    insta::assert_snapshot!(sandbox.run_spine(["gate", "--all", "--trust"]), @"
    exit: 0
    --- stdout
    passed  lint  1 file  true
    --- stderr
    warning: the gate that runs `false` covers no file; check its `paths`, `files` and `dir`
    ");
}
