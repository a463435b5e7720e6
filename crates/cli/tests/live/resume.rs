//! Tests automatic handoff between the real agent programs, at the usage limit and after `kill -9`.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use spine_system::process;

use crate::harness::{
    AgentLauncher, MockModel, Program, Request, Step, build_text_response, script_steps,
    test_each_program,
};
use crate::support::Sandbox;

const SPEC: &str =
    "### T-01 Check expiry\n- Files: coupon.txt | Test: grep -q finished coupon.txt\n";
const CONSTRAINT: &str = "Never rename the coupon table.";
const CORRECTION: &str = "No, compare the dates in UTC.";
const FAILURE: &str = "FAILED: expiry is off by one day";
const PASSWORD: &str = "plain-words-only";

fn build_token() -> String {
    format!("ghp_{}", "A1b2".repeat(9))
}

fn create_project(programs: &[Program]) -> Sandbox {
    let sandbox = Sandbox::new().with_env("SPINE_DISABLE_DECISION_UPDATE", "1");
    let tools: Vec<_> = programs.iter().map(|program| program.id()).collect();
    sandbox.write(".gitignore", ".env\n").write(".env", format!("DB_PASSWORD={PASSWORD}\n"));
    sandbox.write(
        "check.sh",
        format!(". ./.env; echo \"login $DB_PASSWORD\"; echo '{FAILURE}'; exit 1"),
    );
    sandbox
        .run_spine(["init", "--yes", "--force", "--no-machine", "--tools", &tools.join(",")])
        .assert_success();
    sandbox.run_spine(["create-increment", "Coupons"]).assert_success();
    sandbox.write(".spine/increments/0001-coupons/spec.md", SPEC).commit("plan");
    sandbox.add_origin();
    sandbox.run_git(["switch", "--quiet", "--create", "coupons"]);
    sandbox
}

/// Returns a script that responds with each of `steps`. It then calls `on_end`, and returns `None`.
fn script_until_end(steps: Vec<Step>, on_end: impl Fn()) -> impl FnMut(&Request) -> Option<Step> {
    let mut steps = steps.into_iter();
    move |request| {
        if request.is_auxiliary() {
            return Some(build_text_response("done"));
        }
        steps.next().or_else(|| {
            on_end();
            None
        })
    }
}

/// Runs a first turn that claims the task. Returns the launcher and the steps of the second turn,
/// which resumes the session with a correction and runs a failing command.
fn run_first_turn(program: Program, sandbox: &Sandbox) -> (AgentLauncher, Vec<Step>) {
    let launcher = AgentLauncher::new(program, sandbox);
    let prompt = format!("Check the expiry. {CONSTRAINT} Deploy with {}", build_token());
    launcher.prompt(&prompt).run([
        launcher.build_shell_call("spine task claim T-01"),
        launcher.build_write_call("coupon.txt", "half done\n"),
    ]);
    let resume_options = match program {
        Program::Codex => "resume --last",
        Program::Gemini => "--resume latest",
        _ => "--continue",
    };
    (
        launcher.prompt(CORRECTION).options(resume_options),
        vec![launcher.build_shell_call("sh check.sh")],
    )
}

/// Codex is the successor where possible, since its sandbox hides other processes and makes the git
/// directory read-only.
fn select_successor(program: Program) -> Program {
    if program == Program::Codex { Program::Claude } else { Program::Codex }
}

fn build_finishing_steps(launcher: &AgentLauncher) -> Vec<Step> {
    let commands =
        ["spine task claim --next", "echo finished > coupon.txt", "spine task done T-01"];
    commands.map(|command| launcher.build_shell_call(command)).into()
}

/// Asserts that `requests` had the conversation without its secrets, and that `successor` finished
/// the task.
fn assert_work_passed(sandbox: &Sandbox, successor: Program, requests: &[Request]) {
    let text: String = requests.iter().map(Request::to_text).collect();
    let results = requests.last().unwrap().get_tool_results();
    for expected in [CONSTRAINT, CORRECTION, FAILURE] {
        assert!(text.contains(expected), "{expected}: {results:#?}");
    }
    let task = sandbox.run_spine(["task", "list", "--json"]).parse_json()["tasks"][0].take();
    assert!(
        task["status"] == "done" && task["by"].as_str().unwrap().starts_with(successor.id()),
        "{task}\n{results:#?}"
    );
    let origin = sandbox.with_directory(sandbox.base.join("origin.git"));
    let read_remote = || origin.run_git(["cat-file", "--batch-all-objects", "--batch"]);
    assert!(!read_remote().contains(CORRECTION));
    sandbox.run_spine(["handoff", "--with-conversation"]).assert_success();
    let objects = read_remote();
    assert!(objects.contains(CORRECTION));
    assert!(
        [&build_token(), PASSWORD]
            .iter()
            .all(|secret| !text.contains(secret) && !objects.contains(secret))
    );
}

