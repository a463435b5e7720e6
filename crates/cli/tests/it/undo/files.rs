//! What undo restores in the work tree.

use super::*;

const CREATE_USER_WORK: &str = "
    echo edit >> src/app.txt; echo KEY=1 > .env; chmod 600 .env
    mkdir -p data samples/empty; seq 3 > data/a.csv; seq 9 > dev.sqlite
    echo take > samples/take.wav; ln -s take.wav samples/latest; echo play > samples/play; chmod 755 samples/play
    echo odd > \"$(printf 'caf\\351\\nb')\"";

#[test]
fn undo_and_redo_are_exact_for_any_shell_command() {
    for script in [
        "cp src/util.txt src/app.txt",
        "sed -i -n 's/a/b/' src/app.txt src/util.txt",
        "sh -c 'rm -r samples .env data dev.sqlite caf*; echo new > output.txt'",
        "mv src old && rm -rf old",
        "rm .gitignore && git clean -fd data",
        "chmod 700 src src/util.txt; chmod -x samples/play",
        "rm -r samples && echo file > samples",
        "rm src/app.txt && mkdir -p src/app.txt/a && touch src/app.txt/a/b",
        "mv src lib && ln -s lib src",
        "ln -sf play samples/latest",
    ] {
        let project = create_project();
        run_script(&project, CREATE_USER_WORK);
        assert_round_trip(&project, script);
    }
}

