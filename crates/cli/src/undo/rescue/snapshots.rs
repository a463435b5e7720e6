//! Presents the journals as snapshots. A snapshot is the state before one call, and its changes are
//! those from that call to the end of its turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use spine_history::revert::{group_changes, list_net_changes};
use spine_history::{
    CallHistory, Change, Effect, FileKind, Record, Session, Source, Subject, Turn, Version,
};
use spine_system::error::CommandError;
use spine_system::{Repo, ui};

use super::{format_path, version_1};
use crate::history::{History, Store};
use crate::undo::selection::is_in_checkout;

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct SnapshotSummary {
    #[serde(default = "spine_core::format::default_version")]
    version: u32,
    pub(super) id: String,
    pub(super) at: Timestamp,
    /// The call before which the snapshot was taken.
    pub(super) command: String,
    /// The commit that was checked out.
    pub(super) head: Option<String>,
    /// The earlier versions of the files that changed.
    pub(super) files: Vec<SavedFile>,
    pub(super) tool: Option<String>,
    pub(super) prompt: Option<String>,
    /// Every file that changed, including the new ones.
    #[serde(default)]
    pub(super) changed_paths: Vec<String>,
}

#[derive(Clone, Deserialize, Serialize)]
pub(super) struct SavedFile {
    pub(super) path: String,
    pub(super) size: u64,
    /// Unix permission bits.
    pub(super) mode: u32,
    pub(super) is_link: bool,
}

pub(super) struct Snapshot {
    pub(super) summary: SnapshotSummary,
    /// One change per path.
    pub(super) changes: Vec<Change>,
    /// The earliest version of each file that was replaced or deleted.
    pub(super) replaced_files: BTreeMap<PathBuf, Version>,
    /// The session and the id of the call. `None` for a file of format version 1.
    pub(super) call: Option<(String, String)>,
    version_1_file: Option<(PathBuf, PathBuf)>,
}

pub(super) struct SnapshotIndex {
    root: PathBuf,
    sessions: Vec<Session>,
    version_1_paths: Vec<PathBuf>,
    pub(super) current_head: Option<String>,
}

impl SnapshotIndex {
    pub(super) fn read(history: &History) -> Result<Self> {
        let repo = Repo::discover(&history.root)?;
        Ok(Self {
            root: history.root.clone(),
            sessions: history.read_sessions()?,
            version_1_paths: repo
                .as_ref()
                .map(version_1::list_paths)
                .transpose()?
                .unwrap_or_default(),
            current_head: repo.as_ref().map(Repo::resolve_head).transpose()?.flatten(),
        })
    }

