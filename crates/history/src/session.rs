//! Groups a session's journal into turns and calls.

use std::collections::HashMap;

use jiff::Timestamp;

use crate::{Call, Change, Effect, JournalEvent, Record};

/// One journal.
#[derive(Clone, Debug)]
pub struct Session {
    /// The tool's id, a dash, and a hash of the tool's session id.
    pub name: String,
    pub records: Vec<Record>,
}

/// The calls from a user's prompt to the model's stop.
#[derive(Clone, Debug)]
pub struct Turn<'a> {
    pub session: &'a Session,
    /// `None` in a tool that has no prompt event.
    pub prompt: Option<&'a str>,
    /// The calls that may write, in order.
    pub calls: Vec<CallHistory<'a>>,
}

#[derive(Clone, Debug)]
pub struct CallHistory<'a> {
    pub record: &'a Record,
    pub call: &'a Call,
    /// The records of the call's changes, in order.
    pub change_records: Vec<&'a Record>,
}

impl Session {
    pub fn tool_id(&self) -> &str {
        self.name.rsplit_once('-').map_or(&self.name, |(tool_id, _)| tool_id)
    }

    /// Lists the turns that have a call that may write, oldest first.
    ///
    /// Without a prompt event, a turn starts at the first call after a stop. With one, calls after a
    /// stop continue the turn, because another hook sent the model back.
    pub fn list_turns(&self) -> Vec<Turn<'_>> {
        let mut turns = vec![Turn { session: self, prompt: None, calls: Vec::new() }];
        let mut call_indices: HashMap<&str, (usize, usize)> = HashMap::new();
        for record in &self.records {
            let turn_index = turns.len() - 1;
            match &record.event {
                JournalEvent::Prompt(text) => {
                    turns.push(Turn { session: self, prompt: Some(text), calls: Vec::new() });
                }
                JournalEvent::TurnEnd(_) if turns[turn_index].prompt.is_some() => {}
                JournalEvent::TurnEnd(_) | JournalEvent::SessionEnd => {
                    turns.push(Turn { session: self, prompt: None, calls: Vec::new() });
                }
                JournalEvent::Call(call)
                    if matches!(call.effect, Effect::Write | Effect::Destructive) =>
                {
                    let calls = &mut turns[turn_index].calls;
                    call_indices.insert(&call.id, (turn_index, calls.len()));
                    calls.push(CallHistory { record, call, change_records: Vec::new() });
                }
                JournalEvent::Changes(change_set) => {
                    if let Some(&(turn_index, call_index)) = call_indices.get(&*change_set.call_id)
                    {
                        turns[turn_index].calls[call_index].change_records.push(record);
                    }
                }
                _ => {}
            }
        }
        turns.retain(|turn| !turn.calls.is_empty());
        turns
    }
}

impl<'a> Turn<'a> {
    /// Returns the time of the first call that may write.
    pub fn start_time(&self) -> Timestamp {
        self.calls.first().map_or(Timestamp::MIN, |call| call.record.time)
    }

    /// Returns the records of the turn's changes, oldest first.
    pub fn list_change_records(&self) -> Vec<&'a Record> {
        let mut records: Vec<_> =
            self.calls.iter().flat_map(|call| call.change_records.clone()).collect();
        records.sort_by_key(|record| record.time);
        records
    }

    /// Returns the turn's changes, oldest first.
    pub fn iter_changes(&self) -> impl Iterator<Item = &'a Change> + use<'a> {
        let change_sets = self.list_change_records().into_iter().filter_map(Record::as_change_set);
        change_sets.flat_map(|change_set| &change_set.changes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ChangeSet;

    /// Builds a session from `script`, and returns each turn's calls with their change counts.
    /// `>` is a prompt, `.` a stop, a lowercase letter a call, and an uppercase letter its changes.
    fn group_turns(script: &str) -> String {
        let create_event = |letter: char| match letter {
            '>' => JournalEvent::Prompt(String::new()),
            '.' => JournalEvent::TurnEnd(None),
            'a'..='z' => JournalEvent::Call(Call {
                id: letter.into(),
                summary: String::new(),
                effect: Effect::Write,
            }),
            _ => JournalEvent::Changes(ChangeSet {
                call_id: letter.to_lowercase().collect(),
                ..ChangeSet::default()
            }),
        };
        let create_record = |event| Record::new(Timestamp::UNIX_EPOCH, "/repo".as_ref(), event);
        let records = script.chars().map(create_event).map(create_record).collect();
        let session = Session { name: "tool-1".into(), records };
        let format_call =
            |call: &CallHistory| format!("{}{}", call.call.id, call.change_records.len());
        let format_turn = |turn: &Turn| turn.calls.iter().map(format_call).collect::<String>();
        session.list_turns().iter().map(format_turn).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn prompt_starts_turn_and_stop_does_not_end_it() {
        assert_eq!(group_turns(">aA.bB.>.>c"), "a1b1 c0");
    }

    #[test]
    fn stop_ends_turn_without_prompt_event() {
        assert_eq!(group_turns("aAb.cC"), "a1b0 c1");
    }

    #[test]
    fn late_changes_belong_to_latest_call_with_their_id() {
        assert_eq!(group_turns(">a>bA>aAA"), "a1 b0 a2");
    }
}
