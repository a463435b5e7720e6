//! Tests of the guard on real repositories. Each command is only passed to the hook as text and is
//! never executed.

mod settings;
mod subcommands;
mod verdicts;

use crate::support::Sandbox;

/// Returns the reason for which the hook denies `command` or asks the user about it.
#[track_caller]
fn get_stop_reason(sandbox: &Sandbox, command: &str) -> Option<String> {
    let run = sandbox.run_shell_hook(command);
    run.get_denial_reason().or_else(|| run.get_ask_reason())
}

/// Returns the id of the rule that stops `command`, or `None` if the hook allows it.
#[track_caller]
fn get_denying_rule(sandbox: &Sandbox, command: &str) -> Option<String> {
    let denial = get_stop_reason(sandbox, command)?;
    let rule_and_suffix = denial.split_once("(rule ").and_then(|(_, rest)| rest.split_once(')'));
    Some(rule_and_suffix.unwrap_or_else(|| panic!("no rule id in denial: {denial}")).0.to_owned())
}

/// Creates the repositories that the rule examples and the labelled cases assume.
fn create_fixture() -> Sandbox {
    let sandbox = Sandbox::new().with_env("USER", "user");
    let other_repository = sandbox.with_directory(sandbox.home.join("code/other"));
    other_repository.run_git(["init", "--quiet"]);
    other_repository.write("notes.md", "one").commit("start").write("notes.md", "two");

    let project = sandbox.with_directory(sandbox.home.join("project"));
    project.run_git(["init", "--quiet", "--initial-branch=main"]);
    project.write(".gitignore", "node_modules/\ndist/\nbuild/\ncoverage/\n.env\n");
    for path in ["src/app.js", "src/util.js", "README.md", "docs/guide.md", "package-lock.json"] {
        project.write(path, "committed\n");
    }
    project.commit("start").add_origin();
    project.run_git(["branch", "old-spike"]);
    project.run_git(["switch", "--quiet", "--create", "feature"]);
    project.write("README.md", "stashed\n").run_git(["stash", "--quiet"]);
    project.write("src/app.js", "edited\n");
    for path in ["node_modules/a/index.js", "dist/app.js", "build/app.o", "coverage/index.html"] {
        project.write(path, "built\n");
    }
    project
}
