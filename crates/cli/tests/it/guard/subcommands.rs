//! Tests of `spine explain`, `spine log` and `spine allow-once`.

use super::{create_fixture, get_denying_rule};
use crate::support::Sandbox;

#[test]
fn explain_reports_rule_without_side_effects() {
    let project = create_fixture();
    let outputs = ["ls", "cd src && git restore .", "rm -r src"]
        .map(|command| project.run_spine(["explain", command]).to_string());
    insta::assert_snapshot!(outputs.join("\n"));
    let json = project.run_spine(["explain", "--json", "git push -f origin main"]).parse_json();
    assert_eq!([&json["verdict"], &json["rule"]], ["deny", "force-push"]);
    assert!(!project.exists(".git/spine"));
}

#[test]
fn explain_evaluates_every_policy_without_running_commands() {
    let project = Sandbox::with_config(
        "[policies]\nconventional_commits = true\nrewriter = 'touch rewriter-ran #'",
    );
    project
        .run_spine(["decisions", "add", "taste", "pnpm only", "--forbid-command", "yarn"])
        .assert_success();
    project.run_spine(["trust", "--yes"]).assert_success();
    fs_err::remove_dir_all(project.path(".git/spine")).ok();
    let cases = [
        ("pnpm spine trust", "deny", "protect"),
        ("echo x > .agents/spine.toml", "ask", "protect"),
        ("git commit -m stuff", "deny", "conventional-commits"),
        ("yarn install", "deny", "decisions"),
    ];
    let run_explain =
        |command| project.run_spine(["explain", "--json", command]).assert_success().parse_json();
    let reports = cases.map(|(command, ..)| run_explain(command));
    let allowed_report = run_explain("ls");
    assert_eq!(
        [&allowed_report["verdict"], &allowed_report["not_asked"][0]],
        ["allow", "rewriter"]
    );
    assert!(!project.exists(".git/spine") && !project.exists("rewriter-ran"));

    for ((command, verdict, rule), report) in cases.into_iter().zip(reports) {
        assert_eq!([&report["verdict"], &report["rule"]], [verdict, rule], "{command}");
        let denial = project.run_shell_hook(command).get_denial_reason();
        let reason = report["reason"].as_str().filter(|_| verdict == "deny");
        assert_eq!(denial.as_deref().map(str::trim), reason, "{command}");
    }
}

#[test]
fn log_records_denials_of_all_policies_without_secrets() {
    let token = format!("ghp_{}", "a1B2c3".repeat(6));
    let project = Sandbox::with_config("").with_env("TOKEN", &token);
    project.run_shell_hook(&format!("git push -f https://{token}@example.com/a main"));
    let denial =
        project.run_shell_hook("git commit -n -m $TOKEN # \x1b[2J").get_denial_reason().unwrap();
    project.run_shell_hook("spine trust --yes");
    project.run_shell_hook("ls");
    project.with_env("SPINE_NESTED", "1").run_shell_hook("git commit -n");

    let log = project.run_spine(["log", "--json"]).parse_json();
    let is_guard_entry: Vec<_> =
        log["entries"].as_array().unwrap().iter().map(|entry| entry["policy"] == "guard").collect();
    assert_eq!(is_guard_entry, [true, true, false], "{log}");
    assert!(!denial.contains(&token) && !project.read(".git/spine/log.jsonl").contains(&token));
    let log_text = project.run_spine(["log"]).stdout;
    insta::assert_snapshot!(log_text.lines().find(|line| line.contains("[2J")).unwrap().trim(), @r"git commit -n -m $TOKEN # \u{1b}[2J");
}

#[test]
fn log_skips_truncated_line_and_rejects_unsupported_version() {
    let project = Sandbox::with_config("");
    let line = r#"{"version":1,"at":"2026-01-02T03:04:05Z","kind":"denial","policy":"guard","tool":"codex","call":"git stash clear","reason":"why","key":"0123456789"}"#;
    project.write(".git/spine/log.jsonl", format!("{{\"torn\n{line}\n"));
    let expected = "2026-01-02 03:04:05 UTC denied by guard in codex, code 01234567\n  git stash clear\n  why\n";
    assert_eq!(project.run_spine(["log"]).stdout, expected);
    project.write(".git/spine/log.jsonl", r#"{"version":2}"#);
    insta::assert_snapshot!(project.run_spine(["log"]), @"
    exit: 1
    --- stderr
    error: cannot read [DIR]/.git/spine/log.jsonl: unsupported format version 2; upgrade `spine`
    ");
}

#[test]
fn allow_once_permits_single_execution() {
    let project = create_fixture();
    let denial = project.run_shell_hook("git reset --hard").get_denial_reason().unwrap();
    let code = &denial.split_once("`spine allow-once ").unwrap().1[..8];

    assert!(
        project
            .run_shell_hook(&format!("spine allow-once {code} --yes"))
            .get_denial_reason()
            .is_some()
    );
    project
        .with_env("CLAUDECODE", "1")
        .run_spine(["allow-once", code, "--yes"])
        .assert_exit_code(1);
    project.run_spine(["allow-once", code]).assert_exit_code(1);
    project.run_spine(["allow-once", "00000000", "--yes"]).assert_exit_code(1);
    assert!(get_denying_rule(&project, "git reset --hard").is_some());

    project.run_spine(["allow-once", code, "--yes"]).assert_success();
    assert_eq!(
        project.run_spine(["explain", "--json", "git reset --hard"]).parse_json()["verdict"],
        "allow"
    );
    assert!(get_denying_rule(&project, "git reset --hard HEAD").is_some());
    assert!(get_denying_rule(&project.with_directory("src"), "git reset --hard").is_some());
    assert_eq!(get_denying_rule(&project, "git reset --hard"), None);
    assert!(get_denying_rule(&project, "git reset --hard").is_some());
}

#[test]
fn allow_once_bypasses_rewriter() {
    let project = Sandbox::with_config("[policies]\nrewriter = 'echo nice'");
    project.run_spine(["trust", "--yes"]).assert_success();
    let is_rewritten = |command| {
        project.run_shell_hook(command).parse_json()["hookSpecificOutput"]["updatedInput"]
            .is_object()
    };
    assert!(is_rewritten("ls"));
    assert!(get_denying_rule(&project, "git commit -n").is_some());
    project.run_spine(["allow-once", "--yes"]).assert_success();
    let output = project.run_shell_hook("git commit -n");
    assert!(
        output.get_denial_reason().is_none() && !output.stdout.contains("updatedInput"),
        "{output}"
    );
    assert!(get_denying_rule(&project, "git commit -n").is_some());
}
