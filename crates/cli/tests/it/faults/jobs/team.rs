//! Fault injection jobs for the team commands, with stub agent tools.

use crate::faults::fixture_scripts::*;

const INSTALL_WORKER_STUB: &str = "install_agent 'touch work'";

/// The stub kills its supervisor process, so its claim is never released.
const INSTALL_CRASHING_STUB: &str = "install_agent 'spine task claim --next; kill -9 $PPID'";

const START_TEAM: &str = "run_and_wait spine team start --tools claude";

const ASSERT_WORKER_FINISHED: &str =
    "test -e .worktrees/claude-code-1/work; spine team | grep -E 'claude-code-1 +(ended|killed)'";

jobs! {
    start: "team start --tools claude", [CREATE_INCREMENT, COMMIT_ALL, INSTALL_WORKER_STUB], ASSERT_INCREMENT_INTACT, ASSERT_WORKER_FINISHED;
    run: "team run claude-code-1",
        [CREATE_INCREMENT, COMMIT_ALL, INSTALL_WORKER_STUB, START_TEAM, "rm .worktrees/claude-code-1/work"], ASSERT_INCREMENT_INTACT, ASSERT_WORKER_FINISHED;
    status: "team status", [CREATE_INCREMENT, COMMIT_ALL, INSTALL_CRASHING_STUB, START_TEAM], ASSERT_INCREMENT_INTACT,
        "spine task list | grep 'T-01.*open'";
    merge: "team merge --commit", [CREATE_INCREMENT, COMMIT_ALL, INSTALL_WORKER_STUB, START_TEAM, COMMIT_ALL],
        "test -e .worktrees/claude-code-1/work",
        r#"git cat-file -e HEAD:work; test -z "$(git status --porcelain)" -a ! -e .git/MERGE_HEAD"#;
    stop: "team stop --remove", [CREATE_INCREMENT, COMMIT_ALL, "install_agent true", START_TEAM], ASSERT_INCREMENT_INTACT,
        "spine team | grep 'There is no team'; test $(git branch | wc -l) = 1";
}
