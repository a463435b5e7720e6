//! Determines whether a file's uncommitted content is entirely one session's work.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use spine_history::{ObjectId, Session, Subject, Version};
use spine_system::{Repo, files};

use super::repository::{read_index_versions, to_version_pairs};
use super::{History, Store, create_unsaved_version};

/// A file's versions as `(before, after)`.
type Edit = (Option<Version>, Option<Version>);

/// The versions that a session's calls gave each file.
pub(crate) struct SessionEdits {
    /// Oldest first.
    edits: BTreeMap<PathBuf, Vec<Edit>>,
    /// The content that the session found in a file, or took out of a stash, instead of writing it.
    foreign_ids: HashSet<ObjectId>,
}

/// A session's edits, with the git state of one checkout.
pub(crate) struct OwnWork {
    history: History,
    edits: SessionEdits,
    index_versions: HashMap<PathBuf, Version>,
    /// The version in `HEAD` of each path that differs in the index.
    committed_versions: HashMap<PathBuf, Option<Version>>,
}

impl SessionEdits {
    pub(crate) fn new(session: &Session) -> Self {
        let (mut edits, mut foreign_ids) =
            (BTreeMap::<_, Vec<(_, Option<Version>)>>::new(), HashSet::new());
        let mut own_stashes = HashSet::new();
        let change_sets = session.records.iter().filter_map(|record| record.as_change_set());
        for change_set in change_sets.filter(|change_set| !change_set.is_unconfirmed) {
            let mut pops_foreign_stash = false;
            for change in &change_set.changes {
                match change.subject {
                    Subject::Stash { commit, .. } if change.after.is_some() => {
                        _ = own_stashes.insert(commit)
                    }
                    Subject::Stash { commit, .. } => {
                        pops_foreign_stash |= !own_stashes.contains(&commit)
                    }
                    _ => {}
                }
            }
            for change in change_set.changes.iter().filter(|change| change.is_file_change()) {
                let file_edits = edits.entry(change.path.0.clone()).or_default();
                if file_edits
                    .last()
                    .is_none_or(|(_, previous_after)| *previous_after != change.before)
                {
                    foreign_ids.extend(change.before.map(|version| version.id));
                }
                foreign_ids
                    .extend(change.after.filter(|_| pops_foreign_stash).map(|version| version.id));
                file_edits.push((change.before, change.after));
            }
        }
        Self { edits, foreign_ids }
    }

    /// Returns the ids of the versions through which the session alone took the file at `path` from
    /// `base_id` to `final_version`. Returns `None` if someone else contributed.
    pub(crate) fn trace_own_versions(
        &self,
        path: &Path,
        base_id: Option<ObjectId>,
        final_version: &Version,
    ) -> Option<Vec<ObjectId>> {
        let (mut own_ids, mut expected_id) = (Vec::new(), Some(final_version.id));
        let get_id = |version: &Option<Version>| version.map(|version| version.id);
        let edits = self.edits.get(path)?;
        let last_index = edits.iter().rposition(|(_, after)| get_id(after) == expected_id)?;
        for (before, after) in edits[..=last_index].iter().rev() {
            if get_id(after) != expected_id
                || expected_id.is_some_and(|id| self.foreign_ids.contains(&id))
            {
                return None;
            }
            own_ids.extend(expected_id);
            expected_id = get_id(before);
            if expected_id == base_id {
                return Some(own_ids);
            }
        }
        None
    }
}

impl OwnWork {
    pub(crate) fn load(history: History, session_name: &str, worktree_root: &Path) -> Result<Self> {
        let repo = Repo::discover(worktree_root)?.context("not a git repository")?;
        let edits = SessionEdits::new(&history.read_session(session_name)?);
        let staged_files = to_version_pairs(repo.git().list_staged_changes()?).into_iter();
        let committed_versions = staged_files
            .map(|(path, (version, _))| (worktree_root.join(&*path), version))
            .collect();
        Ok(Self { history, edits, index_versions: read_index_versions(&repo)?, committed_versions })
    }

    /// Returns `true` if the file at `path` is saved, and all of its difference from `HEAD` is the
    /// session's work. With `is_from_index`, only its difference from the index counts.
    pub(crate) fn contains(&self, path: &Path, is_from_index: bool) -> bool {
        let Some((_, Some(last_version))) =
            self.edits.edits.get(path).and_then(|edits| edits.last())
        else {
            return false;
        };
        let index_id = self.index_versions.get(path).map(|version| version.id);
        let (base_id, staged_id) =
            match self.committed_versions.get(path).filter(|_| !is_from_index) {
                Some(committed_version) => (committed_version.map(|version| version.id), index_id),
                None => (index_id, None),
            };
        let store = Store::new(&self.history);
        let is_current = || {
            let version = create_unsaved_version(&files::get_status(path).ok()??);
            let content = (version.size == last_version.size)
                .then(|| files::read_entry_content(path).ok())??;
            Some(
                version.mode == last_version.mode
                    && ObjectId::for_blob(store.algorithm, &content) == last_version.id,
            )
        };
        let own_ids = self.edits.trace_own_versions(path, base_id, last_version);
        own_ids.is_some_and(|own_ids| staged_id.is_none_or(|id| own_ids.contains(&id)))
            && store.contains(last_version)
            && is_current() == Some(true)
    }
}
