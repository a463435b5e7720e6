//! A write-ahead journal of pending changes, which lets the next run complete them after a crash.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use spine_core::format::{self, FormatError};
use spine_core::hash;

use crate::tree::{Change, Node, Tree};

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Deserialize, Serialize)]
pub struct Journal {
    #[serde(default = "format::default_version")]
    version: u32,
    /// Ordered so that each directory precedes its contents.
    steps: Vec<JournalStep>,
}

#[derive(Debug, Deserialize, Serialize)]
struct JournalStep {
    /// Relative if possible, so that the clone can be moved.
    path: PathBuf,
    before: NodeState,
    after: NodeState,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum NodeState {
    Absent,
    #[serde(rename = "folder")]
    Directory,
    Link(PathBuf),
    Text {
        text: String,
        executable: bool,
    },
    Binary {
        hex: String,
        executable: bool,
    },
    /// The hash of a file's previous content, which only needs to be compared.
    Hash(String),
}

impl NodeState {
    fn from_node_hashed(node: &Node) -> Self {
        match node {
            Node::File { bytes, .. } => Self::Hash(hash::sha256(bytes)),
            other => Self::from_node(other),
        }
    }

    fn from_node(node: &Node) -> Self {
        match node.clone() {
            Node::Absent => Self::Absent,
            Node::Directory => Self::Directory,
            Node::Link(target) => Self::Link(target),
            Node::File { bytes, executable } => match String::from_utf8(bytes.to_vec()) {
                Ok(text) => Self::Text { text, executable },
                Err(error) => Self::Binary { hex: hex::encode(error.as_bytes()), executable },
            },
            Node::Other => Self::Hash(String::new()),
        }
    }

    fn into_node(self) -> Option<Node> {
        Some(match self {
            Self::Absent => Node::Absent,
            Self::Directory => Node::Directory,
            Self::Link(target) => Node::Link(target),
            Self::Text { text, executable } => {
                Node::File { bytes: text.as_bytes().into(), executable }
            }
            Self::Binary { hex, executable } => {
                Node::File { bytes: hex::decode(hex).ok()?.into(), executable }
            }
            Self::Hash(_) => return None,
        })
    }
}

impl Journal {
    pub fn from_changes(changes: &[Change], base: &Path) -> Self {
        Self::from_transitions(changes, base, |change| (&change.before, &change.after))
    }

    /// Returns the journal that reverts `changes`.
    pub fn for_rollback(changes: &[Change], base: &Path) -> Self {
        Self::from_transitions(changes, base, |change| (&change.after, &change.before))
    }

    fn from_transitions(
        changes: &[Change],
        base: &Path,
        get_transition: fn(&Change) -> (&Node, &Node),
    ) -> Self {
        let create_step = |change: &Change| JournalStep {
            path: change.path.strip_prefix(base).unwrap_or(&change.path).to_owned(),
            before: NodeState::from_node_hashed(get_transition(change).0),
            after: NodeState::from_node(get_transition(change).1),
        };
        Self { version: FORMAT_VERSION, steps: changes.iter().map(create_step).collect() }
    }

    pub fn parse(bytes: &[u8]) -> Result<Self, FormatError> {
        format::from_json(bytes, FORMAT_VERSION)
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.steps.iter().map(|step| step.path.as_path())
    }

    /// Returns the changes that are not yet applied. Skips paths that are unreadable or that
    /// another process has modified since.
    pub fn into_remaining_changes(self, mut tree: Tree, base: &Path) -> io::Result<Vec<Change>> {
        for step in self.steps {
            let path = base.join(step.path);
            let (Some(after), Some(directory)) = (step.after.into_node(), path.parent()) else {
                continue;
            };
            let Ok(current_node) = tree.get_original_node(&path) else { continue };
            let is_partially_written = match (&step.before, &current_node, &after) {
                (NodeState::Hash(_), ..) => false,
                (_, Node::File { bytes: written_bytes, .. }, Node::File { bytes, .. }) => {
                    bytes.starts_with(written_bytes)
                }
                _ => false,
            };
            let is_safe_to_write = current_node == Node::Absent
                || is_partially_written
                || NodeState::from_node_hashed(&current_node) == step.before;
            if is_safe_to_write
                && (after == Node::Absent || tree.get_node(directory)? == Node::Directory)
            {
                tree.put_node(&path, after)?;
            }
        }
        tree.list_changes()
    }
}
