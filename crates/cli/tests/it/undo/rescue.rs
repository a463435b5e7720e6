//! `spine rescue`, and what `spine explain` says about saved files.

use super::*;

fn create_dirty_project() -> Sandbox {
    let project = create_project();
    project.write(".env", "KEY=1").write("docs/größe neu.md", "draft").write("notes.bak", "old\n");
    project.write("src/app.txt", "edited\n").write("dist/a.js", "built");
    project
}

#[test]
fn explain_lists_destroyed_files_that_git_does_not_have() {
    let project = create_dirty_project();
    let untracked_path = "docs/größe neu.md";
    for (command, expected) in [
        ("git clean -fd", &[untracked_path, "notes.bak"][..]),
        ("git clean -fdx", &[".env", untracked_path, "notes.bak"]),
        ("git clean -fd -e '*.bak'", &[untracked_path]),
        ("git clean -n", &[]),
        ("rm -r src docs", &[untracked_path, "src/app.txt"]),
        ("git rm -rf src", &["src/app.txt"]),
        ("find . -name '*.bak' -delete", &["notes.bak"]),
        ("cp package.json .env", &[".env"]),
        ("python3 -c 'import shutil; shutil.rmtree(\"src\")'", &["src/app.txt"]),
        ("rm -rf dist package.json", &[]),
    ] {
        let report = project.run_spine(["explain", "--json", command]).parse_json();
        assert_eq!(report["rescues"], json!(expected), "{command}");
    }
    assert_eq!(
        project.run_spine(["explain", "--json", "rm -r dist"]).parse_json()["not_saved"],
        json!(["dist"])
    );
    assert!(!project.exists(".git/spine"));
}

#[test]
fn list_and_show_describe_turns_and_mask_secrets() {
    let _filters = bind_snapshot_filters();
    let project = create_dirty_project();
    project.write("config.yml", format!("token: ghp_{}\n", "a1B2c3".repeat(6)));
    let agent = Agent::new(&project, "a");
    agent.run_turn(&["rm .env config.yml", "echo more >> notes.bak"]);
    agent.send_prompt("Add a file.");
    agent.write_file("new.md", "new\n");
    insta::assert_snapshot!(project.run_spine(["rescue", "list"]), @"
    exit: 0
    --- stdout
    Snapshot                Tool         Prompt or command  Changed files
    [SNAPSHOT]  claude-code  Add a file.        1: new.md
    [SNAPSHOT]  claude-code  Do the next step.  3: .env, config.yml, notes.bak
    ");
    let snapshots = project.run_spine(["rescue", "list", "--json"]).parse_json();
    insta::assert_snapshot!(project.run_spine(["rescue", "show", snapshots["snapshots"][1]["id"].as_str().unwrap()]), @"
    exit: 0
    --- stdout
    snapshot  [SNAPSHOT], [TIME]
    tool      claude-code
    prompt    Do the next step.
    before    rm .env config.yml

    --- a/.env
    +++ /dev/null
    (hidden: this file usually contains secrets)
    --- a/config.yml
    +++ /dev/null
    @@ -1 +0,0 @@
    -token: [redacted]
    --- a/notes.bak
    +++ b/notes.bak
    @@ -1 +1,2 @@
     old
    +more
    ");
    insta::assert_snapshot!(project.run_spine(["rescue", "show", "1"]), @"
    exit: 1
    --- stderr
    error: there is no snapshot `1`
    hint: `spine rescue list` lists the snapshots
    ");
}

#[test]
fn restore_defaults_to_last_destructive_call_and_keeps_newer_work() {
    let _filters = bind_snapshot_filters();
    let project = create_dirty_project();
    let agent = Agent::new(&project, "a");
    agent.run_turn(&["rm -r src .env notes.bak", "touch later"]);
    agent.run_turn(&["sh -c true"]);
    project.write("notes.bak", "newer").run_git(["restore", "src"]);
    project.run_spine(["rescue", "restore"]).assert_exit_code(1);
    assert!(!project.exists(".env"));
    insta::assert_snapshot!(project.run_spine(["rescue", "restore", "--yes"]), @"
    exit: 0
    --- stdout
    restored  .env
    restored  src/app.txt
    kept      notes.bak (it has newer content)
    To see the saved versions, run `spine rescue restore [SNAPSHOT] --to DIR`.
    ");
    assert_eq!(
        [".env", "src/app.txt", "notes.bak"].map(|path| project.read(path)),
        ["KEY=1", "edited\n", "newer"]
    );
}

#[test]
fn restore_to_directory_writes_every_file_that_git_did_not_have() {
    let project = create_dirty_project();
    project.write("../outside.md", "outside");
    Agent::new(&project, "a").run_turn(&["rm notes.bak ~/outside.md"]);
    run_script(&project, "echo later > .env; touch later");
    project.run_spine(["rescue", "restore", "--yes", "--to", "../saved"]).assert_success();
    insta::assert_snapshot!(run_script(&project, "cd ../saved; find * .env -type f | sed 's|checkout/.*/|checkout/…/|' | LC_ALL=C sort"), @"
    .env
    dist/a.js
    docs/größe neu.md
    notes.bak
    outside-checkout/…/outside.md
    src/app.txt
    ");
    assert_eq!(project.read("../saved/.env"), "KEY=1");
}

#[test]
fn restore_path_selects_files() {
    let project = create_dirty_project();
    Agent::new(&project, "a").run_turn(&["rm .env; echo new > notes.bak"]);
    project.run_spine(["rescue", "restore", "--yes", "--path", "notes.bak"]).assert_success();
    assert_eq!((project.read("notes.bak").as_str(), project.exists(".env")), ("old\n", false));
    project.run_spine(["rescue", "restore", "--yes", "--path", "missing"]).assert_exit_code(1);
}

#[test]
fn removed_worktree_leaves_snapshot() {
    let project = create_project();
    project.run_spine(["worktree", "create", "side"]).assert_success();
    project.write(".worktrees/side/dist/notes.md", "notes");
    project.run_spine(["worktree", "remove", "side"]).assert_success();
    project.run_spine(["undo", "--yes"]).assert_exit_code(1);
    project.run_spine(["rescue", "restore", "--yes", "--to", "../saved"]).assert_success();
    assert_eq!(project.read("../saved/.worktrees/side/dist/notes.md"), "notes");
}

#[test]
fn version_1_snapshot_restores_only_inside_checkout() {
    let project = create_project();
    let write_snapshot = |path: &str| {
        let files = [("a", 3), (path, 1)].map(
            |(path, size)| json!({ "path": path, "size": size, "mode": 0o644, "is_link": false }),
        );
        let header = json!({ "version": 1, "id": "20200102-030405", "at": "2020-01-02T03:04:05Z", "command": "rm a", "head": null, "files": files });
        project.write(".git/spine/rescue/20200102-030405.snapshot", format!("{header}\noneb"));
    };
    write_snapshot("../b");
    project.run_spine(["rescue", "restore", "--yes"]).assert_exit_code(1);
    write_snapshot("link/b");
    project.create_symlink("link", &project.home);
    let report =
        project.run_spine(["rescue", "restore", "--yes", "--json"]).assert_success().parse_json();
    assert_eq!(
        (project.read("a").as_str(), &report["kept"], project.exists("../b")),
        ("one", &json!(["link/b"]), false)
    );
}
