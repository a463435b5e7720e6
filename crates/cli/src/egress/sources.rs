//! Reads the env files whose values the filter masks.

use std::path::{Path, PathBuf};

use anyhow::Result;
use spine_core::secrets;
use spine_history::{Record, Source};
use spine_system::Repo;

use crate::history::{History, Store};

/// A larger file is not an env file, whatever its name.
const MAX_ENV_FILE_BYTES: u64 = 1 << 20;

/// Returns the text of each env file that `repo` ignores. Without `repo`, or if git fails, returns
/// that of each env file directly in `root`. Unreadable files are skipped.
pub(super) fn read_env_files(root: &Path, repo: Option<&Repo>) -> Vec<String> {
    let list_ignored_paths = |repo: &Repo| {
        let paths = repo.git().list_ignored_paths().ok()?.into_iter();
        Some(paths.flat_map(|path| expand_directory(&repo.worktree_root.join(path))).collect())
    };
    let paths = repo.and_then(list_ignored_paths).unwrap_or_else(|| expand_directory(root));
    let env_paths = paths.iter().filter(|path| secrets::is_env_file(&path.to_string_lossy()));
    env_paths.filter_map(|path| read_small_file(path)).collect()
}

/// Returns the text of each saved version of an env file that has since been replaced or deleted.
/// Its values may still be valid.
pub(super) fn read_replaced_env_files(history: &History) -> Result<Vec<String>> {
    let sessions = history.read_sessions()?;
    let records = sessions.iter().flat_map(|session| &session.records);
    let changes = records.filter_map(Record::as_change_set).flat_map(|set| &set.changes);
    let versions: Vec<_> = changes
        .filter_map(|change| Some((&*change.path, change.before.as_ref()?)))
        .filter(|(path, version)| {
            version.has_content()
                && version.source == Source::Store
                && version.size <= MAX_ENV_FILE_BYTES
                && secrets::is_env_file(&path.to_string_lossy())
        })
        .collect();
    let contents = Store::new(history).read_contents(&versions)?.into_iter().flatten();
    Ok(contents.map(|bytes| encoding_rs::UTF_8.decode(&bytes).0.into_owned()).collect())
}

/// Returns the direct children of `path` if it is a directory, and otherwise `path` itself.
fn expand_directory(path: &Path) -> Vec<PathBuf> {
    match fs_err::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// Reads only a regular file: a password manager may provide `.env` as a FIFO, which would block.
fn read_small_file(path: &Path) -> Option<String> {
    let metadata = path.metadata().ok()?;
    let is_small_file = metadata.is_file() && metadata.len() <= MAX_ENV_FILE_BYTES;
    let bytes = is_small_file.then(|| fs_err::read(path))?.ok()?;
    Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
