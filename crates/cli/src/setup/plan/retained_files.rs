//! Reports the user-owned files that `remove --all` retains in a project.

use anyhow::Result;
use spine_core::paths::SPINE_DIRECTORY;
use spine_setup::entry::{BasedPath, Note, Topic};
use spine_setup::tree::{Node, Tree};

use crate::project::config;

/// Returns a note that lists the retained files. `tree` must have the removal applied.
pub(super) fn build_note(tree: &Tree) -> Result<Option<Note>> {
    let names = tree.list_directory(&BasedPath::root(".agents"))?;
    let shared_paths: Vec<_> = names.iter().map(|name| format!(".agents/{name}")).collect();
    let mut retained_paths = shared_paths.clone();
    for name in [SPINE_DIRECTORY, "SPINE.md"] {
        if tree.get_resolved_node(&BasedPath::root(name))? != Node::Absent {
            retained_paths.push(name.to_owned());
        }
    }
    if retained_paths.is_empty() {
        return Ok(None);
    }
    let mut text =
        format!("These user-owned paths are not removed: {}.", retained_paths.join(", "));
    if !shared_paths.is_empty() {
        text += " The content of .agents/ is now loaded only by the tools that read that directory. \
                 If `spine import` moved it, git has the originals.";
    }
    if shared_paths.iter().any(|path| path == config::CONFIG_PATH) {
        text += " Until spine.toml is deleted, Spine treats this repository as set up.";
    }
    Ok(Some(Note { tool: None, topic: Topic::Project, text }))
}
