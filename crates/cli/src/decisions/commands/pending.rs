//! `spine decisions pending`, `accept`, `dismiss` and `dismiss-all`.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use spine_core::text;
use spine_decisions::learn::{PendingProposal, Proposal, ProposalQueue};
use spine_system::error::CommandError;
use spine_system::ui::{self, BOLD, DIM, Table, paint};
use textwrap::WordSplitter;

use super::ChangeReport;
use crate::decisions::store::{self, DecisionsState};
use crate::project::CommandContext;

/// Two columns of this width fit an 80-column terminal.
const COLUMN_WIDTH: usize = 36;

#[derive(Serialize)]
struct PendingReport {
    pending: Vec<PendingProposal>,
}

pub(super) fn list_items(context: &CommandContext) -> Result<()> {
    let pending = DecisionsState::read(&context.open_project()?)?.pending.items;
    let is_empty = pending.is_empty();
    context.print_report(&PendingReport { pending })?;
    if !is_empty && !context.json {
        ui::print_hint("`spine decisions accept N` applies an item, and `dismiss N` discards it");
    }
    Ok(())
}

pub(super) fn accept_item(context: &CommandContext, number: usize) -> Result<()> {
    let message = store::edit_decisions(&context.open_project()?, |draft, queue| {
        let build_accept_error = |cause| {
            CommandError::new(format!("item {number} cannot be accepted: {cause}"))
                .hint(format!("`spine decisions dismiss {number}` discards it"))
        };
        Ok(take_item(queue, number)?.accept(draft).map_err(build_accept_error)?)
    })?;
    context.print_report(&ChangeReport { message, details: json!({ "accepted": number }) })
}

/// Dismisses the item `number`, or all items if it is `None`.
pub(super) fn dismiss_items(context: &CommandContext, number: Option<usize>) -> Result<()> {
    let items =
        DecisionsState::update(&context.open_project()?, |DecisionsState { pending, .. }| {
            match number {
                Some(number) => Ok(vec![take_item(pending, number)?]),
                None => Ok(std::mem::take(&mut pending.items)),
            }
        })?;
    let numbers: Vec<_> = items.iter().map(|item| item.number).collect();
    let message = format!("Dismissed {}", text::format_count(numbers.len(), "item"));
    context.print_report(&ChangeReport { message, details: json!({ "dismissed": numbers }) })
}

fn take_item(queue: &mut ProposalQueue, number: usize) -> Result<PendingProposal> {
    let not_found_error = CommandError::new(format!("there is no pending item {number}"));
    Ok(queue
        .take(number)
        .ok_or_else(|| not_found_error.hint("`spine decisions pending` lists them"))?)
}

impl fmt::Display for PendingReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let descriptions: Vec<_> = self.pending.iter().map(format_item).collect();
        f.write_str(&if descriptions.is_empty() {
            "Nothing is pending".into()
        } else {
            descriptions.join("\n")
        })
    }
}

fn format_item(PendingProposal { number, date, origin, proposal }: &PendingProposal) -> String {
    let format_change = |old_text, new_text: &str, reason: &str| {
        let reason_line =
            if reason.is_empty() { String::new() } else { format!("   Why: {reason}\n") };
        format_side_by_side(old_text, wrap_text(new_text)) + &reason_line
    };
    let (title, body) = match proposal {
        Proposal::Weakens { id, old: old_text, new: new_text, reason } => {
            (format!("Weakens {id}"), format_change(old_text, new_text, reason))
        }
        Proposal::Contradicts { id, old: old_text, new: new_text, reason } => {
            (format!("Contradicts {id}"), format_change(old_text, new_text, reason))
        }
        Proposal::Check { id, old: old_text, check } => {
            let fields = check.iter().map(|(field, value)| format!("{}: {value}", field.name()));
            (format!("A check for {id}"), format_side_by_side(old_text, fields.collect()))
        }
        Proposal::Error { message } => ("Error".to_owned(), format!("   {message}\n")),
    };
    format!(
        "{number}. {} {}\n{body}",
        paint(BOLD, title),
        paint(DIM, format!("({date}, {origin})"))
    )
}

fn format_side_by_side(old_text: &str, new_lines: Vec<String>) -> String {
    let old_lines = wrap_text(old_text);
    let mut table = Table::with_header(["   Now", "Proposed"]);
    for row_index in 0..old_lines.len().max(new_lines.len()) {
        let get_cell = |lines: &[String]| lines.get(row_index).cloned().unwrap_or_default();
        table.add_row([format!("   {}", get_cell(&old_lines)), get_cell(&new_lines)]);
    }
    table.to_string()
}

fn wrap_text(text: &str) -> Vec<String> {
    let options = textwrap::Options::new(COLUMN_WIDTH)
        .break_words(false)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}
