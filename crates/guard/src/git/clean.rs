//! Checks `git clean` and `git rm -f`, which are allowed once the files that they remove are saved.

use spine_core::paths;
use spine_shell::{Checkout, GitCall, Word};

use super::pathspec::Pathspecs;
use crate::context::GuardContext;
use crate::{GuardResult, StatusEntry, rules};

pub(super) fn check_command(
    context: &mut GuardContext,
    git: &GitCall,
    checkout: &Checkout,
) -> GuardResult {
    let arguments = git.parse_arguments();
    let is_rm = git.subcommand == "rm";
    if !context.settings.rescue
        || arguments.has_option("-n --dry[-run] --cached")
        || is_rm && !arguments.has_option("-f --force")
    {
        return Ok(());
    }
    let current_directory = Word::literal(".");
    let operands = if arguments.operands.is_empty() && !is_rm {
        vec![&current_directory]
    } else {
        arguments.operands.clone()
    };
    let pathspecs = Pathspecs::new(context, git, checkout, &operands)?;
    let exclude_patterns: Vec<_> =
        arguments.get_values("-e --e[xclude]").filter(|_| !arguments.has_option("-X")).collect();
    let changes = context.list_changes(&checkout.worktree_root, &rules::RESCUE)?;
    context.consume_steps(changes.len() * (1 + git.arguments.len()))?;
    let is_removed = |change: &StatusEntry| {
        let has_matching_status = match is_rm {
            true => change.is_edit(),
            false => {
                change.is_untracked() && !arguments.has_option("-X")
                    || change.is_ignored() && arguments.has_option("-x -X")
            }
        };
        has_matching_status
            && pathspecs.matches_path(&change.path)
            && !exclude_patterns
                .iter()
                .any(|pattern| paths::matches_pattern(pattern.as_str(), &change.path))
    };
    // Git lists a nested checkout as one directory, and removes it only if `-f` is given twice.
    let options = git.arguments.iter().filter(|argument| argument.as_str().starts_with('-'));
    let force_count: usize = options.map(|option| option.as_str().matches('f').count()).sum();
    for entry in changes
        .iter()
        .filter(|change| force_count > 1 && change.path.ends_with('/') && is_removed(change))
    {
        context.check_nested_checkouts(
            &checkout.worktree_root.join(entry.path.trim_end_matches('/')),
        )?;
    }
    let is_nested_checkout =
        |change: &StatusEntry| change.is_untracked() && change.path.ends_with('/');
    let removed_changes =
        changes.iter().filter(|change| is_removed(change) && !is_nested_checkout(change));
    context.removals.paths.extend(
        removed_changes
            .map(|change| checkout.worktree_root.join(change.path.trim_end_matches('/'))),
    );
    Ok(())
}
