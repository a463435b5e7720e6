//! The differences between the tools' settings and the repository's, with secrets redacted.

use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use spine_core::secrets;
use spine_core::tools::AgentTool;
use spine_setup::settings::Difference;
use spine_system::ui::{self, Table};

use super::{DifferingFile, find_differing_files};
use crate::setup::disk;
use crate::setup::plan::read_lock;
use crate::setup::writer::InstallRoot;

#[derive(Serialize)]
pub(super) struct SettingsComparison {
    pub(super) files: Vec<DifferingFile>,
}

impl SettingsComparison {
    pub(super) fn new(root: &Path, tools: &[&'static AgentTool]) -> Result<Self> {
        let mut files = find_differing_files(
            tools,
            &disk::open_tree(root),
            &read_lock(&InstallRoot::for_machine()?)?,
        )?;
        for difference in files.iter_mut().flat_map(|file| &mut file.differences) {
            let name = difference.key.last().map_or("", String::as_str);
            difference
                .machine
                .iter_mut()
                .chain([&mut difference.repository])
                .for_each(|value| redact_secrets(name, value));
        }
        Ok(Self { files })
    }
}

/// Redacts the secrets in `value`. `name` is its key, since some secrets are recognizable only by
/// their key.
fn redact_secrets(name: &str, value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(|value| redact_secrets(name, value)),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, value)| redact_secrets(name, value))
        }
        Value::String(text)
            if secrets::redact_secrets(&format!("{name}={text}")).contains(secrets::REDACTED) =>
        {
            *text = secrets::REDACTED.to_owned();
        }
        _ => {}
    }
}

impl fmt::Display for SettingsComparison {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for file in &self.files {
            let mut table = Table::with_header(["  Key", "On this machine", "In the repository"]);
            for Difference { key, repository, machine } in &file.differences {
                let machine_value =
                    machine.as_ref().map_or("(not set)".to_owned(), Value::to_string);
                table.add_row([
                    format!("  {}", key.join(".")),
                    machine_value,
                    repository.to_string(),
                ]);
            }
            writeln!(f, "{}\n{table}", ui::paint(ui::BOLD, file.path.display()))?;
        }
        match self.files.len() {
            0 => write!(f, "The tools' settings have all of the repository's values."),
            _ => write!(f, "`spine settings apply` writes the repository's values."),
        }
    }
}
