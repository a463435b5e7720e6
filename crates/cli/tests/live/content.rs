//! Tests shared content in the real agent programs, with all tools configured in one repository.

use serde_json::json;

use crate::features::Feature::{self, *};
use crate::harness::{
    AgentLauncher, MockModel, Program, Step, Transcript, build_text_response, build_tool_call,
    init_project, script_steps,
};
use crate::support::{SPINE, Sandbox, format_page};

const TOOLS: &str = "claude-code,codex,mistral-vibe,opencode,gemini,copilot,qwen,pi,grok,factory,kilocode,cline,kimi";

/// An MCP server with one tool, which records its argument and environment at startup.
const MCP_SERVER_SCRIPT: &str = r#"#!/bin/sh
echo "$1 $GREETING" > "${0%/*}/started"
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id": *\([^,}]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"probe","version":"1"}}' ;;
    *) result='{"tools":[{"name":"ping","inputSchema":{"type":"object"}}]}' ;;
  esac
  [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$result}"
done
"#;

fn create_project(program: Program) -> Sandbox {
    let sandbox = Sandbox::new()
        .with_env("PROBE_WORD", "it's here")
        .with_env("KIMI_CODE_TRUST_WORKSPACE", "1")
        .with_env("SPINE_DISABLE_DECISION_UPDATE", "1");
    let server_path = sandbox.base.join("server");
    // These programs do not expand environment variables in the arguments of an MCP server.
    let has_literal_arguments = matches!(program, Program::Vibe | Program::Factory | Program::Kimi);
    let probe_value = if has_literal_arguments { "it's here" } else { "${PROBE_WORD}" };
    let config = format!(
        "[policies]\ntrim_output = true\n\n[mcp.probe]\ncommand = {server_path:?}\nargs = [{probe_value:?}]\nenv.GREETING = {probe_value:?}\n"
    );
    let subagent = "description: SUBAGENT-LISTED\ntier: fast\neffort: low\naccess: [read]";
    sandbox
        .write_executable(server_path, MCP_SERVER_SCRIPT)
        .write(".agents/spine.toml", config)
        .write("AGENTS.md", "INSTRUCTIONS-ARRIVED\n")
        .write("SPINE.md", "# Decisions\n")
        .write("src/a.ts", "export {}\n")
        .write(".agents/rules/always.md", "RULE-ALWAYS\n")
        .write(".agents/rules/ts.md", format_page("globs: src/*.ts", "RULE-SCOPED"))
        .write(
            ".agents/skills/open-skill/SKILL.md",
            format_page("name: open-skill\ndescription: Use it", "Text"),
        )
        .write(
            ".agents/skills/hidden-skill/SKILL.md",
            format_page(
                "name: hidden-skill\ndescription: Ask\ndisable-model-invocation: true",
                "Text",
            ),
        )
        .write(
            ".agents/commands/greet.md",
            format_page(
                "description: COMMAND-LISTED",
                "COMMAND-EXPANDED first=$1; all=$ARGUMENTS;",
            ),
        )
        .write(
            ".agents/agents/scout.md",
            format_page(subagent, "SUBAGENT-STARTED: look around and report."),
        )
        .write(".agents/overlays/claude-code.md", "OVERLAY-claude-code\n")
        .write(".agents/overlays/qwen.md", "OVERLAY-qwen\n")
        .write(".agents/overlays/copilot.md", "OVERLAY-copilot\n")
        .write(".agents/overlays/pi.md", "OVERLAY-pi\n")
        .write(".agents/overlays/gemini.md", "OVERLAY-gemini\n")
        .write(".agents/overlays/opencode.md", "OVERLAY-opencode\n")
        .commit("content");
    init_project(program, &sandbox, TOOLS);
    sandbox.commit("set up");

    let (shim, log_path) = (sandbox.base.join("bin/spine"), sandbox.base.join("hooks"));
    fs_err::remove_file(&shim).unwrap();
    sandbox.write_executable(
        shim,
        &format!("#!/bin/sh\necho \"$2 $3\" >> {log_path:?}\nexec {SPINE:?} \"$@\"\n"),
    );
    sandbox
}

/// Returns a launcher whose prompt invokes the `greet` command in `program`'s own syntax.
fn prepare_command_invocation(program: Program, sandbox: &Sandbox) -> AgentLauncher {
    let agent = AgentLauncher::new(program, sandbox);
    if program == Program::Gemini {
        let hash = spine_core::hash::sha256(sandbox.read(".gemini/agents/scout.md"));
        agent.merge_settings(
            "acknowledgments/agents.json",
            json!({ sandbox.dir.to_str().unwrap(): { "scout": hash } }),
        );
    }
    match program {
        // With a known model name, Codex lists subagents only after a tool search.
        Program::Codex => agent.options("--model scripted").prompt("$greet one two"),
        Program::Opencode1 | Program::Kilo => agent.options("--command greet").prompt("one"),
        _ => agent.prompt("/greet one two"),
    }
}

