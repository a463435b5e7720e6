//! System access: the environment, files, processes, git, GitHub and the terminal.

pub mod env;
pub mod error;
pub mod files;
pub mod git;
pub mod github;
pub mod liveness;
pub mod logging;
mod machine;
pub mod process;
pub mod ui;

pub use git::{Git, Repo, Snapshot, StatusEntry, list_files};
pub use machine::LocalMachine;
