//! Fault injection jobs for the guard, trust, gate and worktree commands.

use crate::faults::fixture_scripts::*;

const GRANT_TRUST: &str = "spine trust --yes";

const CONFIGURE_INSTALL_COMMAND: &str = r#"
    mkdir .agents; printf '%s\n' 'tools = ["cursor"]' 'worktree.install = "touch installed"' \
        > .agents/spine.toml
    mkdir .cursor; echo '{}' > .cursor/hooks.json; echo .cursor >> .gitignore"#;

const CREATE_WORKTREE: &str = "spine worktree create a";

jobs! {
    rescue_restore: "rescue restore --yes", [CREATE_RESCUE_SNAPSHOT],
        r#"test -z "$(find . -maxdepth 1 -name '*draft*' -perm /077)""#,
        "test $(stat -c %a private) = 600; test $(wc -l < private) = 99";
    undo: "undo --yes", [CREATE_RESCUE_SNAPSHOT, "check_command 'touch created'; touch created"], "",
        "test ! -e created; test $(stat -c %a private) = 600; test $(wc -l < private) = 99";
    redo: "redo --yes", [CREATE_RESCUE_SNAPSHOT, "check_command 'seq 99 > created'; seq 99 > created; spine undo --yes"], "",
        "test ! -e private; test $(wc -l < created) = 99";
    allow_once: "allow-once --yes", ["check_command 'git commit --no-verify'"], "",
        "check_command 'git commit --no-verify' | grep 'allowed a denied command once'";
    trust: "trust --yes", [CREATE_CONFIG, CREATE_GATE], "", "spine trust --check";
    trust_revoke: "trust --revoke", [CREATE_CONFIG, CREATE_GATE, GRANT_TRUST], "",
        "spine trust --check | grep 'not trusted'";
    gate: "gate", [CREATE_CONFIG, CREATE_GATE, GRANT_TRUST, "echo more >> src/app.txt"], "grep -q more src/app.txt",
        "test -e checked";
    gate_enable: "gate enable --yes", [CREATE_CONFIG, CREATE_GATE, GRANT_TRUST],
        "grep -q ^typecheck .agents/quality.toml",
        "grep -q ^lint .agents/quality.toml; spine gate list | grep 'active.*lint '; spine trust --check";
    worktree_create: "worktree create a --from main --trust", [CONFIGURE_INSTALL_COMMAND, COMMIT_ALL], "",
        "cd .worktrees/a; test -e installed -a -s .cursor/hooks.json; git diff --quiet HEAD";
    worktree_remove: "worktree remove a", [CREATE_CONFIG, CREATE_WORKTREE], "",
        "test ! -e .worktrees/a; test $(git branch | wc -l) = 1";
    worktree_remove_unmerged: "worktree remove a",
        [CREATE_CONFIG, CREATE_WORKTREE, "git -C .worktrees/a commit --allow-empty -m unmerged"],
        "git log --branches --format=%s | grep unmerged", "test ! -e .worktrees/a";
}
