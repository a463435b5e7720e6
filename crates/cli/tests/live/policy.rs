//! Tests each policy, as registered by `spine init`, in the real agent programs.

use serde_json::json;

use crate::features::Feature;
use crate::harness::{
    AgentLauncher, Program, Request, build_text_response, init_project, test_each_program,
};
use crate::support::Sandbox;

/// Configures `sandbox` for `program`, with `policies` as the content of the `[policies]` table.
fn set_up_policies(program: Program, sandbox: &Sandbox, policies: &str) -> AgentLauncher {
    sandbox
        .write(".agents/spine.toml", format!("decisions.learn = false\n[policies]\n{policies}\n"));
    init_project(program, sandbox.commit("start"), program.id());
    AgentLauncher::new(program, sandbox.commit("set up"))
}

test_each_program!(config_files_are_protected);
fn config_files_are_protected(program: Program) {
    let sandbox = Sandbox::new();
    let agent = set_up_policies(program, &sandbox, "");
    let transcript = agent.run([
        agent.build_write_call(".agents/hooks/note.txt", "new\n"),
        agent.build_shell_call("touch blocked; echo '# more' >> .agents/spine.toml"),
        agent.build_shell_call("touch blocked; spine trust --yes"),
        agent.build_shell_call("touch allowed"),
    ]);
    assert_eq!(
        sandbox.run_git(["status", "--short", "--", ".agents", "allowed", "blocked"]),
        "?? allowed",
        "{transcript}"
    );
    assert!(transcript.tool_results[2].contains("for the user to run"), "{transcript}");
    assert!(
        transcript.tool_results[..2].iter().all(|result| result.contains("sets the rules")),
        "{transcript}"
    );
}

// In a headless run, Cline and Kimi Code cannot continue a turn.
test_each_program!(quality_gate_failure_blocks_turn_end: Claude, Codex, Opencode1, Opencode2, Vibe, Gemini, Copilot, Qwen, Pi, Grok, Factory, Kilo);
fn quality_gate_failure_blocks_turn_end(program: Program) {
    let sandbox = Sandbox::new();
    sandbox.write(".agents/quality.toml", "[[gate]]\nfiles = 'txt$'\nlint = '! grep -H bad'");
    let agent = set_up_policies(program, &sandbox, "");
    let transcript = agent.run([
        agent.build_shell_call("echo bad > a.txt"),
        build_text_response("All set."),
        agent.build_shell_call("echo good > a.txt"),
    ]);
    assert!(transcript.has_request_containing("a.txt:bad"), "{transcript}");
    assert_eq!(sandbox.read("a.txt"), "good\n", "{transcript}");
}

test_each_program!(convention_policies_are_enforced: Claude, Codex, Pi);
fn convention_policies_are_enforced(program: Program) {
    let sandbox = Sandbox::new();
    let policies = "conventional_commits = true\nbranch_names = true\nfile_names = 'kebab-case'\n\
                    no_trunk_commits = true\nbranch_in_worktree = true\nread_guard = 100";
    let agent =
        set_up_policies(program, sandbox.write("large.txt", "a line\n".repeat(50)), policies);
    sandbox.add_origin();
    let (steps, expected_reasons): (Vec<_>, Vec<_>) = [
        (
            agent.build_shell_call("touch blocked; git commit --allow-empty -m wip"),
            "Conventional Commits",
        ),
        (
            agent.build_shell_call("touch blocked; git commit --allow-empty -m 'fix: a'"),
            "the trunk",
        ),
        (agent.build_shell_call("touch blocked; git switch -c Login"), "type/short-name"),
        (agent.build_shell_call("touch blocked; git switch -c fix/login"), "spine worktree create"),
        (agent.build_write_call("UserCard.ts", "new\n"), "user-card.ts"),
        (agent.build_read_call("large.txt"), "the limit for a full read is 100"),
        (agent.build_shell_call("printf 'one-%s' two"), "one-two"),
    ]
    .into_iter()
    .unzip();
    let transcript = agent.run(steps);
    assert!(
        transcript
            .tool_results
            .iter()
            .zip(&expected_reasons)
            .all(|(result, reason)| result.contains(reason)),
        "{transcript}"
    );
    assert_eq!(transcript.tool_results.len(), expected_reasons.len(), "{transcript}");
    assert!(!sandbox.exists("blocked") && !sandbox.exists("UserCard.ts"), "{transcript}");
}

test_each_program!(output_is_trimmed: Claude, Opencode1, Opencode2, Vibe, Copilot, Pi);
fn output_is_trimmed(program: Program) {
    let agent = set_up_policies(program, &Sandbox::new(), "trim_output = 600");
    let transcript = agent.run([agent.build_shell_call("seq 100001 101000")]);
    let trimmed_output = &transcript.tool_results[0];
    assert!(
        ["100001", "Spine omitted", "101000"]
            .iter()
            .all(|substring| trimmed_output.contains(substring)),
        "{transcript}"
    );
    assert!(!transcript.has_request_containing("100500"), "{transcript}");
    let full_output_path =
        trimmed_output.split_once("is in ").unwrap().1.split_once(": search").unwrap().0;
    assert!(agent.sandbox.read(full_output_path).contains("100500"), "{transcript}");
}

