//! Garbage collection: keeps the history within its size and age limits.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use spine_history::retention::{self, EvictionCandidate, round_to_blocks};
use spine_history::{ObjectId, Record};
use spine_system::files;

use super::checkout::{CHECKOUT_DIRECTORY, Checkout};
use super::journal::JOURNAL_DIRECTORY;
use super::store::{MAX_STORE_BYTES, OBJECT_DIRECTORY};
use super::{History, MAX_SAVED_BYTES, RETENTION_PERIOD, Recorder};

/// The size to which a collection shrinks the store.
const TARGET_STORE_BYTES: u64 = MAX_STORE_BYTES / 2;
/// The total size of the journals that a collection retains.
const MAX_JOURNAL_TOTAL_BYTES: u64 = 128 << 20;
const COLLECTION_INTERVAL: Duration = Duration::from_hours(24);
/// The shortest interval between collections, for a store that current files keep full.
const MIN_COLLECTION_INTERVAL: Duration = Duration::from_secs(10);
/// The modification time of this file is the time of the last collection.
const MARKER_FILE: &str = "collected";

impl History {
    /// Collects garbage if that has not been done for a day.
    pub(crate) fn collect_garbage_if_due(&self) -> Result<()> {
        let marker_path = self.directory.join(MARKER_FILE);
        if self.directory.join(JOURNAL_DIRECTORY).exists()
            && get_age(&marker_path) > COLLECTION_INTERVAL
        {
            self.lock()?.collect_garbage()?;
        }
        Ok(())
    }

    /// Lists the files in the subdirectory `name`.
    fn list_candidates(&self, name: &str) -> Result<Vec<EvictionCandidate<PathBuf>>> {
        let create_candidate = |path: PathBuf| {
            let size = path.metadata().ok()?.len();
            Some(EvictionCandidate { age: get_age(&path), size, object: path })
        };
        Ok(self.list_directory(name)?.into_iter().filter_map(create_candidate).collect())
    }
}

impl Recorder<'_> {
    /// Collects garbage if the store has no room for a full scan and a full set of named paths.
    pub(super) fn collect_garbage_if_full(&self) -> Result<()> {
        let is_full =
            self.store.used_bytes.load(Ordering::Relaxed) + 2 * MAX_SAVED_BYTES > MAX_STORE_BYTES;
        if is_full && get_age(&self.history.directory.join(MARKER_FILE)) > MIN_COLLECTION_INTERVAL {
            self.collect_garbage()?;
        }
        Ok(())
    }

    fn collect_garbage(&self) -> Result<()> {
        let history = self.history;
        evict(history.list_candidates(JOURNAL_DIRECTORY)?, MAX_JOURNAL_TOTAL_BYTES)?;
        evict(history.list_candidates(CHECKOUT_DIRECTORY)?, u64::MAX)?;
        let (live_ids, use_times) = (self.list_live_ids()?, list_use_times(history)?);
        let (mut candidates, mut live_bytes) = (Vec::new(), 0);
        for mut candidate in history.list_candidates(OBJECT_DIRECTORY)? {
            let id =
                candidate.object.file_name().and_then(|name| ObjectId::from_hex(name.to_str()?));
            match id {
                Some(id) if live_ids.contains(&id) => live_bytes += round_to_blocks(candidate.size),
                _ => {
                    let use_age = id
                        .and_then(|id| use_times.get(&id))
                        .map(|time| Timestamp::now().duration_since(*time).unsigned_abs());
                    // A file without an id is the temporary file of a killed process.
                    candidate.age = id.map_or(2 * RETENTION_PERIOD, |_| {
                        use_age.map_or(candidate.age, |age| age.min(candidate.age))
                    });
                    candidates.push(candidate);
                }
            }
        }
        let retained_bytes = evict(candidates, TARGET_STORE_BYTES.saturating_sub(live_bytes))?;
        self.store.used_bytes.store(live_bytes + retained_bytes, Ordering::Relaxed);
        files::replace_file(&history.directory.join(MARKER_FILE), b"", false)
    }

    /// Lists the objects that are the current content of a file. A scan would not copy them again.
    fn list_live_ids(&self) -> Result<HashSet<ObjectId>> {
        let mut live_ids: HashSet<_> =
            self.list_named_files(|_| true).values().map(|version| version.id).collect();
        for path in self.history.list_directory(CHECKOUT_DIRECTORY)? {
            match Checkout::read(&path).filter(|checkout| {
                checkout.tree.path.exists() || get_age(&path) < COLLECTION_INTERVAL
            }) {
                Some(checkout) => {
                    checkout.visit_stored_files(|_, version| _ = live_ids.insert(version.id));
                    live_ids.extend(checkout.iter_staged_versions().map(|version| version.id));
                }
                None => fs_err::remove_file(path)?,
            }
        }
        Ok(live_ids)
    }
}

/// Returns the time of the latest change that involves each object.
fn list_use_times(history: &History) -> Result<HashMap<ObjectId, Timestamp>> {
    let mut use_times = HashMap::new();
    for session in history.read_sessions()? {
        for record @ Record { time, .. } in &session.records {
            let changes =
                record.as_change_set().into_iter().flat_map(|change_set| &change_set.changes);
            for version in changes.flat_map(|change| change.iter_versions()) {
                let use_time = use_times.entry(version.id).or_insert(Timestamp::MIN);
                *use_time = (*time).max(*use_time);
            }
        }
    }
    Ok(use_times)
}

/// Deletes the `candidates` that are expired or exceed `max_total_bytes`. Returns the size of the rest.
fn evict(candidates: Vec<EvictionCandidate<PathBuf>>, max_total_bytes: u64) -> Result<u64> {
    let mut retained_bytes: u64 =
        candidates.iter().map(|candidate| round_to_blocks(candidate.size)).sum();
    for candidate in retention::select_evictions(candidates, RETENTION_PERIOD, max_total_bytes) {
        files::ignore_not_found(fs_err::remove_file(candidate.object))?;
        retained_bytes -= round_to_blocks(candidate.size);
    }
    Ok(retained_bytes)
}

/// Returns the time since `path` was modified, or the maximum if it is missing.
fn get_age(path: &Path) -> Duration {
    path.metadata()
        .and_then(|metadata| metadata.modified())
        .map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
}