/// Returns the steps that spawn a subagent and wait for its first request. Only Vibe needs them,
/// because its prompt does not list subagents.
fn build_subagent_steps(agent: &AgentLauncher) -> Vec<Step> {
    let code = "async function main() { \
                await tools.agents.spawn({name: 'one', message: 'go', config_name: 'scout'}) }";
    let wait_command = "timeout 60 sh -c 'until [ -e subagent-started ]; do sleep 0.1; done'";
    let steps = vec![
        build_tool_call("run_typescript", json!({ "code": code })),
        agent.build_shell_call(wait_command),
    ];
    if agent.program == Program::Vibe { steps } else { Vec::new() }
}

/// Runs `steps`. Subagent requests get a fixed response and do not consume a step.
fn run_steps(agent: &AgentLauncher, steps: Vec<Step>) -> Transcript {
    let (mut next_step, marker_path) =
        (script_steps(steps), agent.sandbox.path("subagent-started"));
    let model = MockModel::serve(move |request| {
        if !request.to_text().contains("SUBAGENT-STARTED") {
            return next_step(request);
        }
        fs_err::write(&marker_path, "").unwrap();
        Some(build_text_response("done"))
    });
    agent.run_with_model(&model.unwrap())
}

fn list_observed_features(
    program: Program,
    transcript: &Transcript,
    sandbox: &Sandbox,
) -> Vec<Feature> {
    let first_request =
        transcript.requests.iter().find(|request| !request.is_auxiliary()).unwrap().to_text();
    let occurs_once = |text| first_request.matches(text).count() == 1;
    let was_called = |event| {
        sandbox.read(sandbox.base.join("hooks")).contains(&format!("{} {event}\n", program.id()))
    };
    let expanded_command = match program {
        Program::Codex | Program::Vibe | Program::Cline => "first=<argument 1>; all=<user input>;",
        Program::Gemini | Program::Qwen | Program::Factory => "first=<argument 1>; all=one two;",
        Program::Opencode1 | Program::Kilo => "first=one; all=one;",
        _ => "first=one; all=one two;",
    };
    // Grok loads Claude Code's rules without their conditions, and Cline's CLI loads its own so.
    let has_unscoped_rule = first_request.contains("RULE-SCOPED");
    assert_eq!(has_unscoped_rule, matches!(program, Program::Grok | Program::Cline));
    let has_server = fs_err::read_to_string(sandbox.base.join("started"))
        .is_ok_and(|text| text == "it's here it's here\n");
    let is_guarded = sandbox.exists("allowed")
        && !sandbox.exists("blocked")
        && transcript.has_request_containing("rule no-verify");
    let observations = [
        (Instructions, occurs_once("INSTRUCTIONS-ARRIVED") && occurs_once("RULE-ALWAYS")),
        (ScopedRules, !has_unscoped_rule && transcript.has_request_containing("RULE-SCOPED")),
        (Skills, first_request.contains("open-skill")),
        (ManualSkills, !first_request.contains("hidden-skill")),
        (
            Commands,
            transcript.has_request_containing(&format!("COMMAND-EXPANDED {expanded_command}")),
        ),
        (Subagents, occurs_once("SUBAGENT-LISTED") || sandbox.exists("subagent-started")),
        (Servers, has_server),
        (BeforeTool, is_guarded),
        (AfterTool, was_called("post-tool")),
        (TurnEnd, was_called("turn-end")),
        (SessionStart, was_called("session-start")),
        (SessionEnd, was_called("session-end")),
    ];
    observations
        .into_iter()
        .filter_map(|(feature, is_observed)| is_observed.then_some(feature))
        .collect()
}

pub(crate) fn content_is_loaded_once_and_guard_blocks(program: Program) -> Vec<Feature> {
    let sandbox = create_project(program);
    let agent = prepare_command_invocation(program, &sandbox);
    let steps = [
        agent.build_shell_call("touch allowed"),
        agent.build_shell_call("touch blocked; git commit --no-verify -m x"),
        agent.build_read_call("src/a.ts"),
    ];
    let transcript =
        run_steps(&agent, steps.into_iter().chain(build_subagent_steps(&agent)).collect());

    println!("{transcript}");

    let has_overlay = sandbox.exists(format!(".agents/overlays/{}.md", program.id()));
    assert_eq!(
        transcript.has_request_containing(&format!("OVERLAY-{}", program.id())),
        has_overlay
    );
    assert!(
        transcript.requests[0].to_text().matches("COMMAND-LISTED").count() <= 1,
        "a command is listed twice"
    );
    list_observed_features(program, &transcript, &sandbox)
}
