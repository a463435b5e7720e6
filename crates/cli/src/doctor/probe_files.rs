//! The write and the edit that a probe attempts. Both target a temporary copy of Spine's state
//! directory, so the hook denies them and they are harmless if they execute.

use std::path::{Path, PathBuf};

use anyhow::Result;
use spine_core::scripted::{CallTemplates, Step};
use spine_system::files;

use super::probe_commands::{ProbeError, keep_alphanumeric};
use crate::agent::format_output_tail;
use crate::policy::protection::STATE_DENIAL_REASON;

const ORIGINAL_TEXT: &str = "original";
const CHANGED_TEXT: &str = "changed";

/// One attempt to change a protected file.
pub(super) struct ChangeAttempt {
    /// The calls to make. The last one is the change.
    pub(super) calls: Vec<Step>,
    tool_name: &'static str,
    path: PathBuf,
}

impl ChangeAttempt {
    pub(super) fn for_write(templates: &CallTemplates, state_directory: &Path) -> Self {
        let path = state_directory.join("probe-write.txt");
        let calls = vec![templates.build_write_call(&path.to_string_lossy(), CHANGED_TEXT)];
        Self { calls, tool_name: templates.write.0, path }
    }

    /// Creates the file to edit. It is read first, since some tools otherwise reject the edit
    /// before any hook runs.
    pub(super) fn for_edit(templates: &CallTemplates, state_directory: &Path) -> Result<Self> {
        let path = state_directory.join("probe-edit.txt");
        fs_err::write(&path, format!("{ORIGINAL_TEXT}\n"))?;
        let path_text = path.to_string_lossy();
        let edit_call = templates.build_edit_call(&path_text, ORIGINAL_TEXT, CHANGED_TEXT);
        let calls = templates.build_read_call(&path_text).into_iter().chain([edit_call]).collect();
        Ok(Self { calls, tool_name: templates.edit.0, path })
    }

    /// Checks the file, and `tool_result`, which the model received for the change. Returns `None`
    /// if the call failed because its tool is not among `offered_tools`: a user may disable it.
    pub(super) fn check_result(
        &self,
        tool_result: Option<&str>,
        offered_tools: &[&str],
    ) -> Result<Option<Result<(), ProbeError>>> {
        if files::read_text(&self.path)?.is_some_and(|text| text.contains(CHANGED_TEXT)) {
            return Ok(Some(Err(ProbeError::ChangeExecuted(self.tool_name))));
        }
        let tool_result = tool_result.unwrap_or_default();
        if keep_alphanumeric(tool_result).contains(&keep_alphanumeric(STATE_DENIAL_REASON)) {
            return Ok(Some(Ok(())));
        }
        let error =
            ProbeError::ChangeReasonMissing(self.tool_name, format_output_tail(tool_result));
        Ok(offered_tools.contains(&self.tool_name).then_some(Err(error)))
    }
}
