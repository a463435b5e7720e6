//! Tests of SPINE.md: its commands, its hooks, and learning.

mod check;
mod faults;
mod file;
mod hooks;
mod init;
mod learning;
mod setup;
mod work;

use crate::support::{CommandOutput, Sandbox};

const QUEUE_PATH: &str = ".git/spine/decisions/memory.json";
const RULES: &str = include_str!("fixtures/rules.md");

/// Creates a repository with an existing violation, committed together with the rules.
fn create_project_with_rules() -> Sandbox {
    let sandbox = Sandbox::with_config("[decisions]\nlearn = false\n");
    sandbox.write("src/old.ts", "const port = process.env.PORT;\n").write("src/env.ts", "");
    sandbox.write("SPINE.md", RULES).commit("rules");
    sandbox
}

fn run_decisions<const N: usize>(sandbox: &Sandbox, arguments: [&str; N]) -> CommandOutput {
    sandbox.run_spine(["decisions"].into_iter().chain(arguments))
}

fn list_decision_ids(sandbox: &Sandbox) -> Vec<String> {
    let report = run_decisions(sandbox, ["show", "--json"]).assert_success().parse_json();
    let entries = report["entries"].as_array().unwrap().iter();
    entries.map(|entry| entry["id"].as_str().unwrap().to_owned()).collect()
}

/// Installs a script on `PATH` as `claude` and `vibe`. It records each prompt and prints
/// `response`.
fn install_mock_model(sandbox: &Sandbox, response: &str) {
    let reply = serde_json::json!({ "type": "result", "result": response });
    let script = "#!/bin/sh\n[ \"$1\" != --prompt-file ] || exec < \"$2\"\n\
        cat >> \"$HOME/asked\"\necho \"$@\" >> \"$HOME/calls\"\ncat \"$HOME/reply\"\n";
    sandbox.write(sandbox.home.join("reply"), reply.to_string());
    for program in ["claude", "vibe"] {
        sandbox.write_executable(sandbox.base.join("bin").join(program), script);
    }
}
