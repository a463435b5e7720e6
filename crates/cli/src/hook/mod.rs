//! What policies share: their interface, the context of an event, session state and the log.

mod context;
pub(crate) mod log;
mod policy;
mod session;

pub(crate) use context::HookContext;
pub(crate) use policy::{DryRunMode, PersonalSetupMode, Policy, enable_if};
pub(crate) use session::Session;
