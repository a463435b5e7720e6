//! Truncates long command output for the model, and saves the full output to a file.

use anyhow::Result;
use spine_core::hash;
use spine_core::hook::{Trigger, Verdict};
use spine_policy::trim::{self, DEFAULT_MAX_BYTES};
use spine_system::files;

use crate::hook::{HookContext, Policy, enable_if};

pub(super) const POLICY: Policy = Policy::new(
    "trim-output",
    |config| {
        enable_if(
            config.policies.trim_output.bytes_or(DEFAULT_MAX_BYTES).is_some(),
            &[Trigger::AfterShell],
        )
    },
    evaluate_event,
);

fn evaluate_event(context: &HookContext) -> Result<Verdict> {
    let max_bytes = context
        .project
        .config
        .policies
        .trim_output
        .bytes_or(DEFAULT_MAX_BYTES)
        .unwrap_or(usize::MAX);
    let output = context.event.outcome.as_ref().map_or("", |outcome| &outcome.output);
    if !context.capabilities.can_replace_output || output.len() <= max_bytes {
        return Ok(Verdict::allow());
    }
    let full_output_path = context
        .open_session()?
        .prepare_path(&format!("output-{}.txt", hash::hash_to_file_name(output)))?;
    let truncated_output =
        trim::truncate_output(output, max_bytes, &full_output_path.display().to_string());
    if truncated_output.is_some() {
        files::write(&full_output_path, output)?;
    }
    Ok(Verdict { output: truncated_output, ..Verdict::allow() })
}
