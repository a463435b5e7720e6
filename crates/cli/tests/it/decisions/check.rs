use serde_json::json;

use super::{RULES, create_project_with_rules, run_decisions};

#[test]
fn check_without_base_reports_all_violations_and_lints() {
    let sandbox = create_project_with_rules();
    run_decisions(
        &sandbox,
        ["add", "invariant", "Store money in whole cents", "--paths", "billing"],
    )
    .assert_success();
    sandbox.write(".gitignore", "built.ts").write("src/built.ts", "process.env.A");
    sandbox
        .write("../outside.ts", "process.env.A")
        .create_symlink("src/link.ts", "../../outside.ts");
    insta::assert_snapshot!(run_decisions(&sandbox, ["check"]));
}

#[test]
fn check_with_base_reports_only_added_violations() {
    let sandbox = create_project_with_rules();
    sandbox.run_git(["switch", "--quiet", "--create", "feature"]);
    sandbox.run_git(["mv", "src/old.ts", "src/moved.ts"]);
    run_decisions(&sandbox, ["check", "--base", "main"]).assert_success();

    sandbox.write("src/größe 1.ts", "\nlog(process.env.A)\n").commit("committed");
    sandbox.write("src/untracked.ts", "process.env.B");
    let report = run_decisions(&sandbox, ["check", "--base", "main", "--json"])
        .assert_exit_code(1)
        .parse_json();
    assert_eq!(
        report["violations"][0],
        json!({
            "id": "REJ-001",
            "decision": "No raw environment reads outside src/env.ts",
            "file": "src/größe 1.ts",
            "line": 2,
            "excerpt": "log(process.env.A)",
        })
    );
    let sarif = run_decisions(&sandbox, ["check", "--base", "main", "--sarif"])
        .assert_exit_code(1)
        .parse_json();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert_eq!((results.len(), &results[1]["ruleId"]), (2, &json!("REJ-001")));
    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "nope"]), @"
    exit: 1
    --- stderr
    error: `nope` is not a commit in this clone
    hint: fetch it; in CI, check out the whole history
    ");
}

#[test]
fn check_enforces_base_rules_when_change_weakens_them() {
    let sandbox = create_project_with_rules();
    sandbox.write("SPINE.md", RULES.replace("`src/env.ts`", "`src/env.ts`, `src/new.ts`"));
    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "main"]), @"
    exit: 0
    --- stdout
    SPINE.md:9: warning: the check of REJ-001 is weakened: `except: src/new.ts` is new
    SPINE.md:17: warning: REJ-001: `src/new.ts` matches no file
    0 violations, 2 warnings
    ");
    run_decisions(&sandbox, ["check", "--base", "main", "--strict"]).assert_exit_code(1);

    sandbox.write("src/new.ts", "process.env.A").run_git(["rm", "--quiet", "--force", "SPINE.md"]);
    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "main"]), @"
    exit: 1
    --- stdout
    src/new.ts:1: REJ-001: No raw environment reads outside src/env.ts
        process.env.A
    SPINE.md:1: warning: the check of REJ-001 is weakened: the entry is removed
    SPINE.md:1: warning: the check of TST-001 is weakened: the entry is removed
    1 violation, 2 warnings
    ");
}

#[test]
fn together_check_requires_all_paths_to_change() {
    let sandbox = create_project_with_rules();
    run_decisions(&sandbox, ["add", "invariant", "Migrate", "--together", "schema.sql,migrations"])
        .assert_success();
    sandbox.write("schema.sql", "");
    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "HEAD"]), @"
    exit: 1
    --- stdout
    schema.sql: INV-002: Migrate
        changed without migrations
    SPINE.md:29: warning: INV-002: `migrations` matches no file
    1 violation, 1 warning
    ");
    run_decisions(sandbox.write("migrations/1.sql", ""), ["check", "--base", "HEAD"])
        .assert_success();
}

#[test]
fn command_check_requires_approval_and_trust_applies_only_to_base() {
    let sandbox = create_project_with_rules();
    let command = r#"touch "$HOME/ran"; ! grep -H evil "$@""#;
    run_decisions(&sandbox, ["add", "rejected", "No evil", "--paths", "*.js", "--run", command])
        .assert_success();
    sandbox.write("a b.js", "");
    run_decisions(&sandbox, ["check", "--base", "HEAD", "--trust"]).assert_success();
    sandbox.commit("adopt").write("a b.js", "evil");
    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "HEAD"]), @r#"
    exit: 1
    --- stdout
    SPINE.md:29: error: the check of REJ-002 has not run `touch "$HOME/ran"; ! grep -H evil "$@"`: a user approves with `spine trust`; in CI, pass --trust
    0 violations, 1 error
    "#);
    assert!(!sandbox.exists("../ran"));

    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "HEAD", "--trust"]), @r#"
    exit: 1
    --- stdout
    SPINE.md:29: REJ-002: No evil
        `touch "$HOME/ran"; ! grep -H evil "$@"` exited with 1
        ./a b.js:evil
    1 violation
    "#);
}

#[test]
fn command_check_accepts_braced_argument_expansion() {
    let sandbox = create_project_with_rules();
    let command = r#"! grep evil "${@}""#;
    run_decisions(&sandbox, ["add", "rejected", "No evil", "--paths", "*.js", "--run", command])
        .assert_success();
    sandbox.commit("adopt").write("a.js", "evil");
    insta::assert_snapshot!(run_decisions(&sandbox, ["check", "--base", "HEAD", "--trust"]), @r#"
    exit: 1
    --- stdout
    SPINE.md:29: REJ-002: No evil
        `! grep evil "${@}"` exited with 1
        evil
    1 violation
    "#);
}

#[test]
fn nested_project_checks_only_its_files() {
    let root_project = create_project_with_rules();
    let nested_project = root_project.with_directory("web");
    nested_project
        .write(".agents/spine.toml", "")
        .write("SPINE.md", RULES)
        .write("src/old.ts", "process.env.A");
    root_project
        .commit("web")
        .write("src/a.ts", "process.env.B")
        .write("web/src/b.ts", "process.env.C");
    let sarif = run_decisions(&nested_project, ["check", "--base", "HEAD", "--sarif"])
        .assert_exit_code(1)
        .parse_json();
    let errors = sarif["runs"][0]["results"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|result| result["level"] == "error");
    let files =
        errors.map(|result| &result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]);
    assert_eq!(files.collect::<Vec<_>>(), ["web/src/b.ts"]);
}
