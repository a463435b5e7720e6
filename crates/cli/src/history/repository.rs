//! The last observed `HEAD`, branches, stashes and staged content of one repository.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use spine_history::revert::Contents;
use spine_history::{
    Change, ChangeSet, FileKind, Head, HeadMove, ObjectId, RawPath, Source, Subject, Version,
};
use spine_system::files::{self, Stamp};
use spine_system::git::{DiffEntry, DiffSide, Symlinks};
use spine_system::{Git, Repo};

use super::save::MAX_SAVED_BYTES;
use super::store::Store;

/// A path's version in two trees, or in a tree and the index.
type VersionPair = (Option<Version>, Option<Version>);

#[derive(Default, Deserialize, Serialize)]
pub(super) struct RepositoryState {
    /// The stamps of git's files. While they are unchanged, git is not started.
    stamps: Option<Vec<Option<Stamp>>>,
    has_baseline: bool,
    head: Head,
    reflog_length: usize,
    branches: BTreeMap<String, ObjectId>,
    stashes: Vec<(ObjectId, String)>,
    /// The versions in `HEAD` and in the index of each path that differs between them.
    staged_files: BTreeMap<RawPath, VersionPair>,
}

impl RepositoryState {
    /// Updates the state from `repo`, and adds the differences to `change_set`. Removes the file
    /// changes that a pull, merge or switch brought. Adds the blobs that left `HEAD` to
    /// `replaced_blobs`. Returns `false` if nothing was updated.
    pub(super) fn refresh(
        &mut self,
        repo: &Repo,
        store: &Store,
        start_time: i64,
        change_set: &mut ChangeSet,
        replaced_blobs: &mut HashSet<ObjectId>,
    ) -> Result<bool> {
        let stamps = read_stamps(repo)?;
        if self.stamps.as_ref() == Some(&stamps) {
            return Ok(false);
        }
        let (git, root) = (repo.git(), &repo.worktree_root);
        let (refs, staged_changes) =
            rayon::join(|| git.list_branches_and_stash(), || git.list_staged_changes());
        let (refs, branch) = (refs?, repo.read_current_branch());
        let branches: BTreeMap<_, _> = refs
            .branches
            .iter()
            .filter_map(|branch| Some((branch.name.clone(), ObjectId::from_hex(&branch.id)?)))
            .collect();
        let commit = match &branch {
            Some(branch) => branches.get(branch).copied(),
            None => repo.resolve_head()?.as_deref().and_then(ObjectId::from_hex),
        };
        let stashes = if refs.has_stash { git.list_stashes()? } else { Vec::new() };
        let mut current = Self {
            stamps: stamps
                .iter()
                .flatten()
                .all(|stamp| stamp.is_settled(start_time))
                .then_some(stamps),
            has_baseline: true,
            head: Head { commit, branch },
            reflog_length: self.reflog_length,
            branches,
            stashes: stashes
                .into_iter()
                .filter_map(|stash| Some((ObjectId::from_hex(&stash.id)?, stash.message)))
                .collect(),
            staged_files: to_version_pairs(staged_changes?),
        };
        current.save_staged_files(self, &git, store)?;

        let mut head_differences = BTreeMap::new();
        if current.head != self.head {
            let reflog = git.read_reflog()?;
            current.reflog_length = reflog.lines().count();
            if self.has_baseline {
                let new_entries =
                    reflog.lines().take(current.reflog_length.saturating_sub(self.reflog_length));
                let mut own_commits: Vec<_> = new_entries
                    .filter_map(spine_policy::git::parse_created_commit)
                    .map(str::to_owned)
                    .collect();
                let [from, to] = [&self.head, &current.head]
                    .map(|head| head.commit.map(|commit| commit.to_string()));
                // Without a reflog, a new commit counts as made here unless another ref has it.
                if reflog.is_empty() && current.head.branch == self.head.branch {
                    let branch = current.head.branch.as_deref().unwrap_or("HEAD");
                    let exclusion = format!("--exclude={branch}");
                    let known_revisions =
                        from.as_deref().into_iter().chain([&exclusion, "--branches"]);
                    own_commits = git.list_unpushed_commits(&Vec::from_iter(known_revisions))?;
                }
                head_differences =
                    to_version_pairs(git.list_tree_changes(from.as_deref(), to.as_deref())?);
                let authored_paths = if own_commits.is_empty() {
                    Vec::new()
                } else {
                    git.list_committed_paths(&own_commits)?
                };
                let authored_paths: BTreeSet<_> = authored_paths.iter().map(Path::new).collect();
                // A reset to an ancestor brings nothing in: what it drops is the call's own change.
                let is_rewind = match (&from, &to) {
                    (Some(from), Some(to)) if current.head.branch == self.head.branch => {
                        repo.has_ancestor(from, to)?
                    }
                    _ => false,
                };
                let incoming_files = head_differences
                    .iter()
                    .filter(|(path, _)| !is_rewind && !authored_paths.contains(&***path));
                let incoming_files: HashMap<_, _> = incoming_files
                    .map(|(path, versions)| (root.join(&**path), *versions))
                    .collect();
                self.add_staged_changes(&current, root, &head_differences, change_set);
                let incoming_file_count =
                    remove_incoming_changes(change_set, &incoming_files, store);
                let (repository, from, to) =
                    (RawPath(root.clone()), self.head.clone(), current.head.clone());
                change_set.head_moves.push(HeadMove { repository, from, to, incoming_file_count });
            }
        } else if self.has_baseline {
            self.add_staged_changes(&current, root, &head_differences, change_set);
        }
        let old_blobs = head_differences.iter().filter_map(|(_, (old_blob, _))| *old_blob);
        replaced_blobs.extend(old_blobs.map(|blob| blob.id));
        if self.has_baseline {
            let checked_out_branches = refs
                .branches
                .iter()
                .filter(|branch| branch.is_checked_out)
                .map(|branch| &*branch.name);
            self.add_ref_changes(&current, repo, &checked_out_branches.collect(), change_set)?;
        }
        *self = current;
        Ok(true)
    }

