//! What the journal records.

use super::*;

fn read_journals(project: &Sandbox) -> String {
    run_script(project, &format!("cat {HISTORY_DIRECTORY}/journal/*"))
}

#[test]
fn journal_records_prompts_calls_and_outcomes_without_secrets() {
    let (project, token) = (create_project(), format!("ghp_{}", "a1B2c3".repeat(6)));
    let agent = Agent::new(&project, "a");
    agent.send_prompt(&format!("Use {token}."));
    agent.run_shell("ls").get_stop_reason(&format!("git commit -n -m {token}"));
    let failure = json!({ "tool_name": "Bash", "tool_input": { "command": "ls" }, "hook_event_name": "PostToolUseFailure", "error": format!("bad {token}") });
    agent.send_event("post-tool", failure);
    agent.send_event("turn-end", json!({ "last_assistant_message": format!("Used {token}.") }));
    let parse_event = |line: &str| line.parse::<Value>().unwrap()["event"].to_string() + "\n";
    let events: String =
        read_journals(&project).lines().filter(|line| !line.is_empty()).map(parse_event).collect();
    insta::with_settings!({ filters => [(r"[0-9a-f]{16}", "[ID]")] }, {
        insta::assert_snapshot!(events, @r#"
        {"tool-process":null}
        {"prompt":"Use [redacted]."}
        {"call":{"id":"[ID]","summary":"ls","effect":"read-only"}}
        {"outcome":{"call_id":"[ID]","succeeded":true,"output":""}}
        {"call":{"id":"[ID]","summary":"git commit -n -m [redacted]","effect":"denied"}}
        {"outcome":{"call_id":"[ID]","succeeded":false,"output":"bad [redacted]"}}
        {"turn-end":"Used [redacted]."}
        "#);
    });
    assert_eq!(
        project.path(HISTORY_DIRECTORY).metadata().unwrap().permissions().mode() & 0o777,
        0o700
    );
}

#[test]
fn read_only_call_takes_no_snapshot() {
    let project = create_project();
    Agent::new(&project, "a").run_turn(&["git status && cat src/app.txt | wc -l"]);
    assert_eq!(run_script(&project, &format!("ls {HISTORY_DIRECTORY}")), "journal\n");
}

#[test]
fn journal_size_is_bounded() {
    let project = create_project();
    let agent = Agent::new(&project, "a");
    agent.send_prompt(&"word ".repeat(100_000));
    assert!(read_journals(&project).len() < 70_000);
    for _ in 0..3 {
        run_script(&project, &format!("truncate --size 8M {HISTORY_DIRECTORY}/journal/*.jsonl"));
        agent.send_prompt("a");
        agent.send_prompt("b");
    }
    assert!(read_journals(&project).len() < 9 << 20);
}

#[test]
fn rescue_setting_disables_history() {
    let project = Sandbox::with_config("[guard]\nrescue = false\n[work]\nenabled = false");
    Agent::new(&project, "a").run_turn(&["touch a"]);
    assert!(!project.exists(HISTORY_DIRECTORY));
}