fn pick_up_and_finish(sandbox: &Sandbox, successor: Program, expected_notice: &str) {
    let launcher = AgentLauncher::new(successor, sandbox);
    let steps = [vec![launcher.build_shell_call("spine pickup")], build_finishing_steps(&launcher)];
    let transcript = launcher.run(steps.concat());
    let first_request = transcript.requests.iter().find(|request| !request.is_auxiliary());
    assert!(first_request.unwrap().to_text().contains(expected_notice), "{transcript}");
    assert_work_passed(sandbox, successor, &transcript.requests);
}

fn another_tool_finishes_after_limit(program: Program) {
    let sandbox = create_project(&[program, select_successor(program)]);
    let (launcher, steps) = run_first_turn(program, &sandbox);
    let transcript = launcher
        .run_with_model(&MockModel::serve_until_limit(script_until_end(steps, || {})).unwrap());
    assert_ne!(transcript.code, Some(0), "{transcript}");
    let has_limit_event = matches!(program, Program::Claude | Program::Opencode1 | Program::Grok);
    let notice = if has_limit_event { "reached its usage limit" } else { "ended in mid-turn" };
    pick_up_and_finish(&sandbox, select_successor(program), notice);
}
test_each_program!(another_tool_finishes_after_limit: Claude, Codex, Opencode1, Gemini, Grok);

fn another_tool_finishes_after_kill(program: Program) {
    let sandbox = create_project(&[program, select_successor(program)]);
    let (launcher, steps) = run_first_turn(program, &sandbox);
    let is_script_finished = Arc::new(AtomicBool::new(false));
    let finish_script = {
        let is_script_finished = is_script_finished.clone();
        move || is_script_finished.store(true, Ordering::Relaxed)
    };
    let model = MockModel::serve(script_until_end(steps, finish_script)).unwrap();
    // `run_until` sends `SIGKILL` to the program and its descendants.
    let should_kill = || is_script_finished.load(Ordering::Relaxed);
    let output = process::run_until(
        &mut launcher.build_command(&model),
        b"",
        Duration::from_secs(300),
        should_kill,
    )
    .unwrap();
    assert!(output.status.is_none() && should_kill(), "{}", output.combined_output());
    pick_up_and_finish(&sandbox, select_successor(program), "died in mid-turn");
}
test_each_program!(another_tool_finishes_after_kill: Claude, Codex, Opencode1, Gemini);

/// `program` is the first tool of `spine continue`, and reaches its limit too.
fn continue_moves_on_at_limit(program: Program) {
    let last_program =
        if program == Program::Claude { Program::Opencode1 } else { Program::Claude };
    let first_program = if program == Program::Claude { Program::Codex } else { Program::Claude };
    let sandbox = create_project(&[first_program, program, last_program]);
    let (launcher, steps) = run_first_turn(first_program, &sandbox);
    launcher.run_with_model(&MockModel::serve_until_limit(script_until_end(steps, || {})).unwrap());

    // Claude Code refuses to run without permission prompts as root, outside a sandbox.
    let launcher = AgentLauncher::new(program, &sandbox.with_env("IS_SANDBOX", "1"));
    let steps = vec![launcher.build_shell_call("spine task claim T-01")];
    let limited_model = MockModel::serve_until_limit(script_until_end(steps, || {})).unwrap();
    let connected_sandbox = launcher.connect_to_model(&limited_model);
    connected_sandbox.run_spine(["sync", "--yes"]).assert_success();
    let launcher = AgentLauncher::new(last_program, &connected_sandbox);
    let last_model = MockModel::serve(script_steps(build_finishing_steps(&launcher))).unwrap();
    let tools = format!("{},{}", program.id(), last_program.id());
    let output = launcher
        .connect_to_model(&last_model)
        .run_spine(["continue", "--unattended", "--json", "--tools", &tools])
        .assert_success();
    assert_eq!(output.parse_json()["runs"][0]["outcome"], "rate_limited", "{output}");
    assert!(
        last_model.requests().iter().any(|request| request
            .to_text()
            .contains(&format!("{} reached its usage limit", program.agent_tool().name))),
        "{output}"
    );
    assert_work_passed(&sandbox, last_program, &last_model.requests());
}
test_each_program!(continue_moves_on_at_limit: Claude, Codex, Opencode1, Gemini);
