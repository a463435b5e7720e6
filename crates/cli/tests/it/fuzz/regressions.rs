//! Regression tests for inputs found by fuzzing.

use spine_decisions::Kind;
use spine_decisions::file::{DocumentEditor, IdAllocator};
use spine_review::diff::Diff;
use spine_splice::block::MarkedBlock;

use super::invariants;
use crate::support::Sandbox;

#[test]
fn diff_line_number_saturates_on_overflow() {
    let diff = Diff::parse("diff --git a/a b/a\n@@ -1 +1,2 @@\n kept\n+new\n");
    assert_eq!(diff.map_location("a", Some(u32::MAX)).1, Some(u32::MAX));
    invariants::check_diff("diff --git a/a b/a\n@@ -4294967295 +4294967295 @@\n+new\n kept\n");
}

#[test]
fn decision_added_after_maximum_id_is_parsed() {
    for (number, expected_id) in [(u32::MAX.into(), "INV-4294967296"), (u64::MAX, "INV-001")] {
        let text = format!("## Invariants\n- **INV-{number}** (2026-09-17, manual): Old\n");
        let mut draft =
            DocumentEditor::new(text, IdAllocator::default(), "2026-09-25".into()).unwrap();
        assert_eq!(draft.add(Kind::from_name("INV").unwrap(), "manual", "New"), expected_id);
        assert_eq!(draft.parse_document().entries.len(), 2);
    }
}

#[test]
fn id_after_no_break_space_is_not_reused() {
    invariants::check_decisions("## Invariants\n-\u{a0}**INV-001** (2026-09-17, manual): Old\n");
}

#[test]
fn serialized_body_is_not_parsed_as_front_matter() {
    invariants::check_front_matter("---\n---\n---\nnever: ends");
    invariants::check_front_matter("---\n---\n---\ntools: Bash\n---\n");
}

#[test]
fn block_write_is_idempotent_with_mixed_line_endings() {
    invariants::check_block("\n\r");
}

#[test]
fn block_write_rejects_cr_line_endings() {
    let text = "# Mine\r\r<!-- spine:start -->\rOld\r<!-- spine:end -->\r";
    let error = MarkedBlock::new_text("AGENTS.md", "spine").write(text, "New").unwrap_err();
    assert_eq!(error.to_string(), "1: lines end with a lone CR; save the file with LF or CRLF");
}

#[test]
fn trailing_comma_in_tool_settings_is_reported_once() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/settings.json", "{\n  \"model\": \"opus\",\n}\n");
    let output = sandbox
        .run_spine(["init", "--dry-run", "--force", "--tools", "claude-code"])
        .assert_success();
    assert_eq!(
        output.stdout.matches("trailing commas are not allowed").count(),
        1,
        "{}",
        output.stdout
    );
    assert!(output.stdout.contains(".claude/settings.json:2: trailing"), "{}", output.stdout);
}
