use proptest::prelude::*;
use spine_core::tools;

use super::{PRIMARY_TOOL_IDS, assert_trees_equal, init_tools, run_spine, snapshot_tree};
use crate::support::Sandbox;

const JSON_SAMPLES: &[&str] = &[
    "",
    "{}",
    "{ }\n",
    "{\n}\n",
    "{\"hooks\":{}}",
    "{\n\t// mine\n\t\"version\": 1,\n\t\"hooks\": {\n\t\t\"PreToolUse\": [ {\"hooks\": []} ], /* c */\n\t},\n}\n",
    "{\n    \"sandbox\": { \"filesystem\": { \"denyWrite\": [\"./.agents\"] } },\n    \"n\": 20.0\n}",
];
const TOML_SAMPLES: &[&str] =
    &["", "# mine", "n = 20.0 # kept\n\n[t]\nk = 'v'\n\n", "[t]\n# last\n"];
const HOOK_TABLE_SAMPLES: &[&str] = &["", "hooks = []\n", "[[hooks]]\nname = \"mine\"\n# last"];
const MARKDOWN_SAMPLES: &[&str] = &["", "# Mine", "# Mine\n", "# Mine\n\n\n", "```\nopen\n"];
const CONFIG_SAMPLES: &[&str] =
    &["", "# mine\n[guard]\nrescue = true", "[mcp.docs]\ncommand = \"docs\"\n"];

/// The possible contents of each path. A `->` prefix creates a symlink, and `/` an empty directory.
const SAMPLES_BY_PATH: &[(&str, &[&str])] = &[
    ("AGENTS.md", MARKDOWN_SAMPLES),
    ("AGENTS.md", &["->CLAUDE.md", "->docs/agents.md"]),
    ("CLAUDE.md", MARKDOWN_SAMPLES),
    ("CLAUDE.md", &["->AGENTS.md"]),
    (".agents/spine.toml", CONFIG_SAMPLES),
    (".agents/skills", &["/", "->../.claude/skills"]),
    (".agents/skills/shared/SKILL.md", &["---\nname: shared\ndescription: d\n---\n"]),
    (".agents/commands/go.md", &["Go $ARGUMENTS\n"]),
    (".claude/skills", &["/", "->../.agents/skills", "->nowhere"]),
    (".claude/skills/own/SKILL.md", &["mine"]),
    (".claude/settings.json", JSON_SAMPLES),
    (".codex/hooks.json", JSON_SAMPLES),
    (".codex/config.toml", TOML_SAMPLES),
    (".cursor/hooks.json", JSON_SAMPLES),
    (".gemini/settings.json", JSON_SAMPLES),
    (".vibe/hooks.toml", HOOK_TABLE_SAMPLES),
    (".opencode/plugins", &["/", "a file"]),
    ("../.claude/settings.json", JSON_SAMPLES),
    ("../.codex/config.toml", TOML_SAMPLES),
    ("../.vibe/hooks.toml", HOOK_TABLE_SAMPLES),
];

