//! What `spine handoff` publishes, and where.

use serde_json::json;

use super::handoff::{create_project_with_claimed_task, open_origin, remote_contains};
use super::*;
use crate::output::bind_snapshot_filters;

fn list_refs(sandbox: &Sandbox) -> String {
    sandbox.run_git(["for-each-ref"])
}

#[test]
fn trunk_and_protected_branches_are_not_moved() {
    for branch in ["main", "release/1", "develop"] {
        let sandbox = Sandbox::with_config("[guard]\nprotected_branches = ['release/*']");
        sandbox.commit("first").add_origin();
        sandbox.run_git(["switch", "--quiet", "-C", branch]);
        sandbox.run_git(["push", "--quiet", "origin", "HEAD", "HEAD:refs/heads/default"]);
        let origin = open_origin(&sandbox);
        // Only the remote knows that `develop` is its default branch.
        let default_branch = if branch == "develop" { branch } else { "default" };
        origin.run_git(["symbolic-ref", "HEAD", &format!("refs/heads/{default_branch}")]);
        let branch_tips = origin.run_git(["for-each-ref", "refs/heads"]);

        sandbox.write("committed.txt", "x").commit("unpushed").write("draft.txt", "x");
        sandbox.run_spine_line("handoff").assert_success();
        assert_eq!(origin.run_git(["for-each-ref", "refs/heads"]), branch_tips, "{branch}");
        let other_clone = sandbox.clone_origin("other");
        other_clone.run_spine_line("pickup").assert_success();
        assert!(other_clone.exists("committed.txt") && other_clone.exists("draft.txt"), "{branch}");
    }
}

#[test]
fn handoff_claims_and_pickup_follow_push_remote() {
    for key in ["remote.pushDefault", "branch.main.pushRemote", "branch.main.remote"] {
        let sandbox = create_project_with_spec(SPEC);
        sandbox.add_origin();
        let other_clone = sandbox.clone_origin("other");
        let fork = sandbox.base.join("fork.git");
        let fork_url = fork.to_str().unwrap();
        sandbox.run_git(["clone", "--quiet", "--bare", ".", fork_url]);
        for checkout in [&sandbox, &other_clone] {
            checkout.run_git(["remote", "add", "fork", fork_url]);
            checkout.run_git(["config", key, "fork"]);
        }
        let origin_refs = list_refs(&open_origin(&sandbox));

        sandbox.run_spine_line("task claim T-01").assert_success();
        sandbox.write("draft.txt", "x").run_spine_line("handoff").assert_success();
        other_clone.run_spine_line("pickup").assert_success();
        assert!(other_clone.exists("draft.txt"), "{key}");
        assert!(list_refs(&sandbox.with_directory(&fork)).contains("refs/spine/board"), "{key}");
        assert_eq!(list_refs(&open_origin(&sandbox)), origin_refs, "{key}");
    }
}

