//! End-to-end tests of `spine import`.

use super::*;

fn create_project_with_tool_config() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("CLAUDE.md", "Be brief.\n")
        .write(".claude/commands/fix.md", format_page("description: Fix", "Fix $0"))
        .write(".claude/skills/mine/SKILL.md", format_skill("mine"))
        .write_executable(".claude/skills/mine/run.sh", "#!/bin/sh\n")
        .write(".codex/prompts/ship.md", "Ship $ARGUMENTS\n")
        .write(".mcp.json", r#"{"mcpServers": {"db": {"command": "db"}}}"#)
        .commit("used");
    sandbox
}

#[test]
fn import_requires_confirmation_and_clean_worktree() {
    let sandbox = create_project_with_tool_config();
    let files_before = read_files(&sandbox);
    insta::assert_snapshot!(sandbox.run_spine(["import"]).assert_exit_code(1).stderr, @"
    error: nothing was changed
    hint: there is no terminal to prompt on; pass --yes to confirm
    ");
    sandbox.run_spine(["import", "--dry-run"]).assert_success();
    sandbox.run_spine(["import", "--check"]).assert_exit_code(1);
    assert_eq!(read_files(&sandbox), files_before);
    sandbox.write("draft", "");
    insta::assert_snapshot!(sandbox.run_spine(["import", "--yes"]).assert_exit_code(1), @"
    exit: 1
    --- stderr
    error: the git tree is dirty: 1 uncommitted change, such as draft
    hint: commit or stash them, or pass --force
    ");
}

#[test]
fn init_suggests_import_and_import_preserves_tool_files() {
    let sandbox = create_project_with_tool_config();
    let files_before = read_files(&sandbox);
    insta::assert_snapshot!(run_setup(&sandbox, "init").stderr, @"
    Done.
    hint: commit the changes, verify the guard with `spine doctor`, and have an agent use the `adapt-to-project` skill
    hint: `spine import` can share 5 items with every tool, such as CLAUDE.md
    ");
    let report = run_setup(&sandbox, "import --json").parse_json();
    assert_eq!(report["superseded"][0]["to"], ".codex/prompts.superseded/ship.md");
    assert_in_sync(&sandbox);
    for path in [".claude/commands/fix.md", ".claude/skills/mine/SKILL.md"] {
        assert_eq!(sandbox.read(path), files_before[path]);
    }
    assert!(
        sandbox
            .build_command(sandbox.path(".agents/skills/mine/run.sh"))
            .status()
            .unwrap()
            .success()
    );
    assert!(sandbox.read(".codex/skills/fix/SKILL.md").contains("Fix <argument 1>"));
    assert_eq!(run_setup(&sandbox, "import").stdout, "Nothing to import.\n");
    assert!(!run_setup(&sandbox, "init").stderr.contains("spine import"));
}

#[test]
fn remove_preserves_imported_content() {
    for first_command in ["init", "import"] {
        let sandbox = create_project_with_tool_config();
        run_setup(&sandbox, first_command);
        run_setup(&sandbox, "import");
        run_setup(&sandbox, "remove --all");
        assert_eq!(sandbox.read("AGENTS.md").trim(), "Be brief.");
        assert!(sandbox.exists(".agents/commands/fix.md") && sandbox.exists(".agents/skills/mine"));
        assert!(sandbox.read(".agents/spine.toml").contains("[mcp.db]"), "{first_command}");
    }
}

#[test]
fn import_rejects_destination_outside_repository() {
    let sandbox = create_project_with_tool_config();
    let external_directory = sandbox.with_directory(sandbox.base.join("outside"));
    sandbox.create_symlink(".agents/commands", &external_directory.dir);
    let files_before = read_files(&sandbox);
    insta::assert_snapshot!(sandbox.run_spine(["import", "--yes", "--force"]).assert_exit_code(1), @"
    exit: 1
    --- stderr
    error: .agents/commands/fix.md resolves outside the repository, so nothing was imported
    ");
    assert_eq!((read_files(&sandbox), read_files(&external_directory).len()), (files_before, 0));
}

#[test]
fn global_import_excludes_tool_state() {
    let sandbox = Sandbox::new();
    let home = sandbox.with_directory(&sandbox.home);
    home.write(".claude/CLAUDE.md", "Be brief.\n")
        .write(".claude/skills/mine/SKILL.md", format_skill("mine"))
        .write(".claude/history.jsonl", "PRIVATE")
        .write(".claude.json", r#"{"userID": "PRIVATE", "mcpServers": {"db": {"command": "db"}}}"#);
    run_setup(&sandbox, "import --global");
    assert!(read_files(&sandbox).values().all(|text| !text.contains("PRIVATE")));
    assert_eq!(sandbox.read("AGENTS.md"), "Be brief.\n");
    assert!(home.path(".claude/skills/mine").is_symlink());
    assert_eq!(home.read(".claude/CLAUDE.md"), "Be brief.\n");
    assert!(["PRIVATE", "\"db\""].iter().all(|text| home.read(".claude.json").contains(text)));
    sandbox.run_spine(["sync", "--global", "--check"]).assert_success();
    sandbox.run_spine(["import", "--global", "--check"]).assert_success();
}

#[test]
fn global_import_fails_on_invalid_config_repository() {
    let config_repository = Sandbox::new();
    config_repository.write("../.claude/CLAUDE.md", "Be brief.\n");
    run_setup(&config_repository, "import --global");
    config_repository
        .write(".agents/spine.toml", "tools = [")
        .write("../.claude/skills/mine/SKILL.md", format_skill("mine"));
    let other_repository = config_repository.with_directory(config_repository.base.join("other"));
    other_repository.run_git(["init", "--quiet"]);
    let output = other_repository.run_spine(["import", "--global", "--yes"]).assert_exit_code(1);
    assert!(
        output.stderr.contains("spine.toml:1:") && !other_repository.exists(".agents"),
        "{output}"
    );
}

#[test]
fn import_preserves_server_of_tool_excluded_by_only() {
    let sandbox = Sandbox::with_config("[mcp.db]\ncommand = \"db\"\nonly = [\"codex\"]\n");
    let cursor_config = r#"{"mcpServers": {"db": {"command": "db"}}}"#;
    sandbox.write(".cursor/mcp.json", cursor_config);
    let report =
        sandbox.run_spine(["import", "--yes", "--force", "--json"]).assert_success().parse_json();
    assert_eq!(sandbox.read(".cursor/mcp.json"), cursor_config);
    assert_eq!(report["conflicts"][0]["name"], "db");
}

#[test]
fn import_replaces_agentspine_hooks() {
    let sandbox = Sandbox::new();
    let hooks = r#"{"version": 1, "hooks": {"stop": [{"command": "./.agents/hooks/adapters/cursor.sh quality-gate"}]}}"#;
    sandbox
        .write("AGENTS.md", "<!-- agentspine:start -->\nTheirs\n<!-- agentspine:end -->\n")
        .write(".cursor/hooks.json", hooks)
        .write(".agents/hooks/adapters/cursor.sh", "")
        .write(".agents/skills/adapt-to-project/SKILL.md", format_skill("adapt-to-project"))
        .write(".agents/quality.toml", "[[gate]]\nfiles = \"\\.ts$\"\nlint = \"true\"\n")
        .write(".agents/worktree.env", "WORKTREE_INSTALL=\"\"\nWORKTREE_BRANCH_PREFIX=\"topic\"\n")
        .commit("agentspine");
    run_setup(&sandbox, "import");
    assert_in_sync(&sandbox);
    let hooks = sandbox.read(".cursor/hooks.json");
    assert!(hooks.contains("spine hook cursor") && !hooks.contains("adapters"), "{hooks}");
    assert!(!sandbox.read("AGENTS.md").contains("agentspine"));
    sandbox.commit("import").run_spine(["worktree", "create", "one"]).assert_success();
    assert!(sandbox.run_git(["branch"]).contains("topic/one"));
}
