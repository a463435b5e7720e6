//! Checks git commands for data loss, taking earlier commands in the script into account.

mod clean;
mod discard;
mod pathspec;
mod prune;
mod push;
mod scratch;
mod simulation;
mod unseen_commits;
mod worktrees;

use spine_shell::Command;

use crate::GuardResult;
use crate::context::GuardContext;
pub(crate) use scratch::ScratchRepositories;
pub(crate) use simulation::SimulatedState;

#[rustfmt::skip]
const CHECKED_SUBCOMMANDS: &[&str] = &[
    "push", "branch", "update-ref", "reset", "checkout", "switch", "restore", "checkout-index",
    "read-tree", "stash", "clean", "rm", "worktree", "add", "commit", "show", "cat-file", "apply",
    "reflog", "gc", "prune", "repack", "filter-repo", "config", "remote", "pull", "merge", "rebase",
];
#[rustfmt::skip]
const DISCARDING_SUBCOMMANDS: &[&str] = &[
    "reset", "checkout", "switch", "restore", "checkout-index", "read-tree", "stash", "show",
    "cat-file", "apply",
];

pub(crate) fn check_command(context: &mut GuardContext, command: &Command) -> GuardResult {
    let Some(git) = command.as_git_call() else { return Ok(()) };
    scratch::record_command(context, &git)?;
    // A push from a scratch repository can still overwrite a real remote.
    if !CHECKED_SUBCOMMANDS.contains(&git.subcommand)
        || git.subcommand != "push" && context.scratch_repositories.contains(&git)
    {
        return Ok(());
    }
    if matches!(git.subcommand, "config" | "remote" | "pull" | "merge" | "rebase")
        && !context.has_git_subcommand(&["push"])
    {
        return Ok(());
    }
    // These subcommands matter only to a later discard, and most scripts have none.
    if matches!(git.subcommand, "add" | "commit")
        && !context.has_git_subcommand(DISCARDING_SUBCOMMANDS)
    {
        return Ok(());
    }
    if matches!(git.subcommand, "show" | "cat-file") && command.write_targets().next().is_none() {
        return Ok(());
    }
    // A directory that does not exist yet will be a new clone, without unsaved changes.
    let directory = git.cwd.as_deref().filter(|cwd| context.system.is_directory(cwd));
    let checkout = directory.and_then(|directory| context.find_checkout(directory));
    match (git.subcommand, checkout.as_deref()) {
        ("push", checkout) => push::check_command(context, command, &git, checkout),
        ("branch", Some(checkout)) if git.parse_arguments().has_option("-m -M --mo[ve]") => {
            simulation::simulate_command(context, &git, checkout)
        }
        ("branch" | "update-ref", _) => push::check_local_deletion(context, &git),
        ("worktree", checkout) => worktrees::check_command(context, &git, checkout),
        ("gc" | "prune" | "repack" | "filter-repo", _) => prune::check_command(context, &git),
        (_, None) => Ok(()),
        ("clean" | "rm", Some(checkout)) => clean::check_command(context, &git, checkout),
        ("reflog", Some(checkout)) => {
            discard::check_reflog_expiry(context, &git, checkout)?;
            prune::check_command(context, &git)
        }
        ("config" | "remote" | "pull" | "merge" | "rebase", Some(checkout)) => {
            simulation::simulate_command(context, &git, checkout)
        }
        ("show" | "cat-file" | "apply", Some(checkout)) => {
            discard::check_command(context, command, &git, checkout)
        }
        (_, Some(checkout)) => {
            discard::check_command(context, command, &git, checkout)?;
            simulation::simulate_command(context, &git, checkout)
        }
    }
}
