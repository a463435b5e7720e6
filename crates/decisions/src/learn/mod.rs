//! Builds the prompts that extract decisions with a model, and applies the response as untrusted
//! input.

mod pending;
pub mod prompt;
mod response;
pub mod seed;
#[cfg(test)]
mod tests;

pub use pending::{PendingProposal, Proposal, ProposalQueue};
pub use response::{Finding, Label, parse_findings};

use crate::file::DocumentEditor;
use crate::{Check, Field, Keywords, Kind};

/// A check's fields as owned values, which do not borrow from the source text.
pub type Fields = Vec<(Field, String)>;

fn to_check(fields: &Fields) -> Check<'_> {
    fields.iter().map(|(field, value)| (*field, value.as_str())).collect()
}

/// The maximum number of proposals that one model response may add to the queue.
const MAX_PROPOSAL_COUNT: usize = 10;

/// Adds new entries and reinforces existing ones. Returns the changes that need user approval.
/// `origin` may have at most `max_entry_count` entries, including existing ones.
pub fn apply_findings(
    editor: &mut DocumentEditor,
    findings: Vec<Finding>,
    origin: &str,
    max_entry_count: usize,
) -> Vec<Proposal> {
    let mut proposals = Vec::new();
    for finding in findings {
        let proposal = match &finding.label {
            Label::New(kind) => add_entry(editor, *kind, &finding, origin, max_entry_count),
            Label::Strengthens(id) | Label::Weakens(id) | Label::Contradicts(id) => {
                apply_to_existing(editor, id, &finding, origin)
            }
        };
        proposals.extend(proposal.filter(|_| proposals.len() < MAX_PROPOSAL_COUNT));
    }
    proposals
}

fn add_entry(
    editor: &mut DocumentEditor,
    kind: Kind,
    finding: &Finding,
    origin: &str,
    max_entry_count: usize,
) -> Option<Proposal> {
    let (entries, keywords) = (editor.parse_document().entries, Keywords::from_text(&finding.text));
    let is_duplicate =
        entries.iter().any(|entry| Keywords::from_text(entry.statement()).is_similar_to(&keywords));
    if is_duplicate
        || entries.iter().filter(|entry| entry.origin == origin).count() >= max_entry_count
    {
        return None;
    }
    let id = editor.add(kind, origin, &finding.text);
    let paths = finding.check.iter().filter(|(field, _)| *field == Field::Paths);
    editor.add_check(&id, &paths.map(|(field, glob)| (*field, glob.as_str())).collect());
    propose_check(editor, &id, finding)
}

fn apply_to_existing(
    editor: &mut DocumentEditor,
    id: &str,
    finding: &Finding,
    origin: &str,
) -> Option<Proposal> {
    let document = editor.parse_document();
    let Some(entry) = document.find(id) else {
        let message = format!("the model referred to {id}, which does not exist: {}", finding.text);
        return Some(Proposal::Error { message });
    };
    let (id, old, new) = (entry.id.to_owned(), entry.statement().to_owned(), finding.text.clone());
    let reason = finding.reason.clone();
    match finding.label {
        Label::Weakens(_) => Some(Proposal::Weakens { id, old, new, reason }),
        Label::Contradicts(_) => Some(Proposal::Contradicts { id, old, new, reason }),
        // A session cannot reinforce an entry that it added itself.
        _ if entry.origin == origin => None,
        _ => {
            editor.reinforce(&id);
            propose_check(editor, &id, finding)
        }
    }
}

fn propose_check(editor: &DocumentEditor, id: &str, finding: &Finding) -> Option<Proposal> {
    let document = editor.parse_document();
    let entry = document.find(id).filter(|entry| !entry.check.is_enforced())?;
    let is_new = |(field, value): &&(Field, String)| {
        !entry.check.get(*field).any(|existing_value| existing_value == value)
    };
    let check: Fields = finding.check.iter().filter(is_new).cloned().collect();
    let (id, old) = (id.to_owned(), entry.statement().to_owned());
    to_check(&check).is_enforced().then_some(Proposal::Check { id, old, check })
}