fn build_files_strategy() -> impl Strategy<Value = Vec<Option<(&'static str, String)>>> {
    let build_file_strategy = |(path, samples): &(&'static str, &'static [&'static str])| {
        let path = *path;
        let entry_strategy =
            (prop::sample::select(*samples), 0..4).prop_map(move |(text, encoding_variant)| {
                match encoding_variant {
                    _ if text.starts_with(['-', '/']) => (path, text.to_owned()),
                    0 => (path, text.replace('\n', "\r\n")),
                    1 => (path, format!("\u{feff}{text}")),
                    _ => (path, text.to_owned()),
                }
            });
        prop::option::of(entry_strategy)
    };
    SAMPLES_BY_PATH.iter().map(build_file_strategy).collect::<Vec<_>>()
}

fn create_entry(sandbox: &Sandbox, path: &str, text: &str) {
    let has_symlink_ancestor = sandbox.path(path).ancestors().any(|ancestor| ancestor.is_symlink());
    match text.strip_prefix("->") {
        _ if has_symlink_ancestor || sandbox.exists(path) => {}
        // Two symlinks to each other would form a cycle.
        Some(target) if sandbox.path(path).with_file_name(target).is_symlink() => {}
        Some(target) => drop(sandbox.create_symlink(path, target)),
        None if text == "/" => drop(sandbox.with_directory(path)),
        None => drop(sandbox.write(path, text)),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, max_shrink_iters: 40, ..Default::default() })]

    #[test]
    fn remove_all_after_init_restores_tree(files in build_files_strategy(), use_all_tools: bool, use_copies: bool, removed_tool_index in 0..5usize) {
        let sandbox = Sandbox::new();
        files.iter().flatten().for_each(|(path, text)| create_entry(&sandbox, path, text));
        let tree_before = snapshot_tree(&sandbox.home);
        let tool_ids: Vec<_> = tools::ALL.iter().map(|tool| tool.id).collect();
        let tools = if use_all_tools { tool_ids.join(",") } else { PRIMARY_TOOL_IDS.to_owned() };
        let symlink_flag = if use_copies { " --no-symlink" } else { "" };
        run_spine(&sandbox, &format!("init --yes --force --tools {tools}{symlink_flag}")).assert_success();
        run_spine(&sandbox, "sync --check").assert_success();
        sandbox.run_spine(["remove", "--yes", tool_ids[removed_tool_index]]).assert_success();
        run_spine(&sandbox, "remove --all --yes").assert_success();
        assert_trees_equal(&snapshot_tree(&sandbox.home), &tree_before);
    }
}

#[test]
fn removing_tool_equals_init_without_it() {
    let (two_tool_project, single_tool_project) = (Sandbox::new(), Sandbox::new());
    init_tools(&two_tool_project, "claude,cursor");
    run_spine(&two_tool_project, "remove claude --yes").assert_success();
    init_tools(&single_tool_project, "cursor");
    assert_trees_equal(
        &snapshot_tree(&two_tool_project.dir),
        &snapshot_tree(&single_tool_project.dir),
    );
}

#[test]
fn shared_entry_is_removed_with_last_tool() {
    let sandbox = Sandbox::with_config("[mcp.docs]\ncommand = \"docs\"\n");
    init_tools(&sandbox, "claude,copilot");
    run_spine(&sandbox, "remove claude --yes").assert_success();
    assert!(sandbox.read(".mcp.json").contains("docs"));
    run_spine(&sandbox, "remove copilot --yes").assert_success();
    assert!(!sandbox.exists(".mcp.json"));
}

#[test]
fn remove_preserves_user_additions() {
    let sandbox = Sandbox::new();
    init_tools(&sandbox, "claude");
    let settings =
        sandbox.read(".claude/settings.json").replacen('{', "{\n  \"model\": \"opus\",", 1);
    let instructions = format!("Above.\n\n{}\nBelow.\n", sandbox.read("AGENTS.md"));
    sandbox
        .write(".claude/settings.json", settings)
        .write("AGENTS.md", instructions)
        .write(".agents/skills/own/SKILL.md", "mine");
    assert!(
        !run_spine(&sandbox, "remove --all --yes").assert_success().stdout.contains("Learning")
    );
    assert_eq!(sandbox.read(".claude/settings.json"), "{\n  \"model\": \"opus\"\n}\n");
    assert_eq!(sandbox.read("AGENTS.md"), "Above.\n\nBelow.\n");
    assert_eq!(snapshot_tree(&sandbox.path(".agents")).len(), 4);
}

#[test]
fn remove_after_import_lists_retained_files() {
    let sandbox = Sandbox::new();
    sandbox.write(".claude/commands/a.md", "Do it.\n");
    sandbox.write(".mcp.json", r#"{"mcpServers": {"a": {"command": "a"}}}"#).commit("start");
    run_spine(&sandbox, "import --yes").assert_success();
    let stdout = run_spine(&sandbox, "remove --all --yes").assert_success().stdout;
    assert!(stdout.contains("are not removed: .agents/commands, .agents/spine.toml."), "{stdout}");
    assert!(sandbox.exists(".agents/commands/a.md") && !sandbox.exists(".claude/commands/a.md"));
}