#[test]
fn push_remote_that_is_url_requires_work_remote() {
    let _filters = bind_snapshot_filters();
    let sandbox = create_project_with_claimed_task();
    sandbox.run_git(["config", "branch.feature.pushRemote", "../fork.git"]);
    insta::assert_snapshot!(sandbox.run_spine_line("handoff").assert_exit_code(1).stderr, @"
    error: the handoff is saved locally, but was not pushed: git pushes this branch to `../fork.git`, which is not a remote
    hint: make a remote from `git remote` the push remote, or set `work.remote`
    ");
    assert!(!remote_contains(&sandbox, "half done"));

    sandbox.append_to_file(".agents/spine.toml", "\n[work]\nremote = 'origin'\n");
    sandbox.run_spine_line("handoff").assert_success();
    assert!(remote_contains(&sandbox, "half done"));
}

#[test]
fn dry_run_reports_handoff_without_changing_anything() {
    let _filters = bind_snapshot_filters();
    let sandbox = create_project_with_claimed_task();
    sandbox.write("README", "edited").write(".env", "MINE=1");
    let capture_state = || {
        let mut files = sandbox.snapshot_files();
        files.retain(|path, _| !path.iter().any(|component| component == ".git"));
        (files, list_refs(&sandbox), list_refs(&open_origin(&sandbox)))
    };
    let state_before = capture_state();
    insta::assert_snapshot!(sandbox.run_spine_line("handoff --dry-run"), @"
    exit: 0
    --- stdout
    Dry run: nothing was changed.
    The handoff would belong to test@example.com.
    Would release T-01.
    Changed files included: README
    Untracked files included: src/coupon.txt
    Excluded:
      .env: has the name of a credentials file, so it is withheld
    Would push feature and the snapshot to origin, with 1 new commit.
    ");
    assert_eq!(capture_state(), state_before);
    assert_eq!(sandbox.get_task("T-01")["status"], "claimed");
    insta::assert_snapshot!(sandbox.run_spine_line("handoff"), @"
    exit: 0
    --- stdout
    Handed off as [ID], described in .spine/increments/0001-coupons/handoff.md.
    Released T-01.
    Untracked files included: src/coupon.txt
    Excluded:
      .env: has the name of a credentials file, so it is withheld
    Pushed feature and the snapshot refs/spine/handoffs/[ID] to origin.
    Run `spine pickup` in the next tool.
    ");
}

#[test]
fn handoff_waits_longer_for_remote_than_claim() {
    let sandbox = Sandbox::with_config("[work]\nremote_seconds = 2");
    sandbox.commit("first").add_origin();
    sandbox.run_git(["config", "remote.origin.uploadpack", "sleep 3; git-upload-pack"]);
    sandbox.write("draft.txt", "half done").run_spine_line("handoff").assert_success();
    assert!(remote_contains(&sandbox, "half done"));
}

#[test]
fn failing_pre_push_hook_runs_and_prints_once() {
    let _filters = bind_snapshot_filters();
    let sandbox = create_project_with_claimed_task();
    let hook = "#!/bin/sh\necho run >> .git/runs\necho 'lint: 2 problems'\necho 'error: a.js' >&2\nexit 1\n";
    sandbox.write_executable(".git/hooks/pre-push", hook);
    insta::assert_snapshot!(sandbox.run_spine_line("handoff"), @"
    exit: 1
    --- stdout
    Handed off as [ID], described in .spine/increments/0001-coupons/handoff.md.
    Released T-01.
    Untracked files included: src/coupon.txt
    It is in this clone only. Run `spine pickup` in the next tool.
    --- stderr
    lint: 2 problems
    error: a.js
    error: the handoff is saved locally, but was not pushed: the pre-push hook failed
    hint: fix what it reports, and hand off again
    ");
    assert_eq!(sandbox.read(".git/runs"), "run\n");
    assert!(!remote_contains(&sandbox, "half done"));
}

#[test]
fn handoff_is_refused_during_unfinished_operation() {
    for (subcommand, operand) in
        [("merge", "main"), ("rebase", "main"), ("cherry-pick", "main"), ("revert", "HEAD^")]
    {
        let sandbox = create_project_with_claimed_task();
        sandbox.write("README", "first").commit("first").write("README", "ours").commit("ours");
        sandbox.run_git(["switch", "--quiet", "main"]);
        sandbox.write("README", "theirs").commit("theirs").run_git(["switch", "-q", "feature"]);
        sandbox
            .run(sandbox.build_command("git").args([subcommand, operand]), "")
            .assert_exit_code(1);
        let refs = list_refs(&sandbox);

        let run = sandbox.run_spine_line("handoff").assert_exit_code(1);
        assert!(run.stderr.contains(&format!("`git {subcommand}` is in progress")), "{run}");
        assert_eq!(list_refs(&sandbox), refs);
        sandbox.run_git([subcommand, "--abort"]);
        assert_eq!(sandbox.get_task("T-01")["status"], "claimed");
    }
}

#[test]
fn withheld_content_is_in_no_ref() {
    let sandbox = create_project_with_claimed_task();
    sandbox.write("README", build_fake_token()).run_git(["add", "README"]);
    sandbox.write("README", "clean").write("token.txt", build_fake_token());
    let report = sandbox.run_spine_line("handoff --json").assert_success().parse_json();
    assert_eq!(report["untracked"], json!(["src/coupon.txt"]));
    let other_clone = sandbox.clone_origin("other");
    other_clone.write("local.txt", build_fake_token()).run_spine_line("pickup").assert_success();

    let blob_id = sandbox.run_git(["hash-object", "token.txt"]);
    for checkout in [&sandbox, &other_clone] {
        assert!(!checkout.run_git(["rev-list", "--all", "--objects"]).contains(&blob_id));
    }
}
