//! What agents did and changed, and how to revert it. This crate performs no I/O.
//!
//! Hooks append [`Record`]s to one journal per [`Session`]. A record of [`Change`]s gives each
//! path's [`Version`] before and after a tool call, and [`revert`] computes the way back.

mod change;
pub mod effects;
mod journal;
mod object_id;
pub mod rebuildable;
pub mod retention;
pub mod revert;
mod session;
mod status;
pub mod summary;
mod undo_stack;

pub use change::{Change, ChangeSet, FileKind, Head, HeadMove, RawPath, Source, Subject, Version};
pub use journal::{Call, Effect, JournalEvent, Outcome, Record, RevertedChanges};
pub use object_id::{BlobHasher, HashAlgorithm, ObjectId};
pub use session::{CallHistory, Session, Turn};
pub use status::{SessionState, SessionStatus, StopReason};
pub use undo_stack::UndoStack;
