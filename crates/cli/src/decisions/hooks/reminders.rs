//! Shows each decision to each agent once per session, at the first event where its tool can add
//! context.

use std::collections::BTreeSet;

use anyhow::Result;
use spine_core::hook::{Action, Stage, Verdict};
use spine_core::{hash, text};
use spine_decisions::file::FILE_NAME;
use spine_decisions::{Document, brief, lint};

use crate::decisions::store::DecisionsState;
use crate::hook::HookContext;

/// Returns a verdict that adds the global decisions and those for the event's files as context,
/// except those already shown.
pub(super) fn build_reminder(context: &HookContext, document: &Document) -> Verdict {
    let can_add_context = match context.event.stage {
        Stage::SessionStart => context.capabilities.context_at_start,
        Stage::PreTool => context.capabilities.context_before_tool,
        _ => context.capabilities.context_after_tool,
    };
    if !can_add_context || document.entries.is_empty() {
        return Verdict::allow();
    }
    // If the session state cannot be saved, a decision is shown again and the call does not fail.
    let (session, file_name) = (context.open_session().ok(), build_state_file_name(context));
    let mut shown_ids: BTreeSet<String> =
        session.as_ref().and_then(|session| session.read(&file_name).ok()).unwrap_or_default();
    let paths = list_event_paths(context);
    let unshown_entries = document.entries.iter().filter(|entry| !shown_ids.contains(entry.id));
    let applicable_entries: Vec<_> =
        unshown_entries.filter(|entry| brief::applies_to(entry, &paths)).collect();
    let Some(text) =
        brief::render(applicable_entries.iter().copied(), context.project.config.decisions.budget)
    else {
        return Verdict::allow();
    };
    shown_ids.extend(applicable_entries.iter().map(|entry| entry.id.to_owned()));
    let _ = session.map(|session| session.write(&file_name, &shown_ids));
    Verdict::context(text)
}

/// Shows all applicable decisions again, because a session-start event also follows a context
/// compaction. Adds notices for lint errors and pending items.
pub(super) fn handle_session_start(context: &HookContext, document: &Document) -> Result<Verdict> {
    if document.entries.is_empty()
        && (document.diagnostics.is_empty() || !document.is_decisions_file())
    {
        return Ok(Verdict::allow());
    }
    context.open_session()?.remove(&build_state_file_name(context))?;
    let mut verdict = build_reminder(context, document);
    if let Some(error) = lint::find_errors(document).first() {
        let (line, message) = (error.line, &error.message);
        verdict
            .notices
            .push(format!("Spine: {FILE_NAME}:{line}: {message}. See `spine decisions check`."));
    }
    match DecisionsState::read(&context.project).map(|state| state.pending.items.len()) {
        Ok(0) => {}
        Ok(pending_count) => verdict.notices.push(format!(
            "Spine: `spine decisions pending` has {} for you.",
            text::format_count(pending_count, "item")
        )),
        Err(error) => verdict.notices.push(format!("Spine: {error:#}")),
    }
    Ok(verdict)
}

/// Returns the name of the file that records the shown decisions. A subagent has its own, because
/// it may share its parent's session but not its context.
fn build_state_file_name(context: &HookContext) -> String {
    let subagent_hash = context.event.agent_id.as_ref().map(hash::hash_to_file_name);
    format!("decisions-told{}", subagent_hash.unwrap_or_default())
}

fn list_event_paths(context: &HookContext) -> Vec<String> {
    let paths = match &context.event.action {
        Some(Action::Read { path, .. }) => vec![path],
        _ => context.event.changes().iter().map(|change| change.destination()).collect(),
    };
    paths
        .into_iter()
        .filter_map(|path| context.project.to_relative_path(&context.resolve_path(path)))
        .collect()
}