    /// Forgets the state, so that the next refresh is a baseline. Returns `false` if there was none.
    pub(super) fn reset(&mut self) -> bool {
        std::mem::take(self).has_baseline
    }

    pub(super) fn iter_staged_versions(&self) -> impl Iterator<Item = &Version> {
        self.staged_files.values().filter_map(|(_, staged_version)| staged_version.as_ref())
    }

    /// Copies the staged blobs to the store, since git may prune one that no commit contains.
    fn save_staged_files(&mut self, previous: &Self, git: &Git, store: &Store) -> Result<()> {
        let known_versions: HashMap<_, _> =
            previous.iter_staged_versions().map(|version| (version.id, version)).collect();
        let mut new_versions = Vec::new();
        for version in self
            .staged_files
            .values_mut()
            .filter_map(|(_, version)| version.as_mut())
            .filter(|version| version.has_content())
        {
            match known_versions.get(&version.id) {
                Some(known_version) => {
                    (version.size, version.source) = (known_version.size, known_version.source)
                }
                None => new_versions.push(version),
            }
        }
        let ids: Vec<_> = new_versions.iter().map(|version| version.id.to_string()).collect();
        for (version, size) in new_versions.iter_mut().zip(git.read_blob_sizes(&ids)?) {
            version.size = size.unwrap_or_default();
            version.source = if store.contains(version) { Source::Store } else { Source::Git };
        }
        new_versions.retain(|version| version.source == Source::Git);
        new_versions.sort_by_key(|version| version.size);
        let sizes = new_versions.iter().map(|version| version.size);
        new_versions.truncate(spine_history::retention::count_fitting(sizes, MAX_SAVED_BYTES));
        let ids: Vec<_> = new_versions.iter().map(|version| version.id.to_string()).collect();
        git.visit_objects(&ids, Symlinks::NoFollow, |index, object| {
            if object
                .is_some_and(|object| store.insert(new_versions[index], object.content).is_ok())
            {
                new_versions[index].source = Source::Store;
            }
            Ok(())
        })
    }

    /// Adds the index entries that differ in `current`. `head_differences` is the diff between the
    /// two states' `HEAD` commits.
    fn add_staged_changes(
        &self,
        current: &Self,
        root: &Path,
        head_differences: &BTreeMap<RawPath, VersionPair>,
        change_set: &mut ChangeSet,
    ) {
        let paths: BTreeSet<_> =
            self.staged_files.keys().chain(current.staged_files.keys()).collect();
        for path in paths {
            let (old_pair, new_pair) =
                (self.staged_files.get(path), current.staged_files.get(path));
            let unchanged_head = old_pair.or(new_pair).and_then(|pair| pair.0);
            let (old_head, new_head) =
                head_differences.get(path).copied().unwrap_or((unchanged_head, unchanged_head));
            let (before, after) = (
                old_pair.map_or(old_head, |pair| pair.1),
                new_pair.map_or(new_head, |pair| pair.1),
            );
            if before != after {
                change_set.changes.push(Change::new(
                    Subject::Staged,
                    root.join(&**path),
                    before,
                    after,
                ));
            }
        }
    }

    /// Adds the created and deleted branches and stashes, and the branches that lost commits.
    fn add_ref_changes(
        &self,
        current: &Self,
        repo: &Repo,
        checked_out_branches: &BTreeSet<&str>,
        change_set: &mut ChangeSet,
    ) -> Result<()> {
        let mut add_change = |subject, before: Option<ObjectId>, after: Option<ObjectId>| {
            let [before, after] = [before, after].map(|commit| commit.map(Version::for_commit));
            change_set.changes.push(Change::new(subject, &repo.worktree_root, before, after));
        };
        for name in self.branches.keys().chain(current.branches.keys()).collect::<BTreeSet<_>>() {
            let (before, after) =
                (self.branches.get(name).copied(), current.branches.get(name).copied());
            let is_recorded = match (before, after) {
                _ if before == after || checked_out_branches.contains(&**name) => false,
                (Some(_), Some(_)) if self.head.branch.as_ref() == Some(name) => false,
                (Some(old_tip), Some(new_tip)) => {
                    !repo.has_ancestor(&new_tip.to_string(), &old_tip.to_string())?
                }
                _ => true,
            };
            if is_recorded {
                add_change(Subject::Branch(name.clone()), before, after);
            }
        }
        let (old_stashes, new_stashes) =
            (BTreeSet::from_iter(&self.stashes), BTreeSet::from_iter(&current.stashes));
        for stash @ (commit, message) in old_stashes.symmetric_difference(&new_stashes).copied() {
            let [before, after] = [&old_stashes, &new_stashes]
                .map(|stashes| stashes.contains(stash).then_some(*commit));
            add_change(Subject::Stash { commit: *commit, message: message.clone() }, before, after);
        }
        Ok(())
    }
}

