//! Test helpers that build ledgers and boards. Times are minutes after an arbitrary epoch.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::spec::Spec;
use crate::{BoardEntry, Event, EventKind, Holder, Increment, IncrementMetadata, Ledger};

pub(crate) const LEASE_DURATION: SignedDuration = SignedDuration::from_hours(2);
const INCREMENT_NAME: &str = "0001-a";

pub(crate) fn at_minute(minute: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + minute * 60).unwrap()
}

/// Returns a ledger line without Spine's metadata, as an agent would append it manually.
pub(crate) fn format_line(task: &str, kind: &str, author: &str, minute_offset: i64) -> String {
    json!({ "t": task, "e": kind, "by": author, "at": at_minute(minute_offset), "note": "why", "evidence": "abc123" })
        .to_string()
}

pub(crate) fn create_holder(author: &str) -> Holder<'_> {
    Holder { author, checkout: Some("checkout"), session: Some("session") }
}

pub(crate) fn create_entry(
    task: &str,
    kind: EventKind,
    author: &str,
    minute_offset: i64,
) -> BoardEntry {
    let event = Event::new(
        kind,
        create_holder(author),
        at_minute(minute_offset),
        format!("{task}{kind:?}{author}{minute_offset}"),
    );
    BoardEntry {
        increment: INCREMENT_NAME.to_owned(),
        event: Event { task: task.to_owned(), ..event },
        files: Vec::new(),
        branch: None,
        is_forced: false,
        is_local: false,
    }
}

pub(crate) fn create_increment(spec: &str, lines: impl IntoIterator<Item = String>) -> Increment {
    let text = lines.into_iter().collect::<Vec<_>>().join("\n");
    Increment {
        name: INCREMENT_NAME.to_owned(),
        metadata: IncrementMetadata::default(),
        spec: Spec::parse(("spec.md", spec), None),
        ledger: Ledger::read([("ledger.jsonl".to_owned(), text.into())]).unwrap(),
    }
}
