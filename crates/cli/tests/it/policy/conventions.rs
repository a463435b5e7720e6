use serde_json::json;

use super::create_project_with_policies;
use crate::support::{Sandbox, bind_snapshot_filters};

#[test]
fn conventions_are_disabled_by_default() {
    let sandbox = Sandbox::with_config("");
    sandbox.add_origin();
    sandbox.assert_allowed("git commit -m wip && git switch -c Any_Name && touch Any_Name.ts");
}

#[test]
fn conventional_commits_apply_only_to_current_repository() {
    let sandbox = create_project_with_policies("conventional_commits = ['feat', 'fix']");
    sandbox.assert_allowed("git commit -m 'feat(ui): a' && git commit -m '0042: b'");
    insta::assert_snapshot!(sandbox.assert_denied("git commit -m 'docs: a'"), @"The commit subject `docs: a` must have the format `type(scope): description`, as in Conventional Commits. The scope is optional, and the types are feat, fix.");
    sandbox
        .write("message", "\u{feff}feat: saved on Windows\r\n")
        .assert_allowed("git commit -F message");
    sandbox.write("message", "wip").assert_denied("git commit -F message");
    sandbox.with_directory("../other").run_git(["init", "--quiet"]);
    sandbox.assert_allowed("git -C ../other commit -m wip");
}

#[test]
fn branch_names_policy_checks_new_branches() {
    let sandbox = create_project_with_policies("branch_names = true");
    sandbox.assert_allowed("git switch -c fix/login; git switch Old; git checkout -B main");
    insta::assert_snapshot!(sandbox.assert_denied("git checkout -b Login"), @"The branch name `Login` must be `type/short-name` in lower case, such as `fix/login-timeout`. The types are build, chore, ci, docs, feat, fix, perf, refactor, revert, style, test, feature, bugfix, hotfix, release.");
}

#[test]
fn file_names_policy_checks_new_files() {
    let sandbox = create_project_with_policies("file_names = { '*.ts' = 'kebab-case' }");
    sandbox.write("src/Old.ts", "").write(".gitignore", "dist\n");
    let denial = sandbox.run_write_hook("src/UserCard.ts", "").get_denial_reason().unwrap();
    insta::assert_snapshot!(denial, @"New file names must be in kebab-case: rename src/UserCard.ts to `user-card.ts`.");
    sandbox.assert_denied("echo > src/UserCard.ts");
    sandbox.assert_denied("git mv src/Old.ts src/New.ts");
    sandbox.assert_allowed("touch src/Old.ts dist/Built.ts /tmp/Scratch.ts src/Other.go");
}

#[test]
fn trunk_commits_are_denied_across_branch_switches() {
    let sandbox = create_project_with_policies("no_trunk_commits = true");
    sandbox.write("file", "");
    insta::assert_snapshot!(sandbox.assert_denied("git commit -m a"), @"No commits on `main`, the trunk. Commit on a branch: `git switch -c feature/NAME`.");
    sandbox.assert_denied("git checkout file; git commit -m a");
    sandbox.assert_allowed("git switch -c work && git commit -m a");
    sandbox.assert_allowed("git worktree add ../w && cd ../w && git commit -m a");
    sandbox.run_git(["switch", "--create", "work"]);
    sandbox.assert_allowed("git commit -m a");
    sandbox.assert_denied("git checkout main && git cherry-pick work");
}

#[test]
fn initial_commit_on_trunk_is_allowed() {
    Sandbox::new()
        .write(".agents/spine.toml", "policies.no_trunk_commits = true")
        .assert_allowed("git commit -m a");
}

#[test]
fn branch_creation_is_denied_in_main_checkout_with_remote() {
    let sandbox = create_project_with_policies("branch_in_worktree = true");
    sandbox.assert_allowed("git switch -c a");
    sandbox.add_origin();
    insta::assert_snapshot!(sandbox.assert_denied("git switch -c a"), @"The main checkout stays on its branch. Run `spine worktree create NAME`, and work in the directory that it prints.");
    sandbox.assert_allowed("git worktree add -b a ../a");

    let input = json!({ "command": "git switch -c a" });
    let subagent_payload = json!({ "tool_name": "Bash", "tool_input": input, "agent_id": "1" });
    assert_eq!(sandbox.run_hook("pre-tool", subagent_payload).stdout, "");
    sandbox.run_spine(["worktree", "create", "w"]).assert_success();
    sandbox.assert_allowed("cd .worktrees/w && git switch -c a");
}

#[test]
fn invalid_value_error_includes_line_and_accepted_values() {
    let _filters = bind_snapshot_filters();
    let output = create_project_with_policies("read_guard = '1MB'").run_shell_hook("ls");
    insta::assert_snapshot!(output.get_system_message().unwrap(), @"Spine: [BASE]/home/my project/.agents/spine.toml:2: expected true, false or a number of bytes. The default settings apply until it is repaired.");
}