/// Converts an index or tree entry. Returns `None` for the mode of a missing path.
fn parse_git_mode(mode: &str, id: &str) -> Option<Version> {
    let mode = u32::from_str_radix(mode, 8).ok().filter(|mode| *mode != 0)?;
    let kind = match mode {
        0o120000 => FileKind::Symlink,
        0o160000 => FileKind::Commit,
        _ => FileKind::File,
    };
    Some(Version { kind, mode, size: 0, id: ObjectId::from_hex(id)?, source: Source::Git })
}

/// Reads the unconflicted index entries of `repo`, by absolute path.
pub(crate) fn read_index_versions(repo: &Repo) -> Result<HashMap<PathBuf, Version>> {
    let index = repo.git().read_index()?;
    let entries = index.entries().filter(|entry| entry.stage == "0");
    Ok(entries
        .filter_map(|entry| {
            Some((repo.worktree_root.join(entry.path), parse_git_mode(entry.mode, entry.id)?))
        })
        .collect())
}

pub(super) fn to_version_pairs(entries: Vec<DiffEntry>) -> BTreeMap<RawPath, VersionPair> {
    let parse_side = |side: &DiffSide| parse_git_mode(&side.mode, &side.id);
    let entries = entries.iter().filter(|entry| !entry.is_conflict);
    entries
        .map(|entry| {
            (
                RawPath(entry.raw_path.to_path_lossy().into_owned()),
                (parse_side(&entry.old), parse_side(&entry.new)),
            )
        })
        .collect()
}

/// Rebases each file change that started from the old commit onto the new one, and removes it if
/// nothing remains. Returns the number of such files.
fn remove_incoming_changes(
    change_set: &mut ChangeSet,
    incoming_files: &HashMap<PathBuf, VersionPair>,
    store: &Store,
) -> usize {
    let incoming_directories: BTreeSet<_> =
        incoming_files.keys().flat_map(|path| path.ancestors().skip(1)).collect();
    let mut incoming_file_count = 0;
    change_set.changes.retain_mut(|change| {
        let Some((old_blob, new_blob)) = incoming_files.get(&change.path.0) else {
            let is_directory = change.before.is_none_or(|version| version.is_directory())
                && change.after.is_none_or(|version| version.is_directory());
            return !(is_directory && incoming_directories.contains(&*change.path));
        };
        let [before, after] =
            [change.before, change.after].map(|version| version.filter(Version::has_content));
        if change.subject != Subject::File || !is_checkout_of(before, old_blob, &change.path, store)
        {
            return true;
        }
        incoming_file_count += 1;
        let mode = after.or(before).map_or(0o644, |version| version.mode);
        change.before = new_blob.map(|blob| Version { mode, ..blob });
        !is_checkout_of(after, new_blob, &change.path, store)
    });
    incoming_file_count
}

/// Returns `true` if `file` has the content of `blob`, apart from a conversion of line endings.
fn is_checkout_of(
    file: Option<Version>,
    blob: &Option<Version>,
    path: &Path,
    store: &Store,
) -> bool {
    match (file, blob.filter(Version::has_content)) {
        (Some(file), Some(blob)) if file.id != blob.id && file.source != Source::Unsaved => {
            let content = store.for_path(path).read(&file).unwrap_or_default();
            ObjectId::for_blob(blob.id.algorithm(), &content.replace("\r\n", "\n")) == blob.id
        }
        (file, blob) => file.is_some() == blob.is_some(),
    }
}

/// Reads the stamps of the files and directories that git replaces when it updates the index or a ref.
fn read_stamps(repo: &Repo) -> Result<Vec<Option<Stamp>>> {
    let own_paths = ["HEAD", "index", "reftable"].map(|name| repo.git_dir.join(name));
    let shared_paths =
        ["packed-refs", "logs/refs/stash", "reftable"].map(|name| repo.common_dir.join(name));
    let branch_entries =
        walkdir::WalkDir::new(repo.common_dir.join("refs/heads")).into_iter().flatten();
    let branch_directories =
        branch_entries.filter(|entry| entry.file_type().is_dir()).map(walkdir::DirEntry::into_path);
    let paths = own_paths.into_iter().chain(shared_paths).chain(branch_directories);
    paths.map(|path| Ok(files::get_status(&path)?.map(|status| status.stamp))).collect()
}
