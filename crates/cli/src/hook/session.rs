//! State that policies persist between the events of an agent's session.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use spine_core::hash;
use spine_core::tools::AgentTool;
use spine_system::files;

use crate::project::Project;

const RETENTION_PERIOD: Duration = Duration::from_secs(14 * 24 * 60 * 60);

pub(crate) struct Session {
    directory: PathBuf,
}

impl Session {
    pub(crate) fn new(project: &Project, tool: &AgentTool, id: Option<&str>) -> Result<Self> {
        let name = format!("{}-{}", tool.id, hash::hash_to_file_name(id.unwrap_or_default()));
        Ok(Self { directory: project.worktree_state_directory()?.join("sessions").join(name) })
    }

    /// Returns the path of the session file `name`, and creates its directory. The file is removed
    /// when the session expires.
    pub(crate) fn prepare_path(&self, name: &str) -> Result<PathBuf> {
        if !self.directory.exists() {
            self.remove_expired();
            fs_err::create_dir_all(&self.directory)?;
        }
        Ok(self.directory.join(name))
    }

    /// Reads the value stored as `name`, or the default if there is none. Session state can be
    /// rebuilt, so a value in another version's format also yields the default.
    pub(crate) fn read<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T> {
        let bytes = files::read(&self.directory.join(name))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default())
    }

    pub(crate) fn write(&self, name: &str, value: &impl Serialize) -> Result<()> {
        files::write_json(&self.prepare_path(name)?, value)
    }

    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        files::ignore_not_found(fs_err::remove_file(self.directory.join(name))).map(drop)
    }

    /// Removes expired session directories. Errors are ignored, and the next session retries.
    fn remove_expired(&self) {
        let sessions = self.directory.parent().and_then(|parent| parent.read_dir().ok());
        for session in sessions.into_iter().flatten().flatten() {
            let idle_time = session
                .metadata()
                .and_then(|metadata| metadata.modified())
                .ok()
                .and_then(|time| time.elapsed().ok());
            if idle_time > Some(RETENTION_PERIOD) {
                let _ = fs_err::remove_dir_all(session.path());
            }
        }
    }
}
