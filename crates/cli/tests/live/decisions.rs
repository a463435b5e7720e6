//! Tests SPINE.md enforcement and learning in the real agent programs.

use std::time::Duration;

use serde_json::json;
use spine_core::hook::Trigger;

use crate::harness::{
    AgentLauncher, MockModel, Program, build_text_response, init_project, script_steps,
    test_each_program,
};
use crate::support::Sandbox;

fn create_project_with_decisions(program: Program, settings: &str) -> Sandbox {
    let sandbox = Sandbox::with_config(settings);
    let add_command = ["decisions", "add"];
    sandbox
        .run_spine(add_command.iter().chain(&["invariant", "Money is stored in whole cents"]))
        .assert_success();
    let rule_arguments = ["rejected", "No eval", "--paths", "*.js", "--forbid", r"eval\("];
    sandbox.run_spine(add_command.iter().chain(&rule_arguments)).assert_success();
    sandbox.commit("decide");
    init_project(program, &sandbox, program.id());
    sandbox.commit("wire");
    sandbox
}

test_each_program!(violating_write_is_denied);
fn violating_write_is_denied(program: Program) {
    let sandbox = create_project_with_decisions(program, "[decisions]\nlearn = false\n");
    let agent = AgentLauncher::new(program, &sandbox);
    let transcript = agent.run([
        agent.build_write_call("bad.js", "eval(x)\n"),
        agent.build_write_call("good.js", "parse(x)\n"),
    ]);
    assert!(
        !sandbox.exists("bad.js") && transcript.tool_results[0].contains("REJ-001: No eval"),
        "{transcript}"
    );
    assert_eq!(sandbox.read("good.js"), "parse(x)\n", "{transcript}");
    assert!(
        transcript.has_request_containing("INV-001: Money is stored in whole cents"),
        "{transcript}"
    );
}

test_each_program!(shell_violation_is_reported_at_turn_end: Claude, Codex, Vibe);
fn shell_violation_is_reported_at_turn_end(program: Program) {
    let sandbox = create_project_with_decisions(program, "[decisions]\nlearn = false\n");
    let agent = AgentLauncher::new(program, &sandbox);
    let transcript = agent.run([
        agent.build_shell_call("echo 'eval(x)' > a.js"),
        build_text_response("done"),
        agent.build_shell_call("echo > a.js"),
    ]);
    assert!(transcript.has_request_containing("a.js:1: REJ-001"), "{transcript}");
    assert_eq!(sandbox.read("a.js"), "\n", "{transcript}");
}

test_each_program!(session_end_adds_entry_and_queues_contradiction: Claude, Codex, Opencode1, Vibe, Qwen);
fn session_end_adds_entry_and_queues_contradiction(program: Program) {
    let sandbox = create_project_with_decisions(program, "");
    let agent = AgentLauncher::new(program, &sandbox);
    let findings = json!([
        { "label": "new-addition", "prefix": "TST", "description": "Times are UTC" },
        { "label": "contradicts", "existingId": "INV-001", "description": "Money is decimal" },
    ]);
    let mut session_script =
        script_steps(vec![agent.build_write_call("money.js", "new Decimal(amount)\n")]);
    let model = MockModel::serve(move |request| match request.to_text() {
        text if text.contains("+new Decimal(amount)") && text.contains("<changes>") => {
            Some(build_text_response(&findings.to_string()))
        }
        _ => session_script(request),
    })
    .unwrap();
    let transcript = agent.run_with_model(&model);
    if !program.agent_tool().hooks.as_ref().unwrap().has_trigger(Trigger::SessionEnd) {
        // Without a session-end hook, the next session starts the learning job.
        agent.run_with_model(&model);
    }

    let get_pending_proposal =
        || sandbox.run_spine(["decisions", "pending", "--json"]).parse_json()["pending"][0].clone();
    let sleep = || std::thread::sleep(Duration::from_millis(100));
    let proposal = (0..1200)
        .inspect(|_| sleep())
        .map(|_| get_pending_proposal())
        .find(|proposal| !proposal.is_null());
    let proposal = proposal
        .unwrap_or_else(|| panic!("timed out waiting for a pending proposal\n{transcript}"));
    assert_eq!(
        (&proposal["type"], &proposal["id"]),
        (&json!("contradicts"), &json!("INV-001")),
        "{proposal}"
    );
    let content = sandbox.read("SPINE.md");
    assert!(content.contains("): Times are UTC") && !content.contains("decimal"), "{content}");
}
