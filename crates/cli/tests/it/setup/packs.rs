use spine_core::hash;

use super::{assert_trees_equal, init_tools, run_spine, snapshot_tree};
use crate::output::select_lines;
use crate::support::Sandbox;

const SKILL_PATH: &str = ".agents/skills/adapt-to-project/SKILL.md";

/// Creates a project as if an earlier Spine version had installed `text` at `SKILL_PATH`. Also
/// returns the current version's text.
fn create_project_with_old_skill(text: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    init_tools(&sandbox, "codex");
    let current_text = sandbox.read(SKILL_PATH);
    let lock = sandbox
        .read(".agents/spine.lock")
        .replace(&hash::sha256(&current_text), &hash::sha256(text));
    sandbox.write(".agents/spine.lock", lock).write(SKILL_PATH, text);
    (sandbox, current_text)
}

#[test]
fn pack_can_be_added_and_removed() {
    let sandbox = Sandbox::new();
    init_tools(&sandbox, "claude,codex");
    let tree_before = snapshot_tree(&sandbox.dir);
    let is_installed = || {
        let listing = run_spine(&sandbox, "skill list --json").assert_success().parse_json();
        let packs = listing["packs"].as_array().unwrap();
        packs.iter().find(|pack| pack["name"] == "engineering").unwrap()["installed"] == true
    };
    assert!(!is_installed());
    run_spine(&sandbox, "sync --yes --packs Engineering,").assert_success();
    assert!(is_installed() && sandbox.exists(".claude/skills/tdd/SKILL.md"));
    run_spine(&sandbox, "remove --yes --packs engineering").assert_success();
    assert_trees_equal(&snapshot_tree(&sandbox.dir), &tree_before);
    insta::assert_snapshot!(run_spine(&sandbox, "sync --packs enginering").assert_exit_code(2), @"
    exit: 2
    --- stderr
    error: unknown pack `enginering`; did you mean `engineering`?
    ");
    insta::assert_snapshot!(run_spine(&sandbox, "remove --packs core").assert_exit_code(1), @"
    exit: 1
    --- stderr
    error: the pack `core` is always installed
    ");
}

#[test]
fn upgrade_updates_unmodified_file() {
    let (sandbox, current_text) = create_project_with_old_skill("old\n");
    run_spine(&sandbox, "sync --yes").assert_success();
    assert_eq!(sandbox.read(SKILL_PATH), current_text);
}

#[test]
fn upgrade_preserves_modified_file_and_prints_diff() {
    let (sandbox, _) = create_project_with_old_skill("old\n");
    sandbox.write(SKILL_PATH, "mine\n");
    let output = run_spine(&sandbox, "sync --yes").assert_success();
    assert!(output.stdout.contains("\n-mine\n+---\n+name: adapt-to-project\n"), "{output}");
    assert_eq!(sandbox.read(SKILL_PATH), "mine\n");
    run_spine(&sandbox, "sync --check").assert_success();
}

#[test]
fn user_skill_is_not_merged_with_pack_skill() {
    let sandbox = Sandbox::new();
    sandbox.write(".agents/skills/tdd/SKILL.md", "mine");
    let output = run_spine(&sandbox, "init --yes --force --tools codex --packs engineering")
        .assert_success();
    insta::assert_snapshot!(select_lines(&output, &["your own skill"]), @"your own skill `tdd` overrides the pack's");
    assert_eq!(snapshot_tree(&sandbox.path(".agents/skills/tdd")).len(), 2);
}

#[test]
fn pack_removal_preserves_modified_skill() {
    let sandbox = Sandbox::new();
    run_spine(&sandbox, "init --yes --tools cursor --packs engineering").assert_success();
    let edited_tree = snapshot_tree(
        &sandbox.write(".agents/skills/tdd/SKILL.md", "mine").path(".agents/skills/tdd"),
    );
    assert!(edited_tree.len() > 2);
    run_spine(&sandbox, "remove --packs engineering --yes").assert_success();
    assert_eq!(snapshot_tree(&sandbox.path(".agents/skills/tdd")), edited_tree);
    assert!(!sandbox.exists(".agents/skills/wizard"));
}
