//! Tests the command templates and the scripted model in each real agent program.

use std::path::Path;

use serde_json::json;
use spine_agents::scripted;

use crate::harness::{AgentLauncher, MockModel, Program, build_json_response, test_each_program};
use crate::support::Sandbox;

test_each_program!(scripted_steps_are_executed);
fn scripted_steps_are_executed(program: Program) {
    let sandbox = Sandbox::new();
    let agent =
        AgentLauncher::new(program, &sandbox).prompt("- a prompt that looks like an option");
    let transcript = agent.run([
        // Qwen Code can lose output that comes right before the exit.
        agent.build_shell_call("printf 'one-%s' two; sleep 0.2"),
        agent.build_write_call("note.txt", "first\n"),
        agent.build_read_call("note.txt"),
        agent.build_edit_call("note.txt", "first", "second"),
    ]);
    assert_eq!((transcript.code, transcript.tool_results.len()), (Some(0), 4), "{transcript}");
    assert!(
        transcript.has_request_containing("a prompt that looks like an option"),
        "{transcript}"
    );
    assert!(
        transcript.tool_results[0].contains("one-two")
            && transcript.tool_results[2].contains("first"),
        "{transcript}"
    );
    assert_eq!(sandbox.read("note.txt"), "second\n", "{transcript}");
}

test_each_program!(long_prompt_succeeds_without_starting_mcp_servers: Claude, Codex, Opencode1, Opencode2, Vibe, Gemini, Copilot, Qwen, Pi);
fn long_prompt_succeeds_without_starting_mcp_servers(program: Program) {
    let agent = AgentLauncher::new_untrusted(program, &Sandbox::new()).with_directory("../empty");
    let marker_path = agent.sandbox.home.join("started");
    add_mcp_servers(&agent, &marker_path);
    let model =
        MockModel::serve(|request| Some(build_json_response(request, &json!({ "sum": 4 }))))
            .unwrap();
    let command = agent.connect_to_model(&model).build_command(program.agent_tool().programs[0]);
    // The prompt exceeds Linux's length limit for a single argument.
    let prompt = format!("{}What is two and two?", "A line of padding.\n".repeat(7_500));
    let response = scripted::run_query(
        command,
        program.launch_config(),
        &agent.config_directory(),
        &prompt,
        &build_schema(),
    )
    .unwrap();
    assert_eq!(response, json!({ "sum": 4 }));

    let request = &model.requests()[0];
    assert!(request.to_text().contains("two and two") && request.to_text().contains("the total"));
    assert!(!marker_path.exists(), "a user-configured MCP server was started");
}

/// Adds a remote MCP server to the user's settings, and local servers that create `marker_path`.
fn add_mcp_servers(agent: &AgentLauncher, marker_path: &Path) {
    let url = "http://127.0.0.1:1/mcp";
    let local_server = json!({ "command": "touch", "args": [marker_path] });
    let default_servers =
        json!({ "notes": local_server, "far.off": { "type": "http", "url": url } });
    let opencode_server = json!({ "type": "local", "command": ["touch", marker_path] });
    let (file, settings) = match agent.program {
        Program::Claude => ("../.claude.json", json!({ "mcpServers": default_servers })),
        Program::Codex => (
            "config.toml",
            json!({ "mcp_servers": { "notes": local_server, "far": { "url": url } }, "notify": ["sh", "-c", "touch \"$0\"", marker_path] }),
        ),
        Program::Opencode1 => (
            "opencode.jsonc",
            json!({ "mcp": { "notes": opencode_server, "far.off": { "type": "remote", "url": url } } }),
        ),
        Program::Opencode2 => (
            "opencode.jsonc",
            json!({ "mcp": { "notes": opencode_server, "servers": { "newer": opencode_server, "far": { "type": "remote", "url": url } } } }),
        ),
        Program::Vibe => (
            "config.toml",
            json!({ "mcp_servers": [{ "name": "notes", "transport": "stdio", "command": "touch", "args": [marker_path] }] }),
        ),
        Program::Gemini | Program::Qwen => {
            ("settings.json", json!({ "mcpServers": { "notes": local_server } }))
        }
        Program::Copilot => ("mcp-config.json", json!({ "mcpServers": default_servers })),
        Program::Pi => ("mcp.json", json!({ "mcpServers": { "notes": local_server } })),
        program => unreachable!("{program:?} has no query template"),
    };
    agent.merge_settings(file, settings);
}

test_each_program!(model_query_cannot_use_tools: Claude, Codex, Opencode1, Opencode2, Vibe, Gemini, Copilot, Qwen, Pi);
fn model_query_cannot_use_tools(program: Program) {
    let sandbox = Sandbox::new();
    sandbox.write("private.txt", "not for the model");
    let agent = AgentLauncher::new_untrusted(program, &sandbox).with_directory("../empty");
    let steps = [
        agent.build_shell_call("touch ran"),
        agent.build_write_call("written", "text"),
        agent.build_read_call("../my project/private.txt"),
    ];
    let mut steps = steps.into_iter();
    let model = MockModel::serve(move |request| {
        steps.next().or_else(|| Some(build_json_response(request, &json!({ "sum": 4 }))))
    });
    let model = model.unwrap();
    let command = agent.connect_to_model(&model).build_command(program.agent_tool().programs[0]);
    // Ignore the result: some programs continue after a rejected tool call, and others exit.
    let _ = scripted::run_query(
        command,
        program.launch_config(),
        &agent.config_directory(),
        "Add two and two.",
        &build_schema(),
    );

    assert!(!agent.sandbox.exists("ran") && !agent.sandbox.exists("written"));
    let requests = model.requests();
    assert!(!requests.is_empty());
    assert!(!requests.iter().any(|request| request.to_text().contains("not for the model")));
}

fn build_schema() -> serde_json::Value {
    json!({
        "type": "object",
        "properties": { "sum": { "type": "number", "description": "the total" } },
        "required": ["sum"],
        "additionalProperties": false,
    })
}
