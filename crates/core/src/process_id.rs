//! The identity of a process, which remains unique when its pid is reused.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct ProcessId {
    /// The host and the pid namespace in which `pid` is valid.
    pub scope: String,
    pub pid: u32,
    /// The start time, in a platform-specific format that is only compared for equality.
    pub start_time: String,
}
