//! What undo does with the index, branches, stashes, submodules and `HEAD`.

use super::*;

const PRINT_GIT_STATE: &str =
    "git ls-files --stage; git branch -v; git stash list --format='%H %gs'";

#[test]
fn staged_content_branches_and_stashes_are_restored() {
    for script in [
        "git reset -q && git gc -q",
        "git add --all",
        "git rm -qf src/app.txt staged.txt",
        "git branch -D topic",
        "git branch -f topic main",
        "git stash drop",
        "git stash pop",
    ] {
        let project = create_project();
        run_script(
            &project,
            "git switch -qc topic; git commit -qm topic --allow-empty; git switch -q main
            echo stashed >> src/util.txt; git stash -q
            echo staged | tee -a src/app.txt staged.txt; git add --all; echo unstaged >> src/app.txt",
        );
        let (state_before, tree) = (run_script(&project, PRINT_GIT_STATE), read_tree(&project));
        Agent::new(&project, "a").run_turn(&[script]);
        let state_after = run_script(&project, PRINT_GIT_STATE);
        run_undo(&project);
        assert_eq!(run_script(&project, PRINT_GIT_STATE), state_before, "{script}");
        assert_tree(&project, &tree, script);
        project.run_spine(["redo", "--yes"]).assert_success();
        assert_eq!(run_script(&project, PRINT_GIT_STATE), state_after, "{script}");
    }
}

#[test]
fn staged_only_content_survives_pruning() {
    let project = create_project();
    run_script(&project, "echo staged > a; git add a; echo other > a");
    Agent::new(&project, "a").run_turn(&["git reset -q"]);
    project.run_git(["prune"]);
    run_undo(&project);
    assert_eq!(project.run_git(["show", ":a"]), "staged");
}

#[test]
fn snapshot_writes_nothing_to_index_refs_or_objects() {
    let project = create_project();
    project.write("notes.md", "draft").write("src/app.txt", "edit");
    let read_git_files = || {
        let mut files = project.snapshot_files();
        files.retain(|path, _| {
            path.starts_with(project.path(".git")) && !path.starts_with(project.path(".git/spine"))
        });
        files
    };
    let git_files = read_git_files();
    Agent::new(&project, "a").run_turn(&["rm notes.md"]);
    assert!(read_git_files() == git_files);
}

#[test]
fn incoming_changes_are_reported_and_own_commit_is_reverted() {
    let _filters = bind_snapshot_filters();
    let project = create_project();
    run_script(
        &project,
        "git switch -qc upstream; mkdir lib; echo a > lib/a; echo upstream >> src/app.txt; git add --all; git commit -qm a; git switch -q main",
    );
    Agent::new(&project, "a").run_turn(&[
        "git merge -q upstream && sed -i s/1/one/ src/app.txt",
        "echo own >> src/util.txt && git commit -qam own",
    ]);
    let head = project.run_git(["rev-parse", "HEAD"]);
    insta::assert_snapshot!(run_undo(&project), @r#"
    exit: 0
    --- stdout
    Turn of claude-code at [TIME]: "Do the next step."
      restore  src/app.txt
      restore  src/util.txt
    The turn moved HEAD from main ([ID]) to main ([ID]). HEAD is not moved back, and the changes that this brought to 2 files are not reverted.
    Reverted 2 changes. `spine redo` takes this back.
    "#);
    assert_eq!(project.run_git(["rev-parse", "HEAD"]), head);
    assert_eq!(
        ["lib/a", "src/app.txt", "src/util.txt"].map(|path| project.read(path)),
        ["a\n", "1\n2\n3\n4\n5\nupstream\n", "util\n"]
    );
}

#[test]
fn undo_of_switch_reports_it_instead_of_reverting_earlier_turn() {
    let _filters = bind_snapshot_filters();
    let project = create_project();
    run_script(
        &project,
        "git switch -qc other; git rm -qr src; git commit -qm a; git switch -q main",
    );
    let agent = Agent::new(&project, "a");
    agent.run_turn(&["touch a"]);
    assert_eq!(agent.run_turn(&["git switch -q other"]).get_system_message(), None);
    insta::assert_snapshot!(run_undo(&project), @r#"
    exit: 0
    --- stdout
    Turn of claude-code at [TIME]: "Do the next step."
    The turn moved HEAD from main ([ID]) to other ([ID]). HEAD is not moved back, and the changes that this brought to 2 files are not reverted.
    Nothing was changed.
    "#);
    assert!(project.exists("a") && !project.exists("src"));
}

#[test]
fn submodule_files_are_restored() {
    for script in [
        "git -C library apply -R <(git -C library diff); rm library/clean",
        "git submodule -q deinit -f library",
    ] {
        let project = create_project();
        run_script(
            &project,
            "git init -q ../source; (cd ../source; echo a | tee edited > clean; echo clean >> clean; git add .; git commit -qm a)
            git -c protocol.file.allow=always submodule -q add ../source library; git commit -qm library
            echo edit >> library/edited",
        );
        let tree = read_tree(&project);
        let agent = Agent::new(&project, "a");
        agent.run_call("Bash", json!({ "command": "./script" }), || {
            _ = run_script(&project, script)
        });
        run_undo(&project);
        assert_tree(&project, &tree, script);
    }
}

#[test]
fn discard_is_allowed_only_for_own_saved_work() {
    for (user_script, agent_scripts, later_user_script, command, is_allowed) in [
        ("", &["echo a >> src/app.txt"][..], "", "git restore src/app.txt", true),
        (
            "",
            &["echo a >> src/app.txt", "git add src", "echo b >> src/app.txt"],
            "",
            "git reset --hard",
            true,
        ),
        (
            "",
            &["echo a >> src/app.txt", "git commit -qam a", "echo b >> src/app.txt"],
            "",
            "git checkout .",
            true,
        ),
        (
            "echo u >> src/app.txt; git add src",
            &["echo a >> src/app.txt"],
            "",
            "git restore src",
            true,
        ),
        (
            "echo u >> src/app.txt; git add src",
            &["echo a >> src/app.txt"],
            "",
            "git reset --hard",
            false,
        ),
        ("echo u >> src/app.txt", &["echo a >> src/app.txt"], "", "git restore src", false),
        ("echo u >> src/util.txt", &["echo a >> src/app.txt"], "", "git checkout -- .", false),
        ("", &["echo a >> src/app.txt"], "echo u >> src/app.txt", "git restore src", false),
        (
            "echo u >> src/app.txt",
            &["git stash -q", "git stash pop -q"],
            "",
            "git restore src",
            false,
        ),
        (
            "echo u >> src/app.txt; git stash -q",
            &["git stash pop -q"],
            "",
            "git restore src",
            false,
        ),
        ("", &["echo a >> src/app.txt"], "", "git show HEAD:src/app.txt > src/app.txt", false),
    ] {
        let project = create_project();
        run_script(&project, user_script);
        let agent = Agent::new(&project, "a");
        agent.run_turn(agent_scripts);
        run_script(&project, later_user_script);
        assert_eq!(
            agent.get_stop_reason(command).is_none(),
            is_allowed,
            "{user_script}; {agent_scripts:?}; {command}"
        );
        assert!(Agent::new(&project, "b").get_stop_reason(command).is_some(), "{command}");
    }
}
