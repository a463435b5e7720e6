//! Runs the main commands in unusual repository layouts and configurations.

use super::fixture_scripts::*;
use super::{assert_script_succeeds, github, run_shell};
use crate::support::Sandbox;

const START_SESSION: &str = "
    spine init --yes --force --tools claude,vibe
    spine skill add ~/source --yes
    spine trust --yes; spine gate enable --yes
    spine task claim T-01; spine auto; spine memory add Größe large
    spine decisions add rejected Floats --forbid parseFloat --paths 'src/**'
    print_payload | SPINE_DISABLE_DECISION_UPDATE=1 spine hook claude-code session-start | grep T-01
    echo draft > 'größe 图.txt'; check_command 'rm größe*'; rm größe*";

/// Trust is keyed by path, so a moved clone must be trusted again.
const FINISH_SESSION: &str = "
    spine sync --check; spine status; spine skill lint; spine skill update --yes
    spine import --yes --force
    spine doctor --tools vibe
    check_command 'git commit --no-verify' | grep deny
    spine log | grep no-verify; spine allow-once --yes; check_command 'git commit --no-verify' | grep once
    spine rescue restore --yes; grep draft 'größe 图.txt'
    spine trust --yes; echo more >> src/app.txt; spine gate; rm checked
    print_payload | spine hook claude-code turn-end | grep 'Auto mode, turn 1'; spine auto --stop
    echo 'parseFloat(a)' > src/größe.js; spine decisions check 2>&1 | grep src/größe.js
    spine review --areas security --json | grep src/größe.js
    rm src/größe.js
    spine memory show Größe | grep large
    spine tracker push | grep created
    spine task done T-01; spine verify --cmd true; spine complete
    spine remove --all --yes";

/// These commands need at least one commit.
const START_TEAM: &str = "
    install_agent 'touch größe.work'; run_and_wait spine team start --tools claude
    spine worktree create größe";

const MERGE_AND_HAND_OFF: &str = "
    spine team merge --commit; test -e größe.work
    spine team stop --remove; spine worktree remove größe
    test -z \"$(git branch --list 'feature/*')\"
    echo unfinished >> src/app.txt; spine handoff --no-push
    git restore src; spine pickup; grep unfinished src/app.txt
    git restore src";

fn assert_steps_succeed(steps: &[&str]) {
    let (_github, sandbox) = github::start_for_command("tracker", Sandbox::new());
    let sandbox = sandbox.with_env("TMPDIR", sandbox.with_directory(sandbox.base.join("tmp")).dir);
    let script =
        [&[CREATE_SKILL_SOURCE, CREATE_USER_FILES], steps, &[ASSERT_USER_FILES_INTACT]].concat();
    assert_script_succeeds(&sandbox, &script.join("\n"), "end-to-end workflow");
}

fn assert_interrupted_workflow_succeeds(layout_script: &str, interruption_script: &str) {
    let [setup_steps, work_steps] = [
        [CREATE_CONFIG, CREATE_GATE, CREATE_INCREMENT, COMMIT_ALL],
        [START_TEAM, START_SESSION, COMMIT_ALL, interruption_script],
    ];
    let final_steps =
        [COMMIT_ALL, MERGE_AND_HAND_OFF, COMMIT_ALL, INSTALL_REVIEWER_STUB, FINISH_SESSION];
    assert_steps_succeed(
        &[
            &[COMMIT_ALL, layout_script, CREATE_USER_FILES][..],
            &setup_steps,
            &work_steps,
            &final_steps,
        ]
        .concat(),
    );
}

fn assert_workflow_succeeds(layout_script: &str) {
    assert_interrupted_workflow_succeeds(layout_script, "");
}

