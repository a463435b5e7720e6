//! Tests of `spine doctor` that need no real agent tool. The live tests cover the other cases.

mod probe;

use serde_json::{Value, json};
use spine_core::tools;

use crate::support::{SPINE, Sandbox};

fn init_project(tools: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.run_spine(["init", "--yes", "--tools", tools]).assert_success();
    sandbox
}

#[track_caller]
fn get_cause_and_fix(sandbox: &Sandbox) -> (Value, Value) {
    let mut tool =
        sandbox.run_spine(["doctor", "--json"]).assert_exit_code(1).parse_json()["tools"][0].take();
    assert_eq!(tool["status"], "failed");
    (tool["cause"].take(), tool["fix"].take())
}

#[test]
fn doctor_prints_table() {
    insta::assert_snapshot!(init_project("zed,cursor,claude").run_spine(["doctor"]));
}

#[test]
fn tools_without_launch_command_are_simulated_or_unsupported() {
    let tools: Vec<_> = tools::ALL.iter().filter(|tool| tool.launch.is_none()).collect();
    let sandbox = init_project(&tools.iter().map(|tool| tool.id).collect::<Vec<_>>().join(","));
    let report = sandbox.run_spine(["doctor", "--json"]).assert_success().parse_json();
    let tool_reports = report["tools"].as_array().unwrap().iter();
    let get_expected_status = |has_hooks| if has_hooks { "simulated" } else { "unsupported" };
    assert_eq!(
        tool_reports.map(|tool| json!([tool["id"], tool["status"]])).collect::<Vec<_>>(),
        tools
            .iter()
            .map(|tool| json!([tool.id, get_expected_status(tool.hooks.is_some())]))
            .collect::<Vec<_>>()
    );
}

