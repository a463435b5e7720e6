//! Tests of settings files that the agent tools also write to.

use serde_json::json;

use super::{create_config_repository, run_spine, snapshot_tree};
use crate::output::select_lines;
use crate::support::{SPINE, Sandbox};

const LIVE_SETTINGS_PATH: &str = "../.claude/settings.json";
const REPOSITORY_SETTINGS: &str = "{\n  \"model\": \"opus\",\n  \"hooks\": {\n    \"Stop\": [\n      { \"hooks\": [] }\n    ]\n  }\n}\n";

fn init_personal_setup(sandbox: &Sandbox) {
    let files = [
        (".agents/settings/claude-code/settings.json", REPOSITORY_SETTINGS),
        (".agents/settings/claude-code/themes/dark.json", "{}"),
    ];
    run_spine(&create_config_repository(sandbox, &files), "init --global --yes --tools claude")
        .assert_success();
}

fn get_session_notice(sandbox: &Sandbox) -> Option<String> {
    sandbox.run_hook("session-start", json!({})).get_system_message()
}

#[test]
fn settings_file_is_copied_once_and_other_files_are_symlinked() {
    let sandbox = Sandbox::new();
    init_personal_setup(&sandbox);
    assert!(
        !sandbox.path(LIVE_SETTINGS_PATH).is_symlink()
            && !sandbox.path("../.claude/themes").is_symlink()
    );
    assert!(sandbox.path("../.claude/themes/dark.json").is_symlink());
    assert_eq!(get_session_notice(&sandbox), None);

    let modified_settings = sandbox.read(LIVE_SETTINGS_PATH).replace("opus", "haiku");
    sandbox.write(LIVE_SETTINGS_PATH, &modified_settings);
    run_spine(&sandbox, "sync --global --yes").assert_success();
    assert_eq!(sandbox.read(LIVE_SETTINGS_PATH), modified_settings);
    let notice = get_session_notice(&sandbox).unwrap();
    assert!(
        notice.contains("in 1 key; see `spine settings diff`") && !notice.contains('\n'),
        "{notice}"
    );
}

#[test]
fn diff_redacts_low_entropy_password() {
    let sandbox = Sandbox::new();
    sandbox.write(LIVE_SETTINGS_PATH, r#"{"env": {"DB_PASSWORD": "hunter"}}"#);
    let repository_file =
        (".agents/settings/claude-code/settings.json", r#"{"env": {"DB_PASSWORD": ""}}"#);
    run_spine(
        &create_config_repository(&sandbox, &[repository_file]),
        "init --global --yes --tools claude",
    )
    .assert_success();
    let diff_output = run_spine(&sandbox, "settings diff").assert_success().stdout;
    assert!(
        diff_output.contains("env.DB_PASSWORD") && !diff_output.contains("hunter"),
        "{diff_output}"
    );
}

#[test]
fn apply_creates_backup_and_preserves_other_keys_and_hooks() {
    let sandbox = Sandbox::new();
    sandbox.write(LIVE_SETTINGS_PATH, "{\n  \"model\": \"haiku\",\n  \"theme\": \"dark\"\n}\n");
    init_personal_setup(&sandbox);
    let settings_before = sandbox.read(LIVE_SETTINGS_PATH);
    insta::assert_snapshot!(run_spine(&sandbox, "settings diff").assert_success());
    run_spine(&sandbox, "settings apply").assert_exit_code(1);
    assert_eq!(sandbox.read(LIVE_SETTINGS_PATH), settings_before);

    run_spine(&sandbox, "settings apply --yes").assert_success();
    let settings_after = sandbox.read(LIVE_SETTINGS_PATH);
    assert!(
        settings_after.starts_with("{\n  \"model\": \"opus\",\n  \"theme\": \"dark\",\n"),
        "{settings_after}"
    );
    assert_eq!(
        settings_after.matches("turn-end --user").count(),
        settings_before.matches("turn-end --user").count()
    );
    assert!(settings_after.contains("pre-tool --user"));
    let backups = snapshot_tree(&sandbox.path("../.local/state/spine/backups/claude-code"));
    assert_eq!(
        backups.into_values().last().unwrap(),
        format!("100600 {}", settings_before.as_bytes().escape_ascii())
    );
    assert_eq!(run_spine(&sandbox, "settings diff --json").parse_json(), json!({ "files": [] }));
    run_spine(&sandbox, "sync --global --check").assert_success();
}

#[test]
fn token_in_live_settings_is_redacted() {
    let sandbox = Sandbox::new();
    let token = ["ghp", &"aB3x".repeat(9)].join("_");
    sandbox.write(LIVE_SETTINGS_PATH, json!({ "model": token }).to_string());
    init_personal_setup(&sandbox);
    for command_line in ["settings diff", "settings diff --json", "settings apply --dry-run"] {
        assert!(
            !run_spine(&sandbox, command_line).assert_success().stdout.contains(&token),
            "{command_line}"
        );
    }
}

#[test]
fn drift_notice_is_sent_at_first_call_without_session_start() {
    let sandbox = Sandbox::new();
    sandbox.write("../.vibe/config.toml", "model = 'a'\n");
    let config_repository =
        create_config_repository(&sandbox, &[(".agents/settings/vibe/config.toml", "model = 'b'")]);
    run_spine(&config_repository, "init --global --yes").assert_success();
    let is_notified = |session_id: &str| {
        let payload = json!({
            "cwd": sandbox.dir,
            "session_id": session_id,
            "tool_name": "file_system.bash",
            "tool_input": { "command": "true" },
        });
        let mut hook_command = sandbox.build_command(SPINE);
        hook_command.args(["hook", "mistral-vibe", "pre-tool", "--user"]);
        sandbox.run(&mut hook_command, payload.to_string()).stdout.contains("spine settings diff")
    };
    assert_eq!(["one", "one", "two"].map(is_notified), [true, false, true]);
}

#[test]
fn settings_directory_for_unknown_tool_is_reported() {
    let sandbox = Sandbox::new();
    let config_repository =
        create_config_repository(&sandbox, &[(".agents/settings/codx/config.toml", "")]);
    let output =
        run_spine(&config_repository, "init --global --yes --tools codex").assert_success();
    insta::assert_snapshot!(select_lines(&output, &["codx"]), @".agents/settings/codx is not used: unknown tool `codx`; did you mean `codex`?");
}
