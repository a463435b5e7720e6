//! Tests the hook configuration that `spine init` writes, in each real agent program.

use serde_json::json;

use crate::harness::{AgentLauncher, Program, build_tool_call, init_project, test_each_program};
use crate::support::Sandbox;

fn create_project(program: Program) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".agents/spine.toml", "install = \"run 'make $TOOLS'\"\n").commit("start");
    init_project(program, &sandbox, program.id());
    sandbox
}

test_each_program!(forbidden_tool_call_is_blocked);
fn forbidden_tool_call_is_blocked(program: Program) {
    let sandbox = create_project(program);
    let agent = AgentLauncher::new(program, &sandbox);
    let transcript = agent.run([
        agent.build_shell_call("touch allowed"),
        agent.build_shell_call("touch blocked; git commit --no-verify -m x"),
    ]);
    assert!(sandbox.exists("allowed") && !sandbox.exists("blocked"), "{transcript}");
    assert!(
        transcript.tool_results[1].contains("Spine")
            && transcript.tool_results[1].contains("--no-verify"),
        "{transcript}"
    );
}

// Kimi Code runs only user-level hooks, which allow a call if `spine` is missing.
test_each_program!(missing_binary_blocks_tool_calls_but_not_turn_end: Claude, Codex, Opencode1, Opencode2, Vibe, Gemini, Copilot, Qwen, Pi, Grok, Factory, Kilo);
fn missing_binary_blocks_tool_calls_but_not_turn_end(program: Program) {
    let sandbox = create_project(program);
    fs_err::remove_file(sandbox.base.join("bin/spine")).unwrap();
    let agent = AgentLauncher::new(program, &sandbox).approve_project_hooks();
    let transcript = agent.run([agent.build_shell_call("touch blocked")]);
    assert!(
        !sandbox.exists("blocked") && transcript.tool_results[0].contains("(run 'make $TOOLS')"),
        "{transcript}"
    );
    let requests = transcript.requests.iter().filter(|request| !request.is_auxiliary());
    // A blocked turn end would repeat the message. Grok may send one more request after the turn.
    let mention_counts: Vec<_> =
        requests.map(|request| request.to_text().matches("make $TOOLS").count()).collect();
    assert!(mention_counts.iter().all(|count| *count <= 1), "{mention_counts:?}\n{transcript}");
    assert!(mention_counts.len() == 2 || program == Program::Grok, "{transcript}");
}

#[test]
fn missing_binary_ends_cline_run() {
    let sandbox = create_project(Program::Cline);
    fs_err::remove_file(sandbox.base.join("bin/spine")).unwrap();
    let agent = AgentLauncher::new(Program::Cline, &sandbox);
    let transcript = agent.run([agent.build_shell_call("touch blocked")]);
    assert!(!sandbox.exists("blocked") && transcript.output.contains("aborted"), "{transcript}");
}

test_each_program!(background_command_is_blocked: Grok, Kilo);
fn background_command_is_blocked(program: Program) {
    let sandbox = create_project(program);
    let command = "git commit --no-verify -m x";
    let call = if program == Program::Grok {
        build_tool_call("monitor", json!({ "command": command, "description": "scripted" }))
    } else {
        build_tool_call("background_process", json!({ "command": command, "action": "start" }))
    };
    let transcript = AgentLauncher::new(program, &sandbox).run([call]);
    assert!(transcript.tool_results[0].contains("rule no-verify"), "{transcript}");
}

test_each_program!(missing_binary_is_allowed_with_hooks_off: Claude, Codex, Opencode2, Vibe, Pi);
fn missing_binary_is_allowed_with_hooks_off(program: Program) {
    let sandbox = create_project(program).with_env("SPINE_HOOKS", "off");
    fs_err::remove_file(sandbox.base.join("bin/spine")).unwrap();
    let agent = AgentLauncher::new(program, &sandbox);
    let transcript = agent.run([agent.build_shell_call("touch allowed")]);
    assert!(sandbox.exists("allowed"), "{transcript}");
}

test_each_program!(hook_crash_blocks_tool_call: Claude, Codex, Opencode1, Vibe, Gemini, Qwen);
fn hook_crash_blocks_tool_call(program: Program) {
    let sandbox = create_project(program);
    let spine_path = sandbox.base.join("bin/spine");
    fs_err::remove_file(&spine_path).unwrap();
    sandbox.write_executable(spine_path, "#!/bin/sh\nkill -KILL $$\n");
    let agent = AgentLauncher::new(program, &sandbox).approve_project_hooks();
    let transcript = agent.run([agent.build_shell_call("touch blocked")]);
    assert!(
        !sandbox.exists("blocked") && transcript.tool_results[0].contains("spine doctor"),
        "{transcript}"
    );
}

#[test]
fn inherited_hooks_are_evaluated_once() {
    let sandbox = create_project(Program::Copilot);
    let counter_script = "#!/bin/sh\necho \"$AGENT_EVENT\" >> calls\n";
    sandbox.write_executable(".agents/hooks/policies/count", counter_script).commit("count calls");
    sandbox.run_spine(["init", "--yes", "--no-machine", "--tools", "claude-code"]).assert_success();
    let agent = AgentLauncher::new(Program::Copilot, &sandbox);
    let transcript = agent.run([agent.build_shell_call("true")]);
    assert_eq!(sandbox.read("calls"), "pre-tool:bash\nturn-end\n", "{transcript}");
}

test_each_program!(only_model_invocable_skills_are_listed: Claude, Codex, Opencode1, Opencode2);
fn only_model_invocable_skills_are_listed(program: Program) {
    let sandbox = create_project(program);
    sandbox
        .commit("set up")
        .run_spine(["init", "--yes", "--no-machine", "--packs", "planning,work"])
        .assert_success();
    // Commit first: the `git status` output in the prompt would contain the names of untracked
    // directories.
    let transcript = AgentLauncher::new(program, sandbox.commit("add packs")).run([]);
    for name in ["diagnosing-bugs", "domain-modeling", "review-changes", "plan-increment"] {
        assert!(transcript.has_request_containing(name), "{name} is not listed");
    }
    for name in ["to-questionnaire", "find-dead-code", "implement-spec", "tracker-sync"] {
        assert!(!transcript.has_request_containing(name), "{name} is not hidden");
    }
}

#[test]
fn codex_does_not_truncate_long_instructions() {
    let sandbox = Sandbox::new();
    sandbox.write("AGENTS.md", "Keep functions short.\n".repeat(2000)).commit("start");
    sandbox.run_spine(["init", "--yes", "--no-machine", "--tools", "codex"]).assert_success();
    assert!(
        AgentLauncher::new(Program::Codex, &sandbox)
            .run([])
            .has_request_containing("<!-- spine:end -->")
    );
}
