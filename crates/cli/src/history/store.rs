//! The content-addressed store. Each object is a file named by its git blob id.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, ensure};
use spine_history::retention::round_to_blocks;
use spine_history::revert::Contents;
use spine_history::{BlobHasher, FileKind, HashAlgorithm, ObjectId, Source, Version};
use spine_system::files::{self, EntryKind, EntryStatus};
use spine_system::{Git, Repo};

use super::History;

pub(super) const OBJECT_DIRECTORY: &str = "objects";
/// The store refuses new objects beyond this size.
pub(super) const MAX_STORE_BYTES: u64 = 2 << 30;
/// A larger file is streamed instead of read into memory.
const MAX_BUFFERED_BYTES: u64 = 1 << 20;
/// The most content that is requested from one git process.
const MAX_GIT_BATCH_BYTES: u64 = 64 << 20;

pub(crate) struct Store<'h> {
    history: &'h History,
    pub(crate) algorithm: HashAlgorithm,
    /// The disk space that the objects occupy.
    pub(super) used_bytes: AtomicU64,
}

/// Returns the version of an entry whose content has not been read.
pub(crate) fn create_unsaved_version(status: &EntryStatus) -> Version {
    let kind = match status.kind {
        EntryKind::File => FileKind::File,
        EntryKind::Symlink => FileKind::Symlink,
        EntryKind::Directory => {
            let (kind, id) = (FileKind::Directory, ObjectId::default());
            return Version { kind, mode: status.mode, size: 0, id, source: Source::Unsaved };
        }
    };
    let id = ObjectId::for_blob(HashAlgorithm::Sha1, format!("{:?}", status.stamp).as_bytes());
    Version { kind, mode: status.mode, size: status.stamp.size, id, source: Source::Unsaved }
}

impl<'h> Store<'h> {
    pub(crate) fn new(history: &'h History) -> Self {
        Self { history, algorithm: history.detect_hash_algorithm(), used_bytes: AtomicU64::new(0) }
    }

    /// Returns `true` if the object is complete. A power failure can leave a new one truncated.
    /// The size of an index entry is not always known, and is then 0.
    pub(crate) fn contains(&self, version: &Version) -> bool {
        self.get_object_path(version.id)
            .metadata()
            .is_ok_and(|metadata| metadata.len() == version.size || version.size == 0)
    }

    /// Stores `content`, and returns `template` with its id and size.
    pub(crate) fn insert(&self, template: &Version, content: &[u8]) -> Result<Version> {
        let (id, size) = (ObjectId::for_blob(self.algorithm, content), content.len() as u64);
        let version = Version { id, size, source: Source::Store, ..*template };
        if !self.contains(&version) {
            self.write_object(&version, |file| Ok(file.write_all(content)?))?;
        }
        Ok(version)
    }