#[test]
fn workflow_supports_non_ascii_path() {
    assert_workflow_succeeds(r#"mv "$PWD" ~/"größe 图 l'été"; cd ~/größe*"#);
}

#[test]
fn workflow_supports_linked_worktree() {
    assert_workflow_succeeds("git worktree add ../linked; cd ../linked");
}

#[test]
fn workflow_supports_submodule() {
    assert_workflow_succeeds(
        "git init ../outer; cd ../outer
        git -c protocol.file.allow=always submodule add ~/my* inner; cd inner",
    );
}

#[test]
fn sparse_checkout_must_include_config_directories() {
    assert_steps_succeed(&[
        CREATE_INCREMENT,
        "spine init --yes --force --no-machine --tools claude",
        COMMIT_ALL,
        "git sparse-checkout set src
        for command in 'init --yes' doctor 'create-increment Again'; do
            spine $command 2>&1 | grep 'git sparse-checkout add .agents .spine`'
        done
        git sparse-checkout add .agents .spine
        spine sync --yes --no-machine 2>&1 | grep 'git sparse-checkout add .claude`'
        test -z \"$(git status --porcelain)\"
        git sparse-checkout add .claude; spine sync --check
        git sparse-checkout disable",
    ]);
}

#[test]
fn trunk_is_protected_for_any_remote_name() {
    let script = "
        git switch --create develop; git commit --allow-empty --message start
        git clone --origin upstream . ~/clone; cd ~/clone; git branch main
        spine explain 'git push --force upstream develop' | grep 'protected branch develop'";
    assert_script_succeeds(&Sandbox::new(), script, "a remote that is not origin");
}

#[test]
fn commands_succeed_with_safecrlf() {
    assert_steps_succeed(&[
        CREATE_INCREMENT,
        COMMIT_ALL,
        "git config core.autocrlf true; git config core.safecrlf true
        echo more >> src/app.txt
        spine task done T-01; spine verify --cmd true; spine handoff --no-push",
    ]);
}

#[test]
#[cfg(target_os = "linux")]
fn checks_include_non_utf8_file_names() {
    let script = r#"
        file=$(printf 'd\351/caf\351.js'); mkdir "${file%/*}"; echo 'parseFloat(old)' > "$file"
        mkdir -p .agents; printf '[[gate]]\nfiles = "js$"\nlint = "! grep -h new"' > .agents/quality.toml
        spine decisions add rejected Floats --forbid parseFloat
        git add --all; git commit -qm start; echo 'parseInt(a); new Date(parseFloat(b))' >> "$file"
        spine decisions check 2>&1 | grep '^2 violations'
        spine decisions check --base HEAD 2>&1 | grep '^1 violation'
        spine gate --trust 2>&1 | grep 'new Date'"#;
    assert_script_succeeds(&Sandbox::new(), script, "a Latin-1 name");
}

#[test]
fn files_with_cr_line_endings_are_parsed() {
    assert_steps_succeed(&[
        CREATE_CONFIG,
        CREATE_INCREMENT,
        r#"spine decisions add taste pnpm --forbid-command npm
        spine memory add Staging 'It is shared.'; spine task skip T-01 --reason no; spine note Hello
        read_all() { spine decisions show; spine memory; spine task list; }
        before=$(read_all)
        for file in SPINE.md .agents/spine.toml $(find .spine -name '*.md' -o -name '*.jsonl'); do
            tr '\n' '\r' < "$file" > ~/saved; cp ~/saved "$file"
        done
        test "$(read_all)" = "$before"
        check_command 'npm ci' | grep 'deny.*TST-001'
        spine decisions add taste Tabs 2>&1 | grep 'lone CR'"#,
    ]);
}

#[test]
fn workflow_supports_repository_without_commits() {
    assert_steps_succeed(&[
        CREATE_CONFIG,
        CREATE_GATE,
        CREATE_INCREMENT,
        START_SESSION,
        INSTALL_REVIEWER_STUB,
        FINISH_SESSION,
    ]);
    assert_steps_succeed(&[
        CREATE_INCREMENT,
        "install_agent true; spine team start --tools claude 2>&1 | grep 'not committed'
        spine worktree create a 2>&1 | grep 'not a commit'
        spine handoff --no-push; spine pickup",
    ]);
}

#[test]
fn workflow_supports_clone_moved_during_task() {
    assert_interrupted_workflow_succeeds("", r#"mv "$PWD" ~/moved; cd ~/moved"#);
}

#[test]
fn commands_do_not_write_through_external_symlinks() {
    let init_command = "init --yes --force --no-machine --tools claude";
    for (link, target, command) in [
        (".agents", "", init_command),
        (".claude", "", init_command),
        (".claude/settings.json", "file.json", init_command),
        ("AGENTS.md", "file.md", init_command),
        ("AGENTS.md", "file.md", "decisions add taste Tabs"),
        ("SPINE.md", "file.md", "decisions add taste Tabs"),
        (".agents/quality.toml", "file.toml", "gate enable --yes"),
        (".spine", "", "create-increment Coupons"),
        (".spine/memory", "", "memory add Staging"),
        (".spine/state", "", "memory add Staging"),
        (".spine", "", "handoff --no-push"),
        (".spine/handoff.md", "file.md", "handoff --no-push"),
        (".spine/increments", "", "create-increment Coupons"),
        (".agents/skills", "", init_command),
        (".agents/spine.lock", "file.json", init_command),
        (".claude/commands", "", "import --yes --force --no-machine"),
        ("SPINE.md", "file.md", "decisions init --force --no-model"),
        (".worktrees", "", "worktree create a"),
    ] {
        let sandbox = Sandbox::new();
        let external_directory = sandbox.with_directory(sandbox.base.join("outside"));
        external_directory.write("file.md", "# Mine\n").write("file.json", "{}\n");
        external_directory.write("file.toml", "[[gate]]\n# lint = 'true'\n");
        let read_contents =
            || run_shell(&external_directory, "find . | sort; cat file.*").assert_success().stdout;
        let original_contents = read_contents();
        let output = sandbox
            .commit("start")
            .create_symlink(link, external_directory.path(target))
            .run_spine(command.split(' '));
        assert!(matches!(output.code, Some(0 | 1)), "{link}: {output}");
        assert_eq!(read_contents(), original_contents, "{link}: {output}");
    }
}
