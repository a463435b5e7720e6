//! Reads the snapshot files of format version 1: a line of JSON, then the files' contents.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use spine_core::paths;
use spine_history::{Change, FileKind, ObjectId, Source, Subject, Version};
use spine_system::{Repo, files};

use super::snapshots::SnapshotSummary;
use crate::history::Store;

const FORMAT_VERSION: u32 = 1;

pub(super) fn list_paths(repo: &Repo) -> Result<Vec<PathBuf>> {
    let entries = files::ignore_not_found(fs_err::read_dir(repo.git_dir.join("spine/rescue")))?;
    let paths = entries.into_iter().flatten().flatten().map(|entry| entry.path());
    Ok(paths
        .filter(|path| path.extension().is_some_and(|extension| extension == "snapshot"))
        .collect())
}

pub(super) fn read_summary(path: &Path) -> Result<(SnapshotSummary, impl Read + use<>)> {
    let (mut reader, mut line) = (BufReader::new(fs_err::File::open(path)?), Vec::new());
    reader.read_until(b'\n', &mut line)?;
    let mut summary: SnapshotSummary =
        files::decode_versioned(path.display(), &line, FORMAT_VERSION)?;
    summary.changed_paths = summary
        .files
        .iter()
        .map(|file| spine_core::text::escape_control_characters(&file.path))
        .collect();
    Ok((summary, reader))
}

/// Copies the files of the snapshot at `path` to `store`, and returns them as deletions under `root`.
pub(super) fn import_files(store: &Store, root: &Path, path: &Path) -> Result<Vec<Change>> {
    let (summary, mut reader) = read_summary(path)?;
    let mut changes = Vec::new();
    for file in summary.files {
        let mut content = Vec::new();
        reader.by_ref().take(file.size).read_to_end(&mut content)?;
        let is_inside = paths::to_relative(root, &file.path)
            .is_some_and(|relative_path| relative_path == file.path)
            && !file.path.split('/').any(|name| name.eq_ignore_ascii_case(".git"));
        ensure!(content.len() as u64 == file.size && is_inside, "{} is damaged", path.display());
        let kind = if file.is_link { FileKind::Symlink } else { FileKind::File };
        let template = Version {
            kind,
            mode: file.mode & 0o777,
            size: 0,
            id: ObjectId::default(),
            source: Source::Store,
        };
        changes.push(Change::new(
            Subject::File,
            root.join(file.path),
            Some(store.insert(&template, &content)?),
            None,
        ));
    }
    Ok(changes)
}
