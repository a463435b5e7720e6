//! Private temporary directories, which are removed even when Spine is killed.

use std::fs::FileType;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use anyhow::Result;
use tempfile::TempDir;

use super::lock::{FileLock, lock_directory, lock_stale_entries};
use super::write::permissions_from_mode;

/// The prefix of a private directory's name.
const TEMP_DIRECTORY_PREFIX: &str = "spine-scratch-";

/// Each directory stays locked while it is in use, so an unlocked one was left by a killed process.
static PRIVATE_DIRECTORIES: Mutex<Vec<(Weak<TempDir>, Option<FileLock>)>> = Mutex::new(Vec::new());

/// Creates a temporary directory that other users cannot read. It is removed on drop, or on a
/// signal once Spine has started a child process. After `kill -9`, the next run that creates one
/// removes it.
pub fn create_private_directory() -> Result<Arc<TempDir>> {
    let mut directories = PRIVATE_DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    if directories.is_empty() {
        // Failing to remove a stale directory, such as another user's, is not an error.
        let stale_directories =
            lock_stale_entries(&std::env::temp_dir(), TEMP_DIRECTORY_PREFIX, FileType::is_dir);
        stale_directories
            .into_iter()
            .flatten()
            .for_each(|(path, _lock)| drop(fs_err::remove_dir_all(path)));
    }
    directories.retain(|(directory, _)| directory.strong_count() > 0);
    let mut builder = tempfile::Builder::new();
    if let Some(permissions) = permissions_from_mode(0o700) {
        builder.permissions(permissions);
    }
    loop {
        let directory = Arc::new(builder.prefix(TEMP_DIRECTORY_PREFIX).tempdir()?);
        // If the directory cannot be locked, no other process can lock and remove it either.
        let lock = cfg!(unix).then(|| lock_directory(directory.path()).ok()).flatten();
        // Before it was locked, another process may have removed it as stale.
        if directory.path().try_exists()? {
            directories.push((Arc::downgrade(&directory), lock));
            return Ok(directory);
        }
    }
}

/// Removes all private directories just before a signal terminates Spine, when destructors do not
/// run and errors cannot be reported.
#[cfg(unix)]
pub(crate) fn remove_private_directories() {
    let directories = PRIVATE_DIRECTORIES.lock().unwrap_or_else(PoisonError::into_inner);
    for directory in directories.iter().filter_map(|(directory, _)| directory.upgrade()) {
        let _ = fs_err::remove_dir_all(directory.path());
    }
}
