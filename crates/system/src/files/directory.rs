//! An open directory, whose entries can be examined without resolving its path again.

use std::io;
use std::path::Path;

use bstr::BString;
use serde::{Deserialize, Serialize};

const NANOSECONDS_PER_SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum EntryKind {
    File,
    Symlink,
    Directory,
}

/// The metadata that changes whenever a file's content or a directory's entries change.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Stamp {
    inode: u64,
    pub size: u64,
    /// In nanoseconds since the Unix epoch.
    pub modification_time: i64,
    /// The time of the last change to content or metadata. Unlike `modification_time`, a program
    /// cannot set it.
    pub change_time: i64,
}

impl Stamp {
    /// Returns `true` if any write after the file system time `now` must change this stamp. Two
    /// writes within one timestamp tick can otherwise have the same stamp.
    pub fn is_settled(&self, now: i64) -> bool {
        // A time with no fraction suggests a file system whose tick is up to two seconds.
        let is_coarse = self.change_time % NANOSECONDS_PER_SECOND == 0;
        self.change_time < now - if is_coarse { 2 * NANOSECONDS_PER_SECOND } else { 0 }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct EntryStatus {
    pub kind: EntryKind,
    /// Unix permission bits.
    pub mode: u32,
    pub stamp: Stamp,
}

pub struct DirectoryHandle {
    #[cfg(unix)]
    descriptor: rustix::fd::OwnedFd,
    #[cfg(not(unix))]
    path: std::path::PathBuf,
}

/// Returns the status of `path` without following a final symlink. See
/// [`DirectoryHandle::get_status`].
pub fn get_status(path: &Path) -> io::Result<Option<EntryStatus>> {
    #[cfg(unix)]
    return unix::get_status_at(rustix::fs::CWD, path);
    #[cfg(not(unix))]
    return portable::get_status(path);
}

/// Opens the regular file at `path`. Never follows a symlink or blocks on a FIFO that replaced it.
pub fn open_regular_file(path: &Path) -> io::Result<std::fs::File> {
    #[cfg(unix)]
    {
        use rustix::fs::{Mode, OFlags};
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        Ok(rustix::fs::open(path, flags, Mode::empty())?.into())
    }
    #[cfg(not(unix))]
    std::fs::File::open(path)
}

#[cfg(unix)]
mod unix {
    use rustix::fd::AsFd;
    use rustix::fs::{AtFlags, Dir, FileType, Mode, OFlags};
    use rustix::io::Errno;

    use super::*;

    const OPEN_FLAGS: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

    impl DirectoryHandle {
        pub fn open(path: &Path) -> io::Result<Self> {
            Ok(Self { descriptor: rustix::fs::open(path, OPEN_FLAGS, Mode::empty())? })
        }

        pub fn open_child(&self, name: &[u8]) -> io::Result<Self> {
            let flags = OPEN_FLAGS | OFlags::NOFOLLOW;
            Ok(Self {
                descriptor: rustix::fs::openat(&self.descriptor, name, flags, Mode::empty())?,
            })
        }

        pub fn list_names(&self) -> io::Result<Vec<BString>> {
            let entries = Dir::read_from(&self.descriptor)?;
            let mut names: Vec<BString> = entries
                .map(|entry| Ok(entry?.file_name().to_bytes().into()))
                .collect::<io::Result<_>>()?;
            names.retain(|name| name != "." && name != "..");
            Ok(names)
        }

        /// Returns `None` if the entry is missing, or is a device, a FIFO or a socket.
        pub fn get_status(&self, name: &[u8]) -> io::Result<Option<EntryStatus>> {
            get_status_at(&self.descriptor, name)
        }
    }

    #[allow(clippy::unnecessary_cast, reason = "the field types differ between systems")]
    pub(super) fn get_status_at(
        directory: impl AsFd,
        name: impl rustix::path::Arg,
    ) -> io::Result<Option<EntryStatus>> {
        let stat = match rustix::fs::statat(directory, name, AtFlags::SYMLINK_NOFOLLOW) {
            Err(Errno::NOENT | Errno::NOTDIR) => return Ok(None),
            result => result?,
        };
        let kind = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => EntryKind::File,
            FileType::Symlink => EntryKind::Symlink,
            FileType::Directory => EntryKind::Directory,
            _ => return Ok(None),
        };
        let to_nanoseconds = |seconds: i64, nanoseconds: i64| {
            seconds.saturating_mul(NANOSECONDS_PER_SECOND).saturating_add(nanoseconds)
        };
        let stamp = Stamp {
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modification_time: to_nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            change_time: to_nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        };
        Ok(Some(EntryStatus { kind, mode: stat.st_mode as u32 & 0o7777, stamp }))
    }
}

#[cfg(not(unix))]
mod portable {
    use bstr::ByteSlice;

    use super::*;

    impl DirectoryHandle {
        pub fn open(path: &Path) -> io::Result<Self> {
            Ok(Self { path: path.to_owned() })
        }

        pub fn open_child(&self, name: &[u8]) -> io::Result<Self> {
            Self::open(&self.path.join(name.to_path_lossy()))
        }

        pub fn list_names(&self) -> io::Result<Vec<BString>> {
            self.path
                .read_dir()?
                .map(|entry| Ok(entry?.file_name().into_encoded_bytes().into()))
                .collect()
        }

        pub fn get_status(&self, name: &[u8]) -> io::Result<Option<EntryStatus>> {
            get_status(&self.path.join(name.to_path_lossy()))
        }
    }

    pub(super) fn get_status(path: &Path) -> io::Result<Option<EntryStatus>> {
        let metadata = match path.symlink_metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result?,
        };
        let (kind, mode) = match (metadata.is_symlink(), metadata.is_dir()) {
            (true, _) => (EntryKind::Symlink, 0o777),
            (_, true) => (EntryKind::Directory, 0o755),
            _ => (EntryKind::File, 0o644),
        };
        let age = metadata.modified()?.duration_since(std::time::UNIX_EPOCH).unwrap_or_default();
        let time = age.as_nanos() as i64;
        let stamp =
            Stamp { inode: 0, size: metadata.len(), modification_time: time, change_time: time };
        Ok(Some(EntryStatus { kind, mode, stamp }))
    }
}
