//! Tests the guard, as registered by `spine init`, in each real agent program.

use crate::harness::{AgentLauncher, Program, test_each_program};
use crate::support::Sandbox;

test_each_program!(guard_blocks_denied_command_and_rescues_deleted_files);
fn guard_blocks_denied_command_and_rescues_deleted_files(program: Program) {
    let sandbox = Sandbox::with_config("[decisions]\nlearn = false\n");
    let agent = AgentLauncher::new(program, &sandbox);
    agent.sandbox.run_spine(["init", "--yes", "--tools", program.agent_tool().id]).assert_success();
    sandbox.commit("wire").write("notes/draft.txt", "unsaved");

    let transcript = agent.run([
        agent.build_shell_call("touch blocked; git commit --no-verify -m a"),
        agent.build_shell_call("rm -r notes"),
    ]);
    assert!(
        transcript.has_request_containing("rule no-verify") && !sandbox.exists("blocked"),
        "{transcript}"
    );
    assert!(!sandbox.exists("notes"), "{transcript}");

    sandbox.run_spine(["rescue", "restore", "--yes"]).assert_success();
    assert_eq!(sandbox.read("notes/draft.txt"), "unsaved");
    let log = sandbox.run_spine(["log", "--json"]).parse_json();
    let kinds: Vec<_> =
        log["entries"].as_array().unwrap().iter().map(|entry| &entry["kind"]).collect();
    // The rescue is logged at turn end, which these programs do not wait for in a headless run.
    if matches!(program, Program::Cline | Program::Kimi) {
        assert_eq!(kinds[0], "denial", "{log}");
    } else {
        assert_eq!(kinds, ["denial", "rescue"], "{log}");
    }
}
