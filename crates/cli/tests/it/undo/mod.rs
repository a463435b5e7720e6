//! Tests of the journal, snapshots, `undo`, `redo` and `rescue`. A simulated agent really runs each
//! allowed command in the sandbox, between the two hook events of its call.

mod attribution;
mod files;
mod git_state;
mod journal;
mod limits;
mod property;
mod rescue;
mod uncertainty;

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::{CommandOutput, Sandbox};

const HISTORY_DIRECTORY: &str = ".git/spine/history";

/// The mode and the content of each path.
type FileTree = BTreeMap<PathBuf, (u32, Vec<u8>)>;

/// Creates a project with committed files and no uncommitted ones.
fn create_project() -> Sandbox {
    let project = Sandbox::with_config("[decisions]\nenabled = false");
    project
        .write(".gitignore", ".env\ndata/\ndist/\nnode_modules/\n*.sqlite\n")
        .write("package.json", "{}");
    project.write("src/app.txt", "1\n2\n3\n4\n5\n").write("src/util.txt", "util\n").commit("start");
    project
}

#[track_caller]
fn run_script(sandbox: &Sandbox, script: &str) -> String {
    sandbox.run(sandbox.build_command("bash").args(["-ec", script]), "").assert_success().stdout
}

/// Reads every file, symlink and directory in the home directory, except git's and Spine's state.
fn read_tree(sandbox: &Sandbox) -> FileTree {
    let entries = walkdir::WalkDir::new(&sandbox.home).into_iter();
    let entries =
        entries.filter_entry(|entry| entry.file_name() != ".git" && entry.file_name() != ".local");
    let read_entry = |entry: walkdir::DirEntry| {
        let content = spine_system::files::read_entry_content(entry.path()).unwrap_or_default();
        (
            entry.path().to_owned(),
            (entry.path().symlink_metadata().unwrap().permissions().mode(), content),
        )
    };
    entries.map(Result::unwrap).map(read_entry).collect()
}

#[track_caller]
fn assert_tree(sandbox: &Sandbox, expected: &FileTree, context: &str) {
    let actual = read_tree(sandbox);
    let paths = actual.keys().chain(expected.keys());
    let differing_paths: Vec<_> =
        paths.filter(|path| actual.get(*path) != expected.get(*path)).collect();
    assert!(differing_paths.is_empty(), "{context}: {differing_paths:?}");
}

#[track_caller]
fn run_undo(sandbox: &Sandbox) -> CommandOutput {
    sandbox.run_spine(["undo", "--yes"]).assert_success()
}

/// Asserts that a turn that runs `script` is allowed, and that undo and redo are both exact.
#[track_caller]
fn assert_round_trip(project: &Sandbox, script: &str) {
    let tree_before = read_tree(project);
    Agent::new(project, "a").run_turn(&[script]);
    let tree_after = read_tree(project);
    let output = run_undo(project);
    assert_tree(project, &tree_before, &format!("undo of `{script}`: {output}"));
    let output = project.run_spine(["redo", "--yes"]).assert_success();
    assert_tree(project, &tree_after, &format!("redo of `{script}`: {output}"));
}

/// Masks times, snapshot ids and commit ids until the returned guard is dropped.
fn bind_snapshot_filters() -> impl Drop {
    let mut settings = insta::Settings::clone_current();
    settings.add_filter(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d UTC", "[TIME]");
    settings.add_filter(r"\d{8}-\d{6}-\d{6}", "[SNAPSHOT]");
    settings.add_filter(r"\b[0-9a-f]{7,12}\b", "[ID]");
    settings.add_filter(r"/\S*/\.tmp\w{6}/home", "[HOME]");
    settings.bind_to_scope()
}

/// One session of Claude Code.
struct Agent<'a> {
    sandbox: &'a Sandbox,
    session_id: &'a str,
}

impl<'a> Agent<'a> {
    fn new(sandbox: &'a Sandbox, session_id: &'a str) -> Self {
        Self { sandbox, session_id }
    }

    fn send_event(&self, event: &str, mut payload: Value) -> CommandOutput {
        payload["session_id"] = self.session_id.into();
        self.sandbox.run_hook(event, payload)
    }

    fn send_prompt(&self, text: &str) -> CommandOutput {
        self.send_event("prompt", json!({ "prompt": text }))
    }

    fn end_turn(&self) -> CommandOutput {
        self.send_event("turn-end", json!({}))
    }

    fn send_shell_event(&self, event: &str, script: &str) -> CommandOutput {
        self.send_event(event, json!({ "tool_name": "Bash", "tool_input": { "command": script } }))
    }

    /// Returns the reason if the hook denies `script` or asks about it. The script is not run.
    fn get_stop_reason(&self, script: &str) -> Option<String> {
        let output = self.send_shell_event("pre-tool", script);
        output.get_denial_reason().or_else(|| output.get_ask_reason())
    }

    #[track_caller]
    fn run_call(&self, tool_name: &str, input: Value, effect: impl FnOnce()) -> &Self {
        let payload = json!({ "tool_name": tool_name, "tool_input": input });
        let output = self.send_event("pre-tool", payload.clone());
        assert_eq!(output.get_denial_reason().or_else(|| output.get_ask_reason()), None);
        effect();
        self.send_event("post-tool", payload).assert_success();
        self
    }

    #[track_caller]
    fn run_shell(&self, script: &str) -> &Self {
        self.run_call("Bash", json!({ "command": script }), || _ = run_script(self.sandbox, script))
    }

    #[track_caller]
    fn write_file(&self, path: &str, content: &str) -> &Self {
        let input = json!({ "file_path": self.sandbox.path(path), "content": content });
        self.run_call("Write", input, || _ = self.sandbox.write(path, content))
    }

    /// Runs a turn with one shell call for each of `scripts`, and returns the reply to its end.
    #[track_caller]
    fn run_turn(&self, scripts: &[&str]) -> CommandOutput {
        self.send_prompt("Do the next step.");
        scripts.iter().for_each(|script| _ = self.run_shell(script));
        self.end_turn()
    }
}