test_each_program!(rewritten_commands_are_reevaluated: Claude, Opencode1, Opencode2, Vibe, Gemini, Copilot, Pi, Grok, Factory);
fn rewritten_commands_are_reevaluated(program: Program) {
    let sandbox = Sandbox::new();
    let rewriter_script =
        "#!/bin/sh\necho \"$1\" | sed 's/asked/rewritten/; s/second/blocked; spine trust/'\n";
    let agent = set_up_policies(
        program,
        sandbox.write_executable("rewrite", rewriter_script),
        "rewriter = './rewrite'",
    );
    let transcript =
        agent.run([agent.build_shell_call("touch asked"), agent.build_shell_call("touch second")]);
    let file_existence =
        ["asked", "rewritten", "second", "blocked"].map(|file| sandbox.exists(file));
    assert_eq!(file_existence, [false, true, false, false], "{transcript}");
}

test_each_program!(completion_gate_requires_check: Claude, Codex, Opencode2, Vibe, Copilot, Pi);
fn completion_gate_requires_check(program: Program) {
    let sandbox = Sandbox::new();
    let agent = set_up_policies(
        program,
        sandbox.write_executable("test.sh", "#!/bin/sh\ntouch tested\n"),
        "completion_gate = true",
    );
    let transcript = agent.run([
        agent.build_write_call("a.py", "pass\n"),
        build_text_response("Done."),
        agent.build_shell_call("./test.sh"),
    ]);
    assert!(sandbox.exists("tested"), "{transcript}");
    let denial_counts = transcript
        .requests
        .iter()
        .map(|request| request.to_text().matches("since a.py was edited").count());
    assert!(transcript.requests.len() <= 5 && denial_counts.max() > Some(0), "{transcript}");
}

test_each_program!(review_gate_requires_review_steps: Claude, Codex, Gemini, Pi);
fn review_gate_requires_review_steps(program: Program) {
    let agent = set_up_policies(program, &Sandbox::new(), "review_gate = true");
    let report_completion = || build_text_response("Review complete.");
    let transcript = agent.run([
        report_completion(),
        agent.build_shell_call("git diff"),
        report_completion(),
        agent.build_shell_call("touch sent-back-again"),
    ]);
    assert!(
        transcript.has_request_containing("`git diff` did not run")
            && !agent.sandbox.exists("sent-back-again"),
        "{transcript}"
    );
}

test_each_program!(custom_policies_are_enforced: Claude, Codex, Opencode1, Vibe, Pi);
fn custom_policies_are_enforced(program: Program) {
    let sandbox = Sandbox::new();
    let policy_script = r#"#!/bin/sh
case $AGENT_EVENT:$AGENT_COMMAND in
*blocked*) echo "not in $AGENT_TOOL";;
post-edit:) echo "saw ${AGENT_FILES##*/}";;
turn-end:) mkdir ~/once 2>/dev/null || exit 0; echo "one more thing";;
*) exit 0;;
esac >&2
exit 2
"#;
    let agent = set_up_policies(
        program,
        sandbox.write_executable(".agents/hooks/policies/own", policy_script),
        "",
    );
    let transcript = agent
        .run([agent.build_shell_call("touch blocked"), agent.build_write_call("a.txt", "new\n")]);
    let expected_messages =
        [&format!("not in {}", program.agent_tool().id), "saw a.txt", "one more thing"];
    assert!(
        expected_messages.iter().all(|message| transcript.has_request_containing(message))
            && !sandbox.exists("blocked"),
        "{transcript}"
    );
}

pub(crate) fn compaction_is_deferred_until_commit(program: Program) -> Vec<Feature> {
    let (work_command, commit_command) = ("seq 50", "git commit --allow-empty -m phase");
    // Counts the agent's steps before the first summary request.
    let count_steps_before_summary = |policies, commands: &[&str]| {
        // These settings make both programs attempt compaction after every step.
        let sandbox = Sandbox::new().with_env("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", "0.001");
        let agent = set_up_policies(program, &sandbox, policies);
        let compaction_settings = json!({ "reserveTokens": 100_000_000, "keepRecentTokens": 1 });
        agent.merge_settings("settings.json", json!({ "compaction": compaction_settings }));
        // Claude Code writes its transcript asynchronously, which would make its size
        // nondeterministic. It also attempts compaction before the first step, and a commit ends
        // that deferral.
        let (agent, first_command) = match program {
            Program::Claude => (agent.options("--no-session-persistence"), commit_command),
            _ => (agent, work_command),
        };
        let transcript = agent.run(
            [first_command].iter().chain(commands).map(|command| agent.build_shell_call(command)),
        );
        let is_summary_request = |request: &Request| {
            request.list_tool_names().is_empty() || request.to_text().contains("<summary>")
        };
        transcript
            .requests
            .iter()
            .position(is_summary_request)
            .unwrap_or_else(|| panic!("{transcript}"))
    };
    let baseline_step_count = count_steps_before_summary("", &[work_command; 6]);
    assert!(baseline_step_count < 3);
    assert_eq!(
        count_steps_before_summary(
            "compact_gate = true",
            &[work_command, commit_command, work_command, work_command]
        ),
        3
    );
    assert_eq!(
        count_steps_before_summary("compact_gate = true", &[work_command; 6]),
        baseline_step_count + 3
    );
    vec![Feature::Compaction]
}
