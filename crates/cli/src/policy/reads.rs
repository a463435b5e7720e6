//! Denies reading a very large file in full.

use anyhow::Result;
use spine_core::hook::{Action, Trigger, Verdict};
use spine_policy::reads::{self, DEFAULT_MAX_BYTES};

use crate::hook::{HookContext, Policy, enable_if};

pub(super) const POLICY: Policy = Policy::new(
    "read-guard",
    |config| {
        let is_enabled = config.policies.read_guard.bytes_or(DEFAULT_MAX_BYTES).is_some();
        enable_if(is_enabled, &[Trigger::BeforeRead, Trigger::BeforeShell])
    },
    evaluate_tool_call,
);

fn evaluate_tool_call(context: &HookContext) -> Result<Verdict> {
    let max_bytes = context
        .project
        .config
        .policies
        .read_guard
        .bytes_or(DEFAULT_MAX_BYTES)
        .unwrap_or(usize::MAX);
    let paths = match &context.event.action {
        // A subagent is exempt, because it has its own context window.
        _ if context.event.is_subagent => Vec::new(),
        Some(Action::Read { path, has_range: false }) if !reads::is_image(path) => {
            vec![context.resolve_path(path)]
        }
        _ => context.commands()?.iter().flat_map(reads::list_printed_files).collect(),
    };
    let oversized_file = paths.iter().find_map(|path| {
        let size = path.metadata().ok().filter(|metadata| metadata.is_file())?.len();
        (size > max_bytes as u64).then_some((path.display(), size))
    });
    Ok(oversized_file.map_or_else(Verdict::allow, |(path, size)| {
        Verdict::deny(format!(
            "{path} has {size} bytes, and the limit for a full read is {max_bytes}. Search it, read a range of \
             lines, or delegate it to a subagent."
        ))
    }))
}
