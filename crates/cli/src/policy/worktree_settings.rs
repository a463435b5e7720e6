//! The `[worktree]` settings, whose install command needs the user's approval.

use anyhow::Result;
use spine_policy::worktree::{ENV_FILE, Settings};
use spine_system::error::CommandError;
use spine_system::files;

use crate::project::{Project, config};
use crate::trust::ConfiguredCommand;

/// Loads the worktree settings, and returns them with the name of their source file.
pub(crate) fn load_settings(project: &Project) -> Result<(&'static str, Settings)> {
    let configured_settings = project.config.worktree.clone();
    match files::read_text(&project.root.join(ENV_FILE))?
        .filter(|_| configured_settings == Settings::default())
    {
        None => Ok((config::CONFIG_PATH, configured_settings)),
        Some(text) => Ok((
            ENV_FILE,
            Settings::from_env_file(&text).ok_or_else(|| {
                CommandError::new(format!(
                    "cannot read the values in {ENV_FILE} without executing it"
                ))
                .hint(format!("set them under [worktree] in {}", config::CONFIG_PATH))
            })?,
        )),
    }
}

pub(crate) fn get_install_command(project: &Project) -> Result<Option<ConfiguredCommand>> {
    let (file, Settings { install, .. }) = load_settings(project)?;
    Ok((!install.trim().is_empty())
        .then(|| ConfiguredCommand::new(file, "worktree install", install.trim())))
}
