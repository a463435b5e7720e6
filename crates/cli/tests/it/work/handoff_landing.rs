//! What `spine pickup` clears and removes once a handoff's work has landed.

use serde_json::json;

use super::handoff::{create_project_with_claimed_task, open_origin, restrict_remote_refs};
use super::pickup::{complete_in_other_clone, create_pending_handoff};
use super::*;

fn count_handoff_refs(repository: &Sandbox) -> usize {
    let patterns = ["refs/spine/handoffs", "refs/spine/taken", "refs/heads/spine-handoff"];
    repository.run_git(["for-each-ref"].into_iter().chain(patterns)).lines().count()
}

fn run_pickup(checkout: &Sandbox) -> Value {
    checkout.run_spine_line("pickup --json").assert_success().parse_json()
}

fn commit_and_push(checkout: &Sandbox, paths: &[&str]) {
    checkout.run_git(["add", "--"].iter().chain(paths));
    checkout.run_git(["commit", "--quiet", "--message=work"]);
    checkout.run_git(["push", "--quiet", "origin", "HEAD"]);
}

#[test]
fn refs_are_removed_only_after_every_path_has_landed() {
    let (sandbox, other_clone) = create_pending_handoff();
    let origin = open_origin(&sandbox);
    run_pickup(&other_clone);
    commit_and_push(&other_clone, &[".spine", "README"]);
    assert_eq!(run_pickup(&other_clone)["removed"], json!([]));
    assert_eq!(run_pickup(&sandbox)["landed"]["kept"], json!(["src/coupon.txt"]));
    assert_eq!(sandbox.run_git(["status", "--short", "-uall"]), "?? src/coupon.txt");
    assert_eq!(count_handoff_refs(&origin), 2);

    commit_and_push(other_clone.write("src/coupon.txt", "revised"), &["."]);
    run_pickup(&other_clone);
    assert_eq!([count_handoff_refs(&origin), count_handoff_refs(&other_clone)], [0, 0]);
    assert_eq!(run_pickup(&sandbox)["landed"]["caught_up"], true);
    assert_eq!(sandbox.read("src/coupon.txt"), "revised");
    assert_eq!(count_handoff_refs(&sandbox), 0);
}

#[test]
fn unrelated_local_changes_do_not_block_cleanup() {
    let (sandbox, _) = complete_in_other_clone("feature");
    sandbox.write("old.txt", "mine").write("scratch.txt", "x");
    assert_eq!(run_pickup(&sandbox)["landed"]["caught_up"], true);
    assert_eq!(sandbox.run_git(["status", "--short"]), " M old.txt\n?? scratch.txt");
}

#[test]
fn unrelated_conflicting_commit_does_not_count_as_landed() {
    let (sandbox, other_clone) = create_pending_handoff();
    other_clone.run_git(["switch", "--quiet", "feature"]);
    commit_and_push(other_clone.write("README", "other").write("src/coupon.txt", "other"), &["."]);
    assert!(run_pickup(&sandbox)["landed"].is_null());
    assert_eq!(sandbox.read("src/coupon.txt"), "half done");
    assert_eq!(count_handoff_refs(&open_origin(&sandbox)), 1);
}

#[test]
fn revised_work_without_increment_lands_with_its_predecessors() {
    for pattern in ["*", "refs/heads/*"] {
        let sandbox = Sandbox::new();
        sandbox.commit("first").add_origin();
        restrict_remote_refs(&sandbox, pattern);
        for text in ["one", "two"] {
            sandbox.write("draft.txt", text).run_spine_line("handoff").assert_success();
        }
        let other_clone = sandbox.clone_origin("other");
        run_pickup(&other_clone);
        commit_and_push(other_clone.write("draft.txt", "three"), &["draft.txt"]);
        run_pickup(&other_clone);
        assert_eq!(count_handoff_refs(&open_origin(&sandbox)), 0, "{pattern}");
    }
}

#[test]
fn predecessor_with_dropped_work_is_retained_and_not_pending() {
    let sandbox = Sandbox::new();
    sandbox.commit("first").add_origin();
    sandbox.write("dropped.txt", "x").run_spine_line("handoff").assert_success();
    fs_err::remove_file(sandbox.path("dropped.txt")).unwrap();
    sandbox.write("draft.txt", "x").run_spine_line("handoff").assert_success();
    commit_and_push(&sandbox, &["draft.txt"]);
    assert_eq!(run_pickup(&sandbox)["removed"].as_array().unwrap().len(), 1);
    let listing =
        sandbox.clone_origin("other").run_spine_line("handoff --list --json").parse_json();
    assert_eq!(listing["handoffs"].as_array().unwrap().len(), 1);
    assert_eq!(listing["handoffs"][0]["status"], "taken");
}

#[test]
fn handoff_without_edits_or_with_only_spec_waits_for_pickup() {
    for has_spec_edit in [false, true] {
        let sandbox = create_project_with_claimed_task();
        sandbox.commit("all");
        if has_spec_edit {
            sandbox.append_to_file(&format!("{INCREMENT_DIRECTORY}/spec.md"), "\nMore\n");
        }
        sandbox.run_spine_line("handoff --next 'Add the date'").assert_success();
        assert_eq!(run_pickup(&sandbox)["removed"], json!([]));
        assert_eq!(run_pickup(&sandbox.clone_origin("other"))["applied"]["next"], "Add the date");
    }
}
