//! Undo keeps the work of the user and of other sessions.

use super::*;

#[test]
fn user_edits_are_merged_or_reported() {
    let _filters = bind_snapshot_filters();
    let project = create_project();
    let agent = Agent::new(&project, "a");
    project.write("before.md", "user");
    agent.send_prompt("Edit.");
    agent.run_shell("sed -i s/1/agent/ src/app.txt; mkdir new; touch new/a");
    run_script(&project, "sed -i s/3/user/ src/app.txt; touch between.md");
    agent.run_shell("sed -i s/5/agent/ src/app.txt; echo agent > src/util.txt").end_turn();
    run_script(&project, "echo user > src/util.txt; touch new/user");
    insta::assert_snapshot!(run_undo(&project), @r#"
    exit: 0
    --- stdout
    Turn of claude-code at [TIME]: "Edit."
      remove  new/a
      merge   src/app.txt
      skip    new/: it contains other files
      skip    src/util.txt: it has other changes, which cannot be merged
    Reverted 2 changes. `spine redo` takes this back.
    `spine undo PATH` tries a skipped path again. `spine undo --skip` moves past this turn.
    "#);
    assert_eq!(
        ["src/app.txt", "src/util.txt"].map(|path| project.read(path)),
        ["1\n2\nuser\n4\n5\n", "user\n"]
    );
    assert!(["before.md", "between.md", "new/user"].iter().all(|path| project.exists(path)));
}

#[test]
fn plain_removal_is_not_blamed_for_earlier_edits_outside_its_paths() {
    let project = create_project();
    let agent = Agent::new(&project, "a");
    agent.run_turn(&["sh -c true"]);
    project
        .write("src/new.txt", "user")
        .write("src/util.txt", "user")
        .write("src/app.txt", "edit")
        .write("notes.md", "user");
    let tree = read_tree(&project);
    agent.run_turn(&["rm -f src/app.txt notes.md missing", "./script || rm src/new.txt"]);
    run_undo(&project);
    assert_tree(&project, &tree, "undo");
}

#[test]
fn other_session_is_not_blamed_during_long_call() {
    let project = create_project();
    let (slow_agent, other_agent) = (Agent::new(&project, "a"), Agent::new(&project, "b"));
    slow_agent.run_call("Bash", json!({ "command": "make" }), || {
        project.write("early.out", "a");
        other_agent.write_file("written.md", "b").run_shell("touch touched.md");
        project.write("late.out", "a");
    });
    run_undo(&project);
    assert_eq!(
        run_script(&project, "ls *.md; ls *.out 2> /dev/null || true"),
        "touched.md\nwritten.md\n"
    );
}

#[test]
fn call_without_post_event_is_reverted() {
    let project = create_project();
    project.write("notes.md", "draft");
    let tree = read_tree(&project);
    let agent = Agent::new(&project, "a");
    for script in ["rm notes.md", "touch new"] {
        assert_eq!(agent.get_stop_reason(script), None);
        run_script(&project, script);
    }
    run_undo(&project);
    assert_tree(&project, &tree, "undo");
    project.write("later.md", "user");
    project.run_spine(["undo", "--yes"]).assert_exit_code(1);
}

#[test]
fn rejected_write_is_not_blamed_for_user_edit() {
    let project = create_project();
    let agent = Agent::new(&project, "a");
    agent.send_event("pre-tool", json!({ "tool_name": "Write", "tool_input": { "file_path": "src/app.txt", "content": "agent" } }));
    project.write("src/app.txt", "user");
    agent.send_prompt("I did it myself.");
    project.run_spine(["undo", "--yes"]).assert_exit_code(1);
    assert_eq!(project.read("src/app.txt"), "user");
}

#[test]
fn loss_is_reported_only_for_uncommitted_work_of_others() {
    for (scripts, is_reported) in [
        (&["rm notes.md"][..], true),
        (&[": > src/app.txt"], true),
        (&["rm .env"], true),
        (&["rm src/util.txt"], false),
        (&["mv notes.md moved.md"], false),
        (&["rm -r dist"], false),
        (&["echo a > own", "rm own"], false),
    ] {
        let project = create_project();
        project
            .write("notes.md", "draft")
            .write("src/app.txt", "edit")
            .write(".env", "A=1")
            .write("dist/a.js", "built");
        let agent = Agent::new(&project, "a");
        assert_eq!(
            agent.run_turn(scripts).get_system_message().is_some(),
            is_reported,
            "{scripts:?}"
        );
        assert_eq!(agent.run_turn(&[]).get_system_message(), None);
    }
}

#[test]
fn agent_is_told_of_undo_once() {
    let project = create_project();
    let agent = Agent::new(&project, "a");
    agent.run_turn(&["touch a"]);
    run_undo(&project);
    assert_eq!(Agent::new(&project, "b").send_prompt("Hello.").get_additional_context(), None);
    insta::assert_snapshot!(agent.send_prompt("Again.").get_additional_context().unwrap(), @"Spine: `spine undo` reverted your earlier changes to a. Read a file again before you rely on its content.");
    assert_eq!(agent.send_prompt("Again.").get_additional_context(), None);
}

#[test]
fn agent_needs_consent_to_restore_protected_file_or_other_session() {
    let project = create_project();
    let (agent, other_agent) = (Agent::new(&project, "a"), Agent::new(&project, "b"));
    agent.run_turn(&["rm src/util.txt"]);
    let mut reasons = vec![
        agent.get_stop_reason("spine undo --yes"),
        other_agent.get_stop_reason("spine undo --dry-run"),
    ];
    reasons.extend(
        ["spine undo --yes", "spine rescue restore --yes"]
            .map(|command| other_agent.get_stop_reason(command)),
    );
    reasons.push(agent.get_stop_reason("spine undo --yes; spine undo --yes"));
    agent.run_call("Bash", json!({ "command": "./script" }), || {
        _ = project.write(".agents/quality.toml", "")
    });
    reasons.push(agent.get_stop_reason("spine undo --yes"));
    insta::assert_debug_snapshot!(reasons, @r#"
    [
        None,
        None,
        Some(
            "This reverts the work of another session, so it needs the user's consent.",
        ),
        Some(
            "This reverts the work of another session, so it needs the user's consent.",
        ),
        Some(
            "This restores files that cannot be determined before it runs, so it needs the user's consent.",
        ),
        Some(
            ".agents/quality.toml sets the rules that agents run under, so a change needs the user's consent.",
        ),
    ]
    "#);
}