    /// Stores the content of the file or symlink at `path`, whose metadata is in `template`.
    pub(crate) fn insert_file(&self, template: &Version, path: &Path) -> Result<Version> {
        if template.kind == FileKind::Symlink {
            return self.insert(template, &files::read_entry_content(path)?);
        }
        let mut file = files::open_regular_file(path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let size = template.size;
        if size <= MAX_BUFFERED_BYTES {
            let mut content = Vec::with_capacity(size as usize + 1);
            file.take(2 * MAX_BUFFERED_BYTES).read_to_end(&mut content)?;
            return self.insert(template, &content);
        }
        let mut hasher = BlobHasher::new(self.algorithm, size);
        io::copy(&mut io::BufReader::with_capacity(1 << 18, (&file).take(size)), &mut hasher)?;
        let version = Version { id: hasher.finish(), source: Source::Store, ..*template };
        if !self.contains(&version) {
            let modification_time = file.metadata()?.modified()?;
            file.rewind()?;
            self.write_object(&version, |object_file| {
                let is_complete = io::copy(&mut (&file).take(size), object_file)? == size;
                let is_unchanged = file.metadata()?.modified()? == modification_time;
                ensure!(
                    is_complete && is_unchanged,
                    "{} changed while it was copied",
                    path.display()
                );
                Ok(())
            })?;
        }
        Ok(version)
    }

    /// Returns the ids of the `files` whose content is neither in the store nor in git.
    pub(crate) fn find_missing(&self, files: &[(&Path, &Version)]) -> Result<HashSet<ObjectId>> {
        let mut missing_ids: HashSet<_> = files
            .iter()
            .filter(|(_, version)| !self.contains(version))
            .map(|(_, version)| version.id)
            .collect();
        for (git, indices) in
            self.group_by_repository(files, |version| missing_ids.contains(&version.id))
        {
            let ids: Vec<_> = indices.iter().map(|index| files[*index].1.id.to_string()).collect();
            for (index, _) in
                indices.iter().zip(git.read_blob_sizes(&ids)?).filter(|(_, size)| size.is_some())
            {
                missing_ids.remove(&files[*index].1.id);
            }
        }
        Ok(missing_ids)
    }

    /// Calls `visit` with the index and the content of each of `files` whose content is available.
    pub(crate) fn visit_contents(
        &self,
        files: &[(&Path, &Version)],
        mut visit: impl FnMut(usize, &[u8]),
    ) -> Result<()> {
        let mut missing_ids = HashSet::new();
        for (index, (_, version)) in files.iter().enumerate() {
            match self.read_object(version) {
                Some(content) => visit(index, &content),
                None => _ = missing_ids.insert(version.id),
            }
        }
        for (git, indices) in
            self.group_by_repository(files, |version| missing_ids.contains(&version.id))
        {
            let mut total_bytes = 0;
            let numbered_indices: Vec<_> = indices
                .into_iter()
                .map(|index| {
                    total_bytes += files[index].1.size;
                    (total_bytes / MAX_GIT_BATCH_BYTES, index)
                })
                .collect();
            for batch in numbered_indices.chunk_by(|left, right| left.0 == right.0) {
                let ids: Vec<_> =
                    batch.iter().map(|(_, index)| files[*index].1.id.to_string()).collect();
                git.visit_objects(
                    &ids,
                    spine_system::git::Symlinks::NoFollow,
                    |position, object| {
                        object.inspect(|object| visit(batch[position].1, object.content));
                        Ok(())
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Returns the content of each of `files`, or `None` where it is not available.
    pub(crate) fn read_contents(
        &self,
        files: &[(&Path, &Version)],
    ) -> Result<Vec<Option<Vec<u8>>>> {
        let mut contents = vec![None; files.len()];
        self.visit_contents(files, |index, content| contents[index] = Some(content.to_owned()))?;
        Ok(contents)
    }

    /// Returns access to the versions of the file at `path`, for a merge.
    pub(crate) fn for_path<'s>(&'s self, path: &'s Path) -> impl Contents + 's {
        PathContents { store: self, path }
    }

    /// Reads the object of `version`, and verifies its id.
    fn read_object(&self, version: &Version) -> Option<Vec<u8>> {
        let content = fs_err::read(self.get_object_path(version.id)).ok()?;
        (ObjectId::for_blob(version.id.algorithm(), &content) == version.id).then_some(content)
    }

    /// Groups the indices of the selected `files` by the clone that may have their content: this
    /// one, unless the path is in another.
    fn group_by_repository(
        &self,
        files: &[(&Path, &Version)],
        is_selected: impl Fn(&Version) -> bool,
    ) -> Vec<(Git, Vec<usize>)> {
        let mut indices_by_directory = BTreeMap::<_, Vec<_>>::new();
        let own_directory = self.history.repo.as_ref().map(|repo| repo.common_dir.clone());
        for (index, (path, version)) in files.iter().enumerate() {
            if version.source != Source::Unsaved && is_selected(version) {
                let other_repo =
                    (!path.starts_with(&self.history.root)).then(|| Repo::discover(path).ok()?);
                if let Some(directory) =
                    other_repo.flatten().map(|repo| repo.common_dir).or(own_directory.clone())
                {
                    indices_by_directory.entry(directory).or_default().push(index);
                }
            }
        }
        indices_by_directory
            .into_iter()
            .map(|(directory, indices)| (Git::for_all_objects(&directory), indices))
            .collect()
    }

    fn write_object(
        &self,
        version: &Version,
        write_content: impl FnOnce(&mut std::fs::File) -> Result<()>,
    ) -> Result<()> {
        let object_bytes = round_to_blocks(version.size);
        let used_bytes = self.used_bytes.load(Ordering::Relaxed);
        ensure!(
            used_bytes + object_bytes <= MAX_STORE_BYTES,
            "the snapshot store has reached its limit of {} GiB",
            MAX_STORE_BYTES >> 30
        );
        let object_directory = self.history.directory.join(OBJECT_DIRECTORY);
        let create_temp_file = || tempfile::NamedTempFile::new_in(&object_directory);
        let mut temp_file = create_temp_file().or_else(|_| {
            self.history.create_directory(OBJECT_DIRECTORY)?;
            anyhow::Ok(create_temp_file()?)
        })?;
        write_content(temp_file.as_file_mut())?;
        temp_file.persist(self.get_object_path(version.id))?;
        self.used_bytes.fetch_add(object_bytes, Ordering::Relaxed);
        Ok(())
    }

    fn get_object_path(&self, id: ObjectId) -> PathBuf {
        self.history.directory.join(format!("{OBJECT_DIRECTORY}/{id}"))
    }
}

struct PathContents<'s> {
    store: &'s Store<'s>,
    path: &'s Path,
}

impl Contents for PathContents<'_> {
    fn read(&self, version: &Version) -> Option<Vec<u8>> {
        self.store.read_contents(&[(self.path, version)]).ok()?.pop()?
    }

    fn write(&self, template: &Version, content: &[u8]) -> Option<Version> {
        self.store.insert(template, content).ok()
    }
}
