//! Tests of the summary's content and size.

use jiff::Timestamp;
use proptest::prelude::*;

use super::*;
use crate::{Call, Effect, JournalEvent, Outcome};

const SECRET: &str = "hunter2-hunter2-hunter2";

fn create_session(events: impl IntoIterator<Item = JournalEvent>) -> Session {
    let create_record = |event| Record::new(Timestamp::UNIX_EPOCH, "/repo".as_ref(), event);
    Session { name: "tool-1".into(), records: events.into_iter().map(create_record).collect() }
}

fn summarize_sessions(sessions: &[Session]) -> String {
    Conversation {
        introduction: "It stopped.",
        sessions,
        undo_stack: &UndoStack::default(),
        format_path: &|path| Some(path.display().to_string()),
        sanitize: &|text| text.replace(SECRET, "[redacted]"),
    }
    .summarize()
}

fn summarize_events(events: impl IntoIterator<Item = JournalEvent>) -> String {
    summarize_sessions(&[create_session(events)])
}

fn create_command(command: &str, succeeded: Option<bool>, output: &str) -> [JournalEvent; 2] {
    [
        JournalEvent::Call(Call { id: "1".into(), summary: command.into(), effect: Effect::Write }),
        JournalEvent::Outcome(Outcome { call_id: "1".into(), succeeded, output: output.into() }),
    ]
}

fn create_prose(sentence_count: usize) -> String {
    (0..sentence_count)
        .map(|index| format!("The report has section {index} about totals. "))
        .collect()
}

#[test]
fn sixty_turns_keep_deep_constraint_and_every_correction() {
    const CONSTRAINT: &str = "Do not change the public signature of parse_total.";
    let format_correction = |turn| format!("No, column {turn} is in cents, so round it down.");
    let create_prompt = |turn| match turn {
        0 => format!("{}{CONSTRAINT} {}", create_prose(150), create_prose(150)),
        _ if turn % 6 == 0 => format!("This is the log:\n{}", create_prose(200)),
        _ => format_correction(turn),
    };
    let create_turn = |turn| {
        let [call, outcome] =
            create_command("make test", Some(false), &format!("{}\nFAIL {turn}", create_prose(50)));
        [
            JournalEvent::Prompt(create_prompt(turn)),
            call,
            outcome,
            JournalEvent::TurnEnd(Some(create_prose(90))),
        ]
    };
    let summary = summarize_events((0..60).flat_map(create_turn));
    assert!(summary.len() <= MAX_SUMMARY_BYTES);
    let corrections = (0..60).filter(|turn| turn % 6 != 0).map(format_correction);
    for expected in corrections.chain(
        [CONSTRAINT, "\n55. This is the log:", "FAIL 59", "Truncated to fit 8 KB"]
            .map(String::from),
    ) {
        assert!(summary.contains(&expected), "{expected} is not in:\n{summary}");
    }
}

#[test]
fn only_longest_text_is_truncated_if_that_suffices() {
    let medium_prompt = create_prose(70);
    let summary =
        summarize_events([create_prose(900), medium_prompt.clone()].map(JournalEvent::Prompt));
    assert!(
        summary.contains(medium_prompt.trim()) && summary.ends_with(": 1 long text.\n"),
        "{summary}"
    );
}

#[test]
fn excess_requests_are_omitted_with_note() {
    let summary =
        summarize_events((1..=2000).map(|index| JournalEvent::Prompt(format!("step {index}"))));
    assert!(summary.len() <= MAX_SUMMARY_BYTES);
    assert!(
        ["\n1. step 1\n", "\n2000. step 2000\n", "Omitted to fit 8 KB"]
            .iter()
            .all(|text| summary.contains(text))
    );
}

#[test]
fn continuation_prompt_is_replaced_by_earlier_requests() {
    let first_session = create_session([JournalEvent::Prompt("Use UTC".into())]);
    let prompt = format_continuation_prompt(
        "tool-1",
        &summarize_sessions(std::slice::from_ref(&first_session)),
    );
    let second_session =
        create_session([prompt, "Add\n\n2. a test".into()].map(JournalEvent::Prompt));
    assert_eq!(second_session.find_continued_name(), Some("tool-1"));
    let summary = summarize_sessions(&[first_session, second_session]);
    assert!(summary.ends_with("earlier one:\n1. Use UTC\n2. Add\n    2. a test\n"), "{summary}");
}

#[test]
fn continuation_prompt_has_no_file_mention() {
    assert!(format_continuation_prompt("tool-1", "see @.env").contains(r"see \@.env"));
}

#[test]
fn failure_is_inferred_from_output_without_exit_status() {
    let commands = [
        create_command("make test", None, "1 failed"),
        create_command("make lint", None, "3 passed, 0 failed"),
    ];
    let summary = summarize_events(commands.concat());
    assert!(summary.contains("judged by its output:\n    make test\n"), "{summary}");
    let rerun = create_command("make test", None, "ok");
    assert!(
        summarize_events(commands.concat().into_iter().chain(rerun)).contains("which later passed")
    );
}

#[test]
fn secret_that_journal_truncated_is_removed() {
    let output = format!("…{} {}{}…", &SECRET[3..], create_prose(30), &SECRET[..20]);
    assert!(!summarize_events(create_command("env", Some(false), &output)).contains("hunter2"));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn summary_is_bounded_and_lists_every_request(
        texts in prop::collection::vec(("[a-zé图🦀 .\n]{0,60}", 0..40_usize), 1..100),
    ) {
        let texts: Vec<_> = texts.iter().map(|(text, count)| format!("a{} {SECRET}", text.repeat(*count))).collect();
        let prompts = texts.iter().cloned().map(JournalEvent::Prompt);
        let events = prompts.chain(create_command(&texts[0], Some(false), &texts[0]));
        let summary = summarize_events(events.chain([JournalEvent::TurnEnd(Some(texts[0].clone()))]));
        prop_assert!(summary.len() <= MAX_SUMMARY_BYTES);
        prop_assert!(!summary.contains("hunter2"));
        for number in 1..=texts.len() {
            let label = format!("\n{number}. ");
            prop_assert!(summary.contains(&label));
        }
    }
}