    /// Lists the snapshot at the start of each turn that changed files or was about to, newest first.
    pub(super) fn list_turn_snapshots(&self) -> Vec<Snapshot> {
        let head_moves = self.list_head_moves();
        let is_listed = |turn: &Turn| {
            turn.calls.iter().any(|call| call.call.effect == Effect::Destructive)
                || turn.iter_changes().any(Change::is_file_change)
        };
        let turn_snapshots = self
            .iter_turns()
            .filter(is_listed)
            .map(|turn| self.create_snapshot(&turn, 0, &head_moves));
        let read_file = |path: &PathBuf| {
            self.read_version_1(path)
                .map_err(|error| ui::print_warning(format_args!("{error:#}")))
                .ok()
        };
        let mut snapshots: Vec<_> =
            turn_snapshots.chain(self.version_1_paths.iter().filter_map(read_file)).collect();
        snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.summary.at));
        snapshots
    }

    pub(super) fn find(&self, id: &str) -> Result<Snapshot> {
        if let Some(path) =
            self.version_1_paths.iter().find(|path| path.file_stem().is_some_and(|stem| stem == id))
        {
            return self.read_version_1(path);
        }
        let error = CommandError::new(format!("there is no snapshot `{id}`"))
            .hint("`spine rescue list` lists the snapshots");
        Ok(self.find_latest(|_, call| format_id(call.record.time) == id).ok_or(error)?)
    }

    /// Returns the newest snapshot before a call that destroyed something, or that `is_running`.
    pub(super) fn find_default(&self, is_running: impl Fn(&str, &str) -> bool) -> Result<Snapshot> {
        let has_loss = |call: &CallHistory| {
            call.change_records
                .iter()
                .filter_map(|record| record.as_change_set())
                .any(|set| set.changes.iter().any(Change::is_loss))
        };
        let snapshot = self.find_latest(|turn, call| {
            call.call.effect == Effect::Destructive
                || has_loss(call)
                || is_running(&turn.session.name, &call.call.id)
        });
        let newest_file = || {
            self.version_1_paths
                .iter()
                .max_by_key(|path| path.file_stem())
                .map(|path| self.read_version_1(path))
        };
        let snapshot =
            snapshot.map(Ok).or_else(newest_file).or_else(|| self.find_latest(|_, _| true).map(Ok));
        snapshot.unwrap_or_else(|| {
            Err(CommandError::new("there is no snapshot in this checkout").into())
        })
    }

    /// Takes `files`, the checkout's files that git has no copy of now, back to `time`.
    pub(super) fn rewind_files(
        &self,
        mut files: BTreeMap<PathBuf, Version>,
        time: Timestamp,
    ) -> BTreeMap<PathBuf, Version> {
        let mut records: Vec<_> = self.iter_records().filter(|record| record.time > time).collect();
        records.sort_by_key(|record| record.time);
        let changes = records
            .iter()
            .rev()
            .filter_map(|record| record.as_change_set())
            .flat_map(|change_set| &change_set.changes);
        for change in changes
            .filter(|change| change.subject == Subject::File && change.path.starts_with(&self.root))
        {
            match change
                .before
                .filter(|version| version.has_content() && version.source == Source::Store)
            {
                Some(version) => files.insert(change.path.0.clone(), version),
                None => files.remove(&*change.path),
            };
        }
        files
    }

    fn iter_turns(&self) -> impl Iterator<Item = Turn<'_>> {
        self.sessions
            .iter()
            .flat_map(Session::list_turns)
            .filter(|turn| is_in_checkout(turn, &self.root))
    }

    fn iter_records(&self) -> impl Iterator<Item = &Record> {
        self.sessions
            .iter()
            .flat_map(|session| &session.records)
            .filter(|record| *record.root == self.root)
    }

    fn find_latest(&self, is_match: impl Fn(&Turn, &CallHistory) -> bool) -> Option<Snapshot> {
        let matches = self.iter_turns().filter_map(|turn| {
            Some((turn.calls.iter().rposition(|call| is_match(&turn, call))?, turn))
        });
        let (call_index, turn) =
            matches.max_by_key(|(call_index, turn)| turn.calls[*call_index].record.time)?;
        Some(self.create_snapshot(&turn, call_index, &self.list_head_moves()))
    }

    /// Returns the commit that `HEAD` left at each time.
    fn list_head_moves(&self) -> BTreeMap<Timestamp, Option<String>> {
        let get_move = |record: &Record| {
            let head_move = record
                .as_change_set()?
                .head_moves
                .iter()
                .find(|head_move| *head_move.repository == self.root)?;
            Some((record.time, head_move.from.commit.map(|commit| commit.to_string())))
        };
        self.iter_records().filter_map(get_move).collect()
    }

    fn create_snapshot(
        &self,
        turn: &Turn,
        call_index: usize,
        head_moves: &BTreeMap<Timestamp, Option<String>>,
    ) -> Snapshot {
        let turn = Turn { calls: turn.calls[call_index..].to_vec(), ..*turn };
        let (first_call, at) = (turn.calls[0].call, turn.start_time());
        let mut changes = list_net_changes(turn.iter_changes());
        changes.retain(Change::is_file_change);
        let mut replaced_files = BTreeMap::new();
        for change in turn.iter_changes().filter(|change| change.subject == Subject::File) {
            if let Some(version) = change.before.filter(Version::has_content) {
                replaced_files.entry(change.path.0.clone()).or_insert(version);
            }
        }
        // A file that the turn created counts only if the turn then deleted it.
        for ((_, path), chain) in
            group_changes(turn.iter_changes().filter(|change| change.subject == Subject::File))
        {
            if matches!(chain[..], [(None, Some(_))]) {
                replaced_files.remove(path);
            }
        }
        let create_file = |(path, version): (&PathBuf, &Version)| SavedFile {
            path: format_path(&self.root, path),
            size: version.size,
            mode: version.mode,
            is_link: version.kind == FileKind::Symlink,
        };
        let summary = SnapshotSummary {
            version: spine_core::format::default_version(),
            id: format_id(at),
            at,
            command: turn
                .calls
                .iter()
                .find(|call| !call.change_records.is_empty())
                .map_or(first_call, |call| call.call)
                .summary
                .clone(),
            head: head_moves
                .range(at..)
                .next()
                .map_or(&self.current_head, |(_, commit)| commit)
                .clone(),
            files: replaced_files.iter().map(create_file).collect(),
            tool: Some(turn.session.tool_id().to_owned()),
            prompt: turn.prompt.map(str::to_owned),
            changed_paths: changes
                .iter()
                .map(|change| format_path(&self.root, &change.path))
                .collect(),
        };
        Snapshot {
            summary,
            changes,
            replaced_files,
            call: Some((turn.session.name.clone(), first_call.id.clone())),
            version_1_file: None,
        }
    }

    fn read_version_1(&self, path: &Path) -> Result<Snapshot> {
        let (summary, version_1_file) =
            (version_1::read_summary(path)?.0, Some((self.root.clone(), path.to_owned())));
        Ok(Snapshot {
            summary,
            changes: Vec::new(),
            replaced_files: BTreeMap::new(),
            call: None,
            version_1_file,
        })
    }
}

impl Snapshot {
    /// Makes the snapshot's content available in `store`.
    pub(super) fn load(mut self, store: &Store) -> Result<Self> {
        if let Some((root, path)) = self.version_1_file.take() {
            self.changes = version_1::import_files(store, &root, &path)?;
            self.replaced_files = self
                .changes
                .iter()
                .filter_map(|change| Some((change.path.0.clone(), change.before?)))
                .collect();
        }
        Ok(self)
    }
}

fn format_id(time: Timestamp) -> String {
    time.strftime("%Y%m%d-%H%M%S-%6f").to_string()
}
