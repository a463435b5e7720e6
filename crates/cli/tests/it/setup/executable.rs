//! Tests that hooks find the native executable, regardless of how Spine was installed or run.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{DENIED_COMMAND, run_spine};
use crate::support::{CommandOutput, SPINE, Sandbox};

const EXECUTABLE_SYMLINK_PATH: &str = "../.local/state/spine/bin/spine";

fn create_sandbox_without_spine() -> Sandbox {
    let sandbox = Sandbox::new();
    fs_err::remove_file(sandbox.base.join("bin/spine")).unwrap();
    sandbox
}

fn prepend_to_path(sandbox: &Sandbox, directory: &Path) -> Sandbox {
    sandbox.with_env("PATH", format!("{}:{}/bin", directory.display(), sandbox.base.display()))
}

/// Copies the executable to `relative_path`. A symlink would resolve to the original's path.
fn copy_executable(sandbox: &Sandbox, relative_path: &str) -> PathBuf {
    let executable = sandbox.base.join(relative_path);
    fs_err::create_dir_all(executable.parent().unwrap()).unwrap();
    // Strip the symbols, which would make each copy slow.
    sandbox
        .run(sandbox.build_command("strip").arg("-o").arg(&executable).arg(SPINE), "")
        .assert_success();
    executable
}

fn run_executable(sandbox: &Sandbox, executable: &Path, command_line: &str) -> CommandOutput {
    sandbox
        .run(sandbox.build_command(executable).args(command_line.split(' ')), "")
        .assert_success()
}

#[track_caller]
fn assert_guarded(sandbox: &Sandbox) {
    let hook_config: Value = serde_json::from_str(&sandbox.read(".claude/settings.json")).unwrap();
    let command_line =
        hook_config["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    let payload = json!({ "cwd": sandbox.dir, "tool_name": "Bash", "tool_input": { "command": DENIED_COMMAND } });
    let output =
        sandbox.run(sandbox.build_command("sh").args(["-c", command_line]), payload.to_string());
    assert!(output.get_denial_reason().unwrap().contains("no-verify"), "{output}");
}

/// Installs a package with a launcher script that records each invocation. Returns the launcher's
/// path.
fn install_package(sandbox: &Sandbox, version: &str) -> PathBuf {
    let executable = copy_executable(sandbox, &format!("{version}/node_modules/native/spine"));
    let launcher = sandbox.base.join("bin/spine");
    let script = format!("#!/bin/sh\n: > ~/../launched\nexec '{}' \"$@\"\n", executable.display());
    sandbox.write_executable(&launcher, &script);
    launcher
}

fn is_launcher_invoked_by_hook(sandbox: &Sandbox) -> bool {
    let marker_path = sandbox.base.join("launched");
    sandbox.write(&marker_path, "not by the hook");
    assert_guarded(sandbox);
    sandbox.read(&marker_path).is_empty()
}

#[test]
fn executable_on_temporary_path_is_copied() {
    let sandbox = create_sandbox_without_spine();
    sandbox.write(sandbox.base.join("any name/pyvenv.cfg"), "");
    for directory in ["_npx/1/node_modules/.bin", "xfs-0a1b2c3d", "any name/bin"] {
        let directory = sandbox.base.join(directory);
        let temporary_path_sandbox =
            prepend_to_path(sandbox.create_symlink(directory.join("spine"), SPINE), &directory);
        let dry_run =
            run_spine(&temporary_path_sandbox, "init --dry-run --no-machine --tools cursor")
                .assert_success();
        assert!(dry_run.stdout.contains("will not find `spine`"), "{dry_run}");
        let plan = run_spine(&temporary_path_sandbox, "init --dry-run --json --tools cursor")
            .assert_success()
            .parse_json();
        assert_eq!(plan["machine"][0]["path"], "~/.local/bin/spine");
    }
}

#[test]
fn existing_user_executable_is_not_replaced() {
    let sandbox = create_sandbox_without_spine();
    for user_script in ["a program", "#!/bin/sh\n# a wrapper\n"] {
        sandbox.write_executable("../.local/bin/spine", user_script);
        let plan = run_spine(&sandbox, "init --dry-run --json --tools cursor").parse_json();
        assert_eq!(plan["machine"], json!([]));
    }
}

#[test]
fn copied_executable_runs_guard_and_is_removed_with_setup() {
    let sandbox = create_sandbox_without_spine();
    let executable = copy_executable(&sandbox, "once");
    run_executable(&sandbox, &executable, "init --yes --tools claude");
    assert_guarded(&sandbox);
    run_executable(&sandbox, &executable, "remove --all --yes");
    assert!(!sandbox.exists("../.local"));
}

#[test]
fn hooks_bypass_launcher_and_use_upgraded_executable() {
    let sandbox = create_sandbox_without_spine();
    let launcher = install_package(&sandbox, "old");
    run_executable(&sandbox, &launcher, "init --yes --tools claude");
    assert!(!is_launcher_invoked_by_hook(&sandbox));

    fs_err::remove_dir_all(sandbox.base.join("old")).unwrap();
    install_package(&sandbox, "new");
    assert!(is_launcher_invoked_by_hook(&sandbox));
    run_executable(&sandbox, &launcher, "sync --yes");
    assert!(!is_launcher_invoked_by_hook(&sandbox));

    run_executable(&sandbox, &launcher, "remove --all --yes");
    assert!(!sandbox.exists("../.local"));
}

#[test]
fn symlink_is_preserved_by_npx_and_removed_by_other_install() {
    let sandbox = create_sandbox_without_spine();
    let launcher = install_package(&sandbox, "installed");
    run_executable(&sandbox, &launcher, "init --yes --tools claude");
    let read_symlink_target = || sandbox.dir.join(EXECUTABLE_SYMLINK_PATH).read_link().ok();
    let installed_target = read_symlink_target().unwrap();

    let npx_executable = copy_executable(&sandbox, "_npx/node_modules/.bin/spine");
    run_executable(
        &prepend_to_path(&sandbox, npx_executable.parent().unwrap()),
        &npx_executable,
        "sync --yes",
    );
    assert_eq!(read_symlink_target(), Some(installed_target));

    // A shim, as a version manager installs it.
    sandbox.write_executable(&launcher, &format!("#!/bin/sh\nexec '{SPINE}' \"$@\"\n"));
    run_executable(&sandbox, &launcher, "sync --yes");
    assert_eq!(read_symlink_target(), None);
}