#[test]
fn tools_flag_accepts_id_or_alias() {
    let sandbox = init_project("cursor,claude");
    let report = sandbox
        .run_spine(["doctor", "--json", "--tools", "Claude,claude-code"])
        .assert_success()
        .parse_json();
    assert_eq!(report["tools"].as_array().unwrap().len(), 1);
    assert_eq!(report["tools"][0]["status"], "not-installed");
    let output = sandbox.run_spine(["doctor", "--tools", "cusror"]);
    insta::assert_snapshot!(output, @"
    exit: 2
    --- stderr
    error: unknown tool `cusror`; did you mean `cursor`?
    ");
    insta::assert_snapshot!(sandbox.run_spine(["doctor", "--tools", "windsurf"]), @"
    exit: 1
    --- stdout
    Tool      Status  Shell  Write  Edit  In a subdirectory  Instructions  Skills
    windsurf  failed  -      -      -     -                  -             -

    windsurf: it is not among the tools that are set up
      fix: run `spine init --tools windsurf`
    ");
}

#[test]
fn doctor_fails_in_uninitialized_repository() {
    let output = Sandbox::new().run_spine(["doctor"]);
    insta::assert_snapshot!(output, @"
    exit: 1
    --- stderr
    error: [DIR] is not set up
    hint: run `spine init`
    ");
}

#[test]
fn simulation_has_no_side_effects() {
    let sandbox = init_project("cursor");
    let state_before = sandbox.snapshot_files();
    sandbox.run_spine(["doctor"]).assert_success();
    assert_eq!(sandbox.snapshot_files(), state_before);
}

#[test]
fn doctor_fails_on_missing_or_modified_hook() {
    let sandbox = init_project("cursor");
    let hook_config = sandbox.read(".cursor/hooks.json");
    sandbox.write(
        ".cursor/hooks.json",
        hook_config.replace("beforeShellExecution", "afterShellExecution"),
    );
    let expected = (json!("Spine's hook is not in .cursor/hooks.json"), json!("run `spine sync`"));
    assert_eq!(get_cause_and_fix(&sandbox), expected);

    sandbox
        .write(".cursor/hooks.json", hook_config.replace("pre-tool ||", "pre-tool >/dev/null ||"));
    assert_eq!(
        get_cause_and_fix(&sandbox).0,
        ".cursor/hooks.json differs from what `spine sync` would write"
    );

    sandbox.write(".cursor/hooks.json", "{\n  \"version\": 1,\n  hooks");
    let (cause, _) = get_cause_and_fix(&sandbox);
    insta::assert_snapshot!(sandbox.mask_paths(cause.as_str().unwrap()), @"[DIR]/.cursor/hooks.json:3: not valid JSON: expected string for object property");
}

#[test]
fn doctor_fails_on_disabled_hooks() {
    assert_eq!(
        get_cause_and_fix(&init_project("cursor").with_env("SPINE_HOOKS", "off")).0,
        "SPINE_HOOKS=off is set"
    );
    let sandbox = Sandbox::new();
    sandbox.run_spine(["init", "--yes", "--skip-hooks", "--tools", "cursor"]).assert_success();
    assert_eq!(get_cause_and_fix(&sandbox).0, ".agents/spine.toml turns hooks off");
}

#[test]
fn doctor_uses_search_path_of_hook_command() {
    let sandbox = init_project("cursor");
    fs_err::remove_file(sandbox.base.join("bin/spine")).unwrap();
    assert_eq!(get_cause_and_fix(&sandbox).0, "the hook cannot find `spine`");
    sandbox
        .create_symlink(sandbox.home.join(".cargo/bin/spine"), SPINE)
        .run_spine(["doctor"])
        .assert_success();
}

#[test]
fn doctor_reports_stderr_of_failed_tool_and_passes_no_token() {
    let sandbox = init_project("claude").with_env("ANTHROPIC_AUTH_TOKEN", "the user's");
    let script = "#!/bin/sh\necho \"got ${ANTHROPIC_AUTH_TOKEN:-none}\" >&2; exit 7\n";
    sandbox.write_executable(sandbox.base.join("bin/claude"), script);
    let cause = "the tool did not attempt the probe's calls: Claude Code exited with 7: got none";
    assert_eq!(get_cause_and_fix(&sandbox).0, cause);
}

#[test]
fn interrupted_doctor_removes_copied_user_settings() {
    let sandbox = init_project("claude");
    let temp_directory = sandbox.with_directory(sandbox.base.join("tmp")).dir;
    sandbox.write_executable(
        sandbox.base.join("bin/claude"),
        "#!/bin/sh\nkill -TERM $PPID; sleep 600\n",
    );
    let sandbox = sandbox.with_env("TMPDIR", &temp_directory).with_env("RAYON_NUM_THREADS", "1");
    assert_eq!(sandbox.run_spine(["doctor"]).code, None);
    assert_eq!(temp_directory.read_dir().unwrap().count(), 0);
}

#[test]
fn doctor_reports_moved_config_repository() {
    let project = init_project("cursor");
    let config_repository = project.with_directory("../config");
    config_repository.write("AGENTS.md", "Be brief.\n");
    config_repository
        .run_spine(["init", "--global", "--yes", "--tools", "cursor"])
        .assert_success();
    let report = project.run_spine(["doctor", "--global", "--json"]).assert_success().parse_json();
    assert_eq!(report["tools"][0]["status"], "simulated");

    fs_err::rename(&config_repository.dir, project.home.join("moved")).unwrap();
    insta::assert_snapshot!(project.run_spine(["doctor"]));
    insta::assert_snapshot!(project.run_spine(["doctor", "--global"]), @"
    exit: 1
    --- stderr
    error: your config repository is no longer at [HOME]/config
    hint: run `spine init --global` in your config repository, or `spine remove --global --all` if it was deleted
    ");
    insta::assert_snapshot!(project.with_directory("../other").run_spine(["doctor"]), @"
    exit: 1
    --- stderr
    error: your config repository is no longer at [HOME]/config
    hint: run `spine init --global` in your config repository, or `spine remove --global --all` if it was deleted
    ");
}

#[test]
fn tool_with_editor_extension_is_simulated_without_its_program() {
    insta::assert_snapshot!(init_project("grok,kilocode").run_spine(["doctor"]), @"
    exit: 0
    --- stdout
    Tool      Status         Shell  Write  Edit  In a subdirectory  Instructions  Skills
    grok      not-installed  -      -      -     -                  -             -
    kilocode  simulated      yes    -      -     -                  -             -

    kilocode: The registered hook command blocks. Spine cannot start Kilo Code to verify that it is called.
    ");
}

#[test]
fn live_tests_pin_each_checked_version() {
    let script = include_str!("../../../../../scripts/live-tests");
    for (tool, launch) in tools::ALL.iter().filter_map(|tool| Some((tool, tool.launch?))) {
        for launch in [launch].into_iter().chain(launch.next_major_version.map(|pair| pair.1)) {
            let version = launch.checked_version;
            let is_pin = |line: &str| {
                line.trim().starts_with(&format!("[{}", tool.id)) && line.ends_with(version)
            };
            assert!(script.lines().any(is_pin), "{} {version} is not pinned", tool.id);
            assert!(tool.verification.source.contains(version), "{} {version}", tool.id);
        }
    }
}
