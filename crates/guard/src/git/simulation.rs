//! Simulates the effect of a script's earlier commands on a checkout, which git cannot report
//! before they run.

use std::collections::{BTreeMap, BTreeSet};

use spine_shell::{Checkout, GitCall, ParsedArguments, Word};

use super::pathspec::Pathspecs;
use crate::context::GuardContext;
use crate::{GuardResult, StatusEntry};

#[derive(Default)]
pub(crate) struct SimulatedState {
    /// The branch that the script has switched to.
    pub(super) branch: Option<String>,
    /// The configuration entries that the script has set, with lowercase keys.
    pub(super) config: BTreeMap<String, Word>,
    /// The revisions that the script has merged, rebased onto or reset to.
    pub(super) integrated_revisions: BTreeSet<String>,
    /// The remote-tracking branches of the script's earlier pushes with a lease, if their failure
    /// does not end the script.
    pub(super) leased_branches: BTreeSet<String>,
    staged: Vec<Pathspecs>,
    committed: Vec<Pathspecs>,
    /// Whether the changes that were staged before the script started have been committed.
    is_index_committed: bool,
    /// The paths in stashes that have not been applied.
    stashed: Vec<Pathspecs>,
}

fn matches_change(pathspec_sets: &[Pathspecs], change: &StatusEntry) -> bool {
    pathspec_sets.iter().any(|pathspecs| pathspecs.matches_path(&change.path))
}

impl SimulatedState {
    pub(super) fn len(&self) -> usize {
        [&self.staged, &self.committed, &self.stashed]
            .into_iter()
            .flatten()
            .map(Pathspecs::len)
            .sum()
    }

    pub(super) fn has_staged(&self, change: &StatusEntry) -> bool {
        matches_change(&self.staged, change)
    }

    pub(super) fn has_committed(&self, change: &StatusEntry) -> bool {
        matches_change(&self.committed, change)
            || self.is_index_committed && change.status[1] == b' '
    }

    pub(super) fn has_stashed(&self, change: &StatusEntry) -> bool {
        matches_change(&self.stashed, change)
    }

    /// Records the effects of `subcommand` that determine what a later push overwrites.
    fn record_push_inputs(&mut self, subcommand: &str, arguments: &ParsedArguments) {
        match (subcommand, &arguments.operands[..]) {
            ("config", [.., key, value]) => {
                self.config.insert(key.as_str().to_lowercase(), Word::clone(value));
            }
            ("remote", [verb, name, _]) if *verb == "add" && arguments.has_option("--mirror") => {
                if arguments.get_value("--mirror").is_none_or(|direction| direction == "push") {
                    let key = format!("remote.{}.mirror", name.as_str().to_lowercase());
                    self.config.insert(key, Word::literal("true"));
                }
            }
            ("pull", [remote, branch, ..]) => {
                self.integrated_revisions.insert(format!("{remote}/{branch}"));
            }
            ("pull", _) | ("merge" | "rebase", [])
                if !arguments.has_option("--continue --abort --skip --root") =>
            {
                self.integrated_revisions.insert("@{u}".into());
            }
            ("merge" | "rebase" | "reset", [revision, ..]) => {
                self.integrated_revisions.insert(revision.to_string());
            }
            ("checkout" | "switch", [revision]) if arguments.has_option("-B -C") => {
                self.integrated_revisions.insert(revision.to_string());
            }
            _ => {}
        }
    }
}

pub(super) fn simulate_command(
    context: &mut GuardContext,
    git: &GitCall,
    checkout: &Checkout,
) -> GuardResult {
    let arguments = git.parse_arguments();
    let verb = if git.subcommand == "stash" && arguments.separator_index != Some(0) {
        arguments.get_operand(0)
    } else {
        ""
    };
    let paths = match verb {
        "" => &arguments.operands[..],
        "push" => &arguments.operands[1..],
        _ => &[],
    };
    let pathspecs = match paths {
        [] => Pathspecs::match_all(),
        paths => Pathspecs::new(context, git, checkout, paths)?,
    };
    let state = context.simulated_states.entry(checkout.worktree_root.clone()).or_default();
    state.record_push_inputs(git.subcommand, &arguments);
    match (git.subcommand, verb) {
        _ if arguments.has_option("-p --patch --dry-run") => {}
        ("add", _) if !arguments.has_option("-n -N") => state.staged.push(pathspecs),
        ("commit", _) if !paths.is_empty() || arguments.has_option("-a --all") => {
            state.committed.push(pathspecs)
        }
        ("commit", _) => {
            state.committed.append(&mut state.staged);
            state.is_index_committed = true;
        }
        ("stash", "pop" | "apply" | "branch") => state.stashed.clear(),
        ("stash", "" | "push" | "save") if !arguments.has_option("-S --staged") => {
            state.stashed.push(pathspecs)
        }
        // Committed or staged changes may become unstaged again.
        ("reset", _) if !arguments.has_option("--hard") => {
            (state.staged, state.committed, state.is_index_committed) = Default::default();
        }
        ("branch", _) if let [name] = paths => state.branch = Some(name.as_str().to_owned()),
        ("checkout" | "switch", _) => {
            let new_branch =
                arguments.get_value("-b -B -c -C --cr[eate] --force-c[reate] --orp[han]");
            let existing_branch = paths.first().copied().filter(|name| {
                paths.len() == 1
                    && arguments.separator_index.is_none()
                    && context
                        .system
                        .get_file_kind(&checkout.worktree_root.join(name.as_str()))
                        .is_none()
            });
            if let Some(branch) = new_branch.or(existing_branch) {
                state.branch = Some(branch.as_str().trim_start_matches("origin/").to_owned());
            }
        }
        _ => {}
    }
    Ok(())
}
