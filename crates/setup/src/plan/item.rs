//! A plan item: an entry and the action to apply to it.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::Serialize;

use crate::entry::Topic;
use crate::lock::{EntryId, LockEntry};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Edit,
    Link,
    Remove,
    Keep,
    /// Unmanaged content exists at the path, and is preserved.
    Conflict,
}

impl Action {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Edit => "edit",
            Self::Link => "link",
            Self::Remove => "remove",
            Self::Keep => "keep",
            Self::Conflict => "conflict",
        }
    }

    pub fn is_change(self) -> bool {
        !matches!(self, Self::Keep | Self::Conflict)
    }
}

/// The user's current content of a file, and the content that Spine would write now.
pub type FileUpgrade = (Rc<[u8]>, Rc<[u8]>);

#[derive(Clone, Debug, Serialize)]
pub struct PlanItem {
    pub action: Action,
    #[serde(flatten)]
    pub id: EntryId,
    pub topic: Topic,
    pub tools: BTreeSet<String>,
    /// Whether the entry was edited manually after Spine wrote it.
    pub edited: bool,
    pub reason: Option<&'static str>,
    #[serde(skip)]
    pub upgrade: Option<FileUpgrade>,
}

impl PlanItem {
    pub(super) fn new(id: EntryId, lock_entry: &LockEntry, action: Action) -> Self {
        let (topic, tools) = (lock_entry.topic, lock_entry.tools.clone());
        Self { action, id, topic, tools, edited: false, reason: None, upgrade: None }
    }

    pub(super) fn with_reason(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub(super) fn mark_edited(self) -> Self {
        Self {
            edited: true,
            ..self.with_reason("edited manually; delete it to restore Spine's version")
        }
    }

    pub(super) fn mark_unmanaged(self) -> Self {
        Self {
            edited: true,
            ..self.with_reason("edited manually, so it is not removed and is no longer managed")
        }
    }

    pub fn is_link_as_text(&self) -> bool {
        self.reason == Some(super::links::CHECKED_OUT_AS_TEXT)
    }

    /// Returns `true` if the entry differs from what Spine would write. Edits to a pack's files are
    /// expected, and are not drift.
    pub fn is_drift(&self) -> bool {
        self.action.is_change() || self.edited && self.topic != Topic::Pack
    }
}