#[test]
fn undo_prints_plan_and_needs_confirmation() {
    let _filters = bind_snapshot_filters();
    let project = create_project();
    project.write("notes.md", "draft\n");
    let notice =
        Agent::new(&project, "a").run_turn(&["rm notes.md; echo 6 >> src/app.txt; touch new.txt"]);
    insta::assert_snapshot!(notice.get_system_message().unwrap(), @"Spine: this turn deleted or emptied 1 file with uncommitted work (notes.md). To restore it, run `spine undo`.");
    let tree = read_tree(&project);
    insta::assert_snapshot!(project.run_spine(["undo"]), @r#"
    exit: 1
    --- stderr
    Turn of claude-code at [TIME]: "Do the next step."
      remove   new.txt
      restore  notes.md
      restore  src/app.txt
    error: nothing was changed
    hint: there is no terminal to prompt on; pass --yes to confirm
    "#);
    insta::assert_snapshot!(project.run_spine(["undo", "--dry-run"]), @r#"
    exit: 0
    --- stdout
    Turn of claude-code at [TIME]: "Do the next step."
      remove   new.txt
      restore  notes.md
      restore  src/app.txt

    --- a/new.txt
    +++ /dev/null
    --- /dev/null
    +++ b/notes.md
    @@ -0,0 +1 @@
    +draft
    --- a/src/app.txt
    +++ b/src/app.txt
    @@ -3,4 +3,3 @@
     3
     4
     5
    -6
    "#);
    assert_tree(&project, &tree, "preview");
    insta::assert_snapshot!(run_undo(&project), @r#"
    exit: 0
    --- stdout
    Turn of claude-code at [TIME]: "Do the next step."
      remove   new.txt
      restore  notes.md
      restore  src/app.txt
    Reverted 3 changes. `spine redo` takes this back.
    "#);
    insta::assert_snapshot!(project.run_spine(["undo", "--yes"]), @"
    exit: 1
    --- stderr
    error: nothing to undo: no agent's changes in this checkout are recorded
    hint: `spine rescue list` lists the snapshots
    ");
}

#[test]
fn repeated_undo_goes_back_by_turn_call_or_path() {
    let project = create_project();
    let agent = Agent::new(&project, "a");
    agent.run_turn(&["touch a"]);
    agent.run_turn(&["touch b", "touch c d", "touch e"]);
    agent.run_turn(&["ls", "true > /dev/null; sh -c true"]);
    let list_files = || run_script(&project, "echo [a-e]").trim().to_owned();
    for (arguments, expected) in [
        (&["undo", "--call"][..], "a b c d"),
        (&["undo", "c"], "a b d"),
        (&["undo"], "a"),
        (&["redo"], "a b d"),
        (&["undo"], "a"),
        (&["undo"], "[a-e]"),
        (&["redo"], "a"),
    ] {
        project.run_spine(arguments.iter().chain(&["--yes"])).assert_success();
        assert_eq!(list_files(), expected, "{arguments:?}");
    }
}

#[test]
fn file_tools_and_unknown_tools_are_reverted() {
    let project = create_project();
    project
        .write("notes.md", "draft")
        .write("../.bashrc", "alias a=b")
        .write("../real/config", "x")
        .create_symlink("link", "../real/config");
    let tree = read_tree(&project);
    let agent = Agent::new(&project, "a");
    agent.send_prompt("Write.");
    agent
        .write_file("notes.md", "new")
        .write_file("a/b/new.txt", "new")
        .write_file("../.bashrc", "new")
        .write_file("link", "new");
    let edit = json!({ "file_path": "src/util.txt", "old_string": "util", "new_string": "x" });
    agent.run_call("Edit", edit, || _ = project.write("src/util.txt", "x\n"));
    agent.run_call("mcp__files__tidy", json!({ "level": 3 }), || {
        _ = run_script(&project, "rm -r src")
    });
    run_undo(&project);
    assert_tree(&project, &tree, "undo");
}

#[test]
fn named_paths_outside_checkout_are_reverted() {
    for script in [
        "rm ~/notes/todo.md",
        "rm -r ~/notes/old",
        "cd ~/notes && sed -i s/do/be/ *.md",
        "find ~/notes -name '*.csv' -delete",
        "mv ~/notes/todo.md src/app.txt",
        "mkdir -p ~/new/a && echo b > ~/new/a/b",
        "perl -e 'truncate $ARGV[0], 0' ~/notes/todo.md",
    ] {
        let project = create_project();
        project.write("../notes/todo.md", "do it").write("../notes/old/prices.csv", "1,2");
        assert_round_trip(&project, script);
    }
}

#[test]
fn command_in_another_worktree_is_reverted() {
    let project = create_project();
    project.run_git(["worktree", "add", "--quiet", "data/other"]);
    project.write("data/other/draft.md", "draft");
    assert_round_trip(&project, "cd data/other && sh -c 'echo x > src/app.txt; : > draft.md'");
}

#[test]
fn same_size_edit_with_restored_time_is_detected() {
    let project = create_project();
    let script =
        "cp -p src/util.txt time; echo edit > src/util.txt; touch -r time src/util.txt; rm time";
    assert_round_trip(&project, script);
}

#[test]
fn converted_line_endings_and_hidden_edits_are_restored_exactly() {
    let project = create_project();
    run_script(
        &project,
        "git config core.autocrlf input; printf 'a\\r\\nb\\n' > mixed.txt; git add mixed.txt; git commit -qm mixed
        git update-index --skip-worktree src/app.txt; git update-index --assume-unchanged src/util.txt
        echo edit | tee -a src/app.txt src/util.txt",
    );
    assert_round_trip(&project, "rm -r src mixed.txt");
}

#[test]
fn repository_without_commits_and_sha256_repository_are_supported() {
    let project = Sandbox::new();
    project.write("a", "a");
    assert_round_trip(&project, "rm a");
    let other = project.with_directory(project.home.join("sha256"));
    other.run_git(["init", "--quiet", "--object-format=sha256"]);
    other.write("a", "a").commit("start").write("b", "b");
    assert_round_trip(&other, "rm a b");
}

#[test]
fn history_follows_moved_clone() {
    let project = create_project();
    project.write("notes.md", "draft");
    Agent::new(&project, "a").run_turn(&["rm notes.md"]);
    fs_err::rename(&project.dir, project.home.join("moved")).unwrap();
    let moved_project = project.with_directory(project.home.join("moved"));
    run_undo(&moved_project);
    assert_eq!(moved_project.read("notes.md"), "draft");
}
