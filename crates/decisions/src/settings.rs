//! The `[decisions]` section of `spine.toml`.

use schemars::JsonSchema;
use serde::Deserialize;

/// SPINE.md and its checks.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether hooks add the decisions to an agent's context and enforce their checks.
    pub enabled: bool,
    /// Whether a model extracts new decisions from each session's changes.
    pub learn: bool,
    /// The maximum number of entries that one session may add automatically.
    pub max_per_session: usize,
    /// The maximum length, in characters, of the decisions sent to a model at one time.
    pub budget: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { enabled: true, learn: true, max_per_session: 3, budget: 6000 }
    }
}
