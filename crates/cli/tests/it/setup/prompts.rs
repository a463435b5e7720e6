//! Tests of interactive `spine init` in a pseudo-terminal.

use super::{assert_trees_equal, snapshot_tree};
use crate::support::Sandbox;
use crate::support::terminal::run_interactive;

#[test]
fn interactive_init_applies_selected_tools_and_packs() {
    let sandbox = Sandbox::new();
    let responses = [("Agent tools", " \n"), ("Skill packs", "\n"), ("Cancel", "\n")];
    let (exit_code, terminal_output) = run_interactive(&sandbox, "spine init", &responses);
    assert_eq!(exit_code, 0, "{terminal_output}");
    let expected_setting = format!("\ntools = [\"{}\"]\n", spine_core::tools::ALL[0].id);
    assert!(sandbox.read(".agents/spine.toml").contains(&expected_setting), "{terminal_output}");
}

#[test]
fn cancelled_or_declined_init_writes_nothing() {
    let sandbox = Sandbox::new();
    let tree_before = snapshot_tree(&sandbox.home);
    let command_line = "spine init --tools codex --packs none";
    assert_eq!(run_interactive(&sandbox, command_line, &[("Cancel", "jj\n")]).0, 1);
    let (exit_code, terminal_output) =
        run_interactive(&sandbox, command_line, &[("Cancel", "j\n"), ("Apply?", "n")]);
    assert!(
        exit_code == 1 && terminal_output.contains("+<!-- spine:start -->"),
        "{terminal_output}"
    );
    assert_trees_equal(&snapshot_tree(&sandbox.home), &tree_before);
}
