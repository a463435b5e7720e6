//! `spine decisions renumber`.

use anyhow::Result;
use serde_json::json;

use super::ChangeReport;
use crate::decisions::store;
use crate::project::CommandContext;

pub(super) fn run(context: &CommandContext) -> Result<()> {
    let id_changes =
        store::edit_decisions(&context.open_project()?, |draft, _| Ok(draft.renumber()))?;
    let lines: Vec<_> = id_changes
        .iter()
        .map(|(old_id, new_id)| format!("The later {old_id} is now {new_id}"))
        .collect();
    let message = if lines.is_empty() { "No id is used twice".into() } else { lines.join("\n") };
    let pairs: Vec<_> =
        id_changes.iter().map(|(old_id, new_id)| json!({ "old": old_id, "new": new_id })).collect();
    context.print_report(&ChangeReport { message, details: json!({ "renumbered": pairs }) })
}
