//! The `[work]` section of `spine.toml`.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::Deserialize;

/// Increments, claims and handoffs.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether `AGENTS.md` describes the task loop, and hooks summarize work for new sessions,
    /// renew claims and run auto mode. The commands work either way.
    pub enabled: bool,
    /// Which checkouts a claim is shared with.
    pub claims: Sharing,
    /// The remote that stores claims and handoffs. Defaults to the remote that `git push` uses.
    pub remote: Option<String>,
    /// The ref on the remote that stores the claims. A name outside `refs/` is a branch.
    pub board: String,
    /// The timeout for the remote, in seconds, after which a claim is local only. `handoff` and
    /// `pickup` wait eight times as long.
    pub remote_seconds: NonZeroU32,
    /// How many minutes a claim remains valid after its holder's last activity. Defaults to 120.
    pub lease_minutes: Option<NonZeroU32>,
    /// The commands that `spine verify` runs. By default they are detected from the project's
    /// files.
    pub verify: Vec<String>,
    /// The timeout, in minutes, for a task's test or one command of `spine verify`.
    pub test_minutes: NonZeroU32,
    /// The GitHub repository, as `owner/name`, that `spine tracker` mirrors work to.
    pub tracker: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            enabled: true,
            claims: Sharing::Shared,
            remote: None,
            board: "refs/spine/board".to_owned(),
            remote_seconds: const { NonZeroU32::new(4).unwrap() },
            lease_minutes: None,
            verify: Vec::new(),
            test_minutes: const { NonZeroU32::new(20).unwrap() },
            tracker: None,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum Sharing {
    /// With every clone, through the remote. If the remote is unreachable, the claim is local and
    /// Spine reports that.
    Shared,
    /// With every clone. If the remote is unreachable, the claim fails.
    Strict,
    /// With the worktrees of this clone only.
    Local,
}
