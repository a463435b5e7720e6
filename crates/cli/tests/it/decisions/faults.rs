//! Fault-injection tests for writes to SPINE.md and the pending queue.

use std::process::Stdio;
use std::time::Instant;

use super::{QUEUE_PATH, RULES, create_project_with_rules, list_decision_ids, run_decisions};
use crate::support::{SPINE, Sandbox, bind_snapshot_filters};

#[test]
fn killed_add_is_atomic_and_leaves_no_temp_files() {
    const RUN_COUNT: u32 = 30;
    let sandbox = create_project_with_rules();
    let start_time = Instant::now();
    run_decisions(&sandbox, ["add", "taste", "First"]).assert_success();
    let full_duration = start_time.elapsed();
    for run_index in 0..RUN_COUNT {
        let (contents_before, mut add_command) =
            (sandbox.read("SPINE.md"), sandbox.build_command(SPINE));
        let word = format!("word{run_index}");
        add_command.args(["decisions", "add", "rejected", &word, "--forbid", &word]);
        let mut child = add_command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        std::thread::sleep(full_duration * 2 * run_index / RUN_COUNT);
        child.kill().unwrap();
        let is_acknowledged = child.wait().unwrap().success();

        let contents_after = sandbox.read("SPINE.md");
        let is_complete = contents_after.ends_with(&format!("- forbid: `{word}`\n"))
            && contents_before.lines().all(|line| contents_after.contains(line));
        assert!(
            is_complete || contents_after == contents_before && !is_acknowledged,
            "{contents_after}"
        );
    }
    sandbox.write(".spine-draft-killed", "half");
    run_decisions(&sandbox, ["add", "taste", "Last"]).assert_success();
    assert_eq!(sandbox.run_git(["status", "--porcelain"]), " M SPINE.md");
    run_decisions(&sandbox, ["check", "--base", "HEAD"]).assert_success();
}

#[test]
fn full_disk_leaves_file_and_queue_unchanged() {
    let _filters = bind_snapshot_filters();
    let (sandbox, queue_json) =
        (create_project_with_rules(), include_str!("fixtures/memory-1.json"));
    let rules_with_duplicate_id = format!("- **TST-001** (2026-09-18, b): Tabs\n{RULES}");
    sandbox
        .write(QUEUE_PATH, queue_json)
        .write("SPINE.md", &rules_with_duplicate_id)
        .commit("merge");
    let mut errors = Vec::new();
    for command in
        ["add taste New", "init --force", "renumber", "accept 1", "dismiss 1", "dismiss-all"]
    {
        let limited_script = format!("trap '' XFSZ; ulimit -f 0; spine decisions {command}");
        let output = sandbox
            .run(sandbox.build_command("sh").args(["-c", &limited_script]), "")
            .assert_exit_code(1);
        errors.push(format!("{command}: {}", sandbox.mask_paths(&output.stderr)));
        assert_eq!(
            (sandbox.read("SPINE.md"), &*sandbox.read(QUEUE_PATH)),
            (rules_with_duplicate_id.clone(), queue_json)
        );
        assert_eq!(sandbox.run_git(["status", "--porcelain"]), "");
    }
    insta::assert_snapshot!(errors.concat(), @r#"
    add taste New: error: cannot write [DIR]/SPINE.md: File too large (os error 27) at path "[DIR]/.spine-draft-[RANDOM]"
    init --force: error: cannot write [DIR]/.git/spine/decisions/SPINE-[HASH].md: File too large (os error 27) at path "[DIR]/.git/spine/decisions/.spine-draft-[RANDOM]"
    renumber: error: cannot write [DIR]/SPINE.md: File too large (os error 27) at path "[DIR]/.spine-draft-[RANDOM]"
    accept 1: error: cannot write [DIR]/SPINE.md: File too large (os error 27) at path "[DIR]/.spine-draft-[RANDOM]"
    dismiss 1: error: cannot write [DIR]/.git/spine/decisions/memory.json: File too large (os error 27) at path "[DIR]/.git/spine/decisions/.spine-draft-[RANDOM]"
    dismiss-all: error: cannot write [DIR]/.git/spine/decisions/memory.json: File too large (os error 27) at path "[DIR]/.git/spine/decisions/.spine-draft-[RANDOM]"
    "#);
}

#[test]
fn concurrent_accepts_apply_item_once() {
    let sandbox = create_project_with_rules();
    sandbox.write(QUEUE_PATH, include_str!("fixtures/memory-1.json"));
    let mut exit_codes = std::thread::scope(|scope| {
        let threads =
            [(); 2].map(|()| scope.spawn(|| run_decisions(&sandbox, ["accept", "2"]).code));
        threads.map(|thread| thread.join().unwrap())
    });
    exit_codes.sort();
    assert_eq!(exit_codes, [Some(0), Some(1)]);
    assert_eq!(sandbox.read("SPINE.md").matches("- forbid:").count(), 2);
}

#[test]
fn add_works_outside_git_repository() {
    let sandbox = Sandbox::new().with_directory("../plain");
    run_decisions(sandbox.write(".agents/spine.toml", ""), ["add", "taste", "Tabs"])
        .assert_success();
    assert_eq!(list_decision_ids(&sandbox), ["TST-001"]);
}
