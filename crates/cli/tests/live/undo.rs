//! Tests `spine undo` after a turn in each real agent program.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::features::Feature;
use crate::harness::{AgentLauncher, Program};
use crate::support::Sandbox;

const PROMPT: &str = "Regenerate the heron report";
/// The hook sees only the name of this script, so it cannot predict these changes.
const SCRIPT: &str =
    "echo generated > edited.txt; rm untracked.txt local.db; echo new > created.txt\n";

/// Returns the work tree of `agent`, without the paths that its program writes by itself.
fn snapshot_work_tree(agent: &AgentLauncher) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
    let excluded_names = [agent.program.agent_tool().markers, &[".git"]].concat();
    let mut files = agent.sandbox.snapshot_files();
    files.retain(|path, _| {
        path.starts_with(&agent.sandbox.dir)
            && !excluded_names.iter().any(|name| path.starts_with(agent.sandbox.path(name)))
    });
    files
}

pub(crate) fn undo_reverts_changes_made_by_script(program: Program) -> Vec<Feature> {
    let sandbox = Sandbox::with_config("[decisions]\nlearn = false\n");
    sandbox.write(".gitignore", "*.db\n").write("edited.txt", "committed\n");
    sandbox.write("generate.sh", SCRIPT).commit("add the script");
    let agent = AgentLauncher::new(program, &sandbox).prompt(PROMPT);
    agent.sandbox.run_spine(["init", "--yes", "--tools", program.id()]).assert_success();
    sandbox.commit("set up").write("edited.txt", "the user's edit\n");
    sandbox.write("untracked.txt", "notes\n").write("local.db", b"\0\xffrows");
    let expected_files = snapshot_work_tree(&agent);
    assert!(expected_files.contains_key(&sandbox.path("local.db")));

    let transcript = agent.run([agent.build_shell_call("sh generate.sh")]);
    assert!(sandbox.exists("created.txt") && !sandbox.exists("local.db"), "{transcript}");

    let output = sandbox.run_spine(["undo", "--yes"]).assert_success();
    assert!(snapshot_work_tree(&agent) == expected_files, "{output}\n{transcript}");

    let journal_directory = sandbox.path(".git/spine/history/journal");
    let has_prompt = sandbox.snapshot_files().into_iter().any(|(path, content)| {
        path.starts_with(&journal_directory)
            && String::from_utf8_lossy(&content.unwrap_or_default()).contains(PROMPT)
    });
    [Feature::Undo].into_iter().chain(has_prompt.then_some(Feature::Prompt)).collect()
}
