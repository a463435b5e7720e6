//! The stored approvals for one project, in a directory that a sandboxed agent cannot write to.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use spine_core::hash;
use spine_system::{env, files};

use crate::project::Project;

const FORMAT_VERSION: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct TrustRecord {
    /// The project's path, for a user who opens the file, since the file name is a hash.
    project: String,
    /// Whether the user has run `init` or `trust` in this project.
    pub(crate) trusted: bool,
    /// Hashes of the commands that the user has approved, on any branch.
    #[serde(rename = "approved")]
    pub(crate) approved_hashes: BTreeSet<String>,
    /// Hashes of the commands present when a tool first called the project-level hook.
    #[serde(rename = "found")]
    pub(crate) initial_hashes: BTreeSet<String>,
}

impl TrustRecord {
    pub(crate) fn exists(project: &Project) -> bool {
        get_record_path(project).is_ok_and(|path| path.exists())
    }

    pub(crate) fn read(project: &Project) -> Result<Self> {
        Ok(files::read_versioned(&get_record_path(project)?, FORMAT_VERSION)?.unwrap_or_default())
    }

    pub(crate) fn update(project: &Project, mutate: impl FnOnce(&mut Self)) -> Result<()> {
        let path = get_record_path(project)?;
        fs_err::create_dir_all(get_trust_directory()?)?;
        let _lock = files::lock_directory(&get_trust_directory()?)?;
        let mut record = Self::read(project)?;
        mutate(&mut record);
        record.project = project.root.display().to_string();
        files::write_versioned(&path, FORMAT_VERSION, &record)
    }

    /// Removes the record, and its parent state directories if they are empty.
    pub(crate) fn remove(project: &Project) -> Result<()> {
        if files::ignore_not_found(fs_err::remove_file(get_record_path(project)?))?.is_some() {
            let (directory, home) = (get_trust_directory()?, env::get_home_directory()?);
            let state_directories = directory
                .ancestors()
                .take(4)
                .take_while(|ancestor| ancestor.starts_with(&home) && *ancestor != home);
            // Stops at the first directory that is not empty.
            let _ = state_directories.into_iter().try_for_each(fs_err::remove_dir);
        }
        Ok(())
    }
}

fn get_trust_directory() -> Result<PathBuf> {
    Ok(env::get_state_directory()?.join("trust"))
}

/// Returns the record's path. All worktrees of a clone share one record.
fn get_record_path(project: &Project) -> Result<PathBuf> {
    let name =
        hash::hash_to_file_name(project.clone_state_directory()?.as_os_str().as_encoded_bytes());
    Ok(get_trust_directory()?.join(name + ".json"))
}
