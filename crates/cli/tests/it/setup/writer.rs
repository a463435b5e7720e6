//! Tests of setup runs that are killed, fail partway, or run concurrently.

use std::process::Stdio;

use super::{PRIMARY_TOOL_IDS, assert_trees_equal, init_tools, run_spine, snapshot_tree};
use crate::support::{SPINE, Sandbox};

const INIT_WITH_COPIES_COMMAND: &str =
    "init --yes --force --no-machine --no-symlink --tools claude";

fn create_project_with_skills(skill_count: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("AGENTS.md", "# Mine\n");
    for index in 0..skill_count {
        sandbox.write(format!(".agents/skills/s{index}/SKILL.md"), "text\n");
    }
    sandbox
}

#[test]
fn sync_completes_killed_init() {
    let sandbox = create_project_with_skills(400);
    let tree_before = snapshot_tree(&sandbox.dir);
    let mut command = sandbox.build_command(SPINE);
    let mut child = command
        .args(INIT_WITH_COPIES_COMMAND.split(' '))
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !sandbox.exists(".claude/skills/s1") && child.try_wait().unwrap().is_none() {
        std::hint::spin_loop();
    }
    child.kill().unwrap();
    child.wait().unwrap();

    run_spine(&sandbox, "sync --yes").assert_success();
    assert_eq!(
        snapshot_tree(&sandbox.path(".claude/skills")),
        snapshot_tree(&sandbox.path(".agents/skills"))
    );
    run_spine(&sandbox, "remove --all --yes").assert_success();
    assert_trees_equal(&snapshot_tree(&sandbox.dir), &tree_before);
}

#[test]
#[cfg(target_os = "linux")]
fn write_failure_rolls_back_changes() {
    let sandbox = create_project_with_skills(1);
    sandbox.write(".claude/settings.json", "{}");
    // The source path fits within `PATH_MAX`, but the path of its copy does not.
    let source = sandbox.path(".agents/skills/s0");
    let remaining_bytes = 4094 - source.as_os_str().len();
    let long_path = format!("{}/", "d".repeat(99)).repeat(remaining_bytes / 100 - 1)
        + &"f".repeat(100 + remaining_bytes % 100);
    sandbox.write(source.join(long_path), "");
    let tree_before = snapshot_tree(&sandbox.dir);
    let output = run_spine(&sandbox, &INIT_WITH_COPIES_COMMAND.replace("claude", "claude,factory"))
        .assert_exit_code(1);
    assert!(output.stderr.contains("too long"), "{output}");
    assert_trees_equal(&snapshot_tree(&sandbox.dir), &tree_before);
}

#[test]
fn full_disk_leaves_tree_unchanged() {
    let sandbox = create_project_with_skills(1);
    let tree_before = snapshot_tree(&sandbox.dir);
    let limited_script = format!("trap '' XFSZ; ulimit -f 8; spine {INIT_WITH_COPIES_COMMAND}");
    sandbox.run(sandbox.build_command("sh").args(["-c", &limited_script]), "").assert_exit_code(1);
    assert_trees_equal(&snapshot_tree(&sandbox.dir), &tree_before);
    run_spine(&sandbox, INIT_WITH_COPIES_COMMAND).assert_success();
}

#[test]
fn concurrent_runs_are_serialized() {
    let (concurrent_project, reference_project) = (Sandbox::new(), Sandbox::new());
    std::thread::scope(|scope| {
        for tool in PRIMARY_TOOL_IDS.split(',') {
            scope.spawn(|| init_tools(&concurrent_project, tool));
        }
    });
    init_tools(&reference_project, PRIMARY_TOOL_IDS);
    assert_trees_equal(
        &snapshot_tree(&concurrent_project.dir),
        &snapshot_tree(&reference_project.dir),
    );
}

#[test]
fn journal_path_outside_project_is_rejected() {
    let sandbox = Sandbox::new();
    let step = r#"{"path": "../out", "before": "absent", "after": "folder"}"#;
    sandbox.write(".git/spine/setup.journal", format!(r#"{{"version": 1, "steps": [{step}]}}"#));
    insta::assert_snapshot!(run_spine(&sandbox, INIT_WITH_COPIES_COMMAND).assert_exit_code(1), @"
    exit: 1
    --- stderr
    Finishing a run that was interrupted.
    error: [DIR]/.git/spine/setup.journal refers to ../out, which is outside the project
    hint: delete the journal
    ");
    assert!(!sandbox.exists("../out"));
}

#[test]
#[cfg(target_os = "linux")]
fn read_only_directory_leaves_tree_unchanged() {
    let sandbox = create_project_with_skills(1);
    sandbox.write(".claude/settings.json", "{}").write(".vibe/hooks.toml", "# mine\n");
    let tree_before = snapshot_tree(&sandbox.dir);
    // Root ignores file permissions unless it drops `CAP_DAC_OVERRIDE`.
    let script = format!(
        "chmod u-w .vibe; [ $(id -u) != 0 ] || set -- setpriv --bounding-set=-dac_override
        \"$@\" spine {INIT_WITH_COPIES_COMMAND},vibe; code=$?; chmod u+w .vibe; exit $code"
    );
    let output =
        sandbox.run(sandbox.build_command("sh").args(["-c", &script]), "").assert_exit_code(1);
    assert!(
        output.stderr.contains(".vibe") && output.stderr.contains("Permission denied"),
        "{output}"
    );
    assert_trees_equal(&snapshot_tree(&sandbox.dir), &tree_before);
}
