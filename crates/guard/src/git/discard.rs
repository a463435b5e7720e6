//! Checks git commands that discard uncommitted changes. Each is denied only if such changes exist.

use spine_core::text;
use spine_shell::{Checkout, Command, GitCall, ParsedArguments, RedirectKind, Word};

use super::SimulatedState;
use super::pathspec::Pathspecs;
use crate::context::GuardContext;
use crate::{GuardResult, StatusEntry, rules};

const FORCE_OPTIONS: &str = "-f --f[orce] --di[scard-changes]";

/// The files that a call overwrites.
struct Overwrite<'a> {
    /// `None` for all files.
    paths: Option<Vec<&'a Word>>,
    /// Whether the content comes from the index, in which case staged changes are preserved.
    is_from_index: bool,
}

pub(super) fn check_command(
    context: &GuardContext,
    command: &Command,
    git: &GitCall,
    checkout: &Checkout,
) -> GuardResult {
    let arguments = git.parse_arguments();
    let initial_state = SimulatedState::default();
    let state = context.simulated_states.get(&checkout.worktree_root).unwrap_or(&initial_state);
    if git.subcommand == "stash" {
        return check_stash_drop(context, arguments.get_operand(0), checkout, state);
    }
    // With `--patch` and no standard input, git changes nothing.
    let is_unanswered_prompt = arguments.has_option("-p --patch") && command.input.is_none();
    let is_path = |word: &Word| {
        git.resolve_path(word).is_some_and(|path| context.system.get_file_kind(&path).is_some())
    };
    let overwrite = match git.subcommand {
        "show" | "cat-file" => find_redirect_overwrite(command, &arguments),
        "apply" => find_reverse_patch_overwrite(context, command, &arguments),
        subcommand => find_overwrite(subcommand, &arguments, is_path),
    };
    let Some(Overwrite { paths, is_from_index }) = overwrite else { return Ok(()) };
    if is_unanswered_prompt || !context.settings.is_enabled(&rules::DISCARD_CHANGES) {
        return Ok(());
    }
    let pathspecs = match &paths {
        Some(paths) => Pathspecs::new(context, git, checkout, paths)?,
        None => Pathspecs::match_all(),
    };
    if pathspecs.len() == 0 {
        return Ok(());
    }
    let changes = context.list_changes(&checkout.worktree_root, &rules::DISCARD_CHANGES)?;
    context.consume_steps((1 + changes.len()) * (pathspecs.len() + state.len()))?;
    let is_lost = |change: &&StatusEntry| {
        let has_unsaved_content = match is_from_index {
            true => change.is_unstaged_edit() && !state.has_staged(change),
            false => {
                change.is_edit() && !(paths.is_some() && change.is_conflict())
                    || change.is_untracked() && state.has_staged(change)
            }
        };
        has_unsaved_content
            && !state.has_committed(change)
            && !state.has_stashed(change)
            && pathspecs.matches_path(&change.path)
            && !(matches!(git.subcommand, "reset" | "checkout" | "restore")
                && context.system.is_own_saved_work(&checkout.worktree_root, change, is_from_index))
    };
    let mut lost_changes = changes.iter().filter(is_lost);
    let Some(first_change) = lost_changes.next() else { return Ok(()) };
    let suffix = match lost_changes.count() {
        0 => String::new(),
        remaining_count => format!(" and {}", text::format_count(remaining_count, "other file")),
    };
    context.deny(
        &rules::DISCARD_CHANGES,
        format!("it would discard the uncommitted changes to {}{suffix}", first_change.path),
    )
}

fn find_overwrite<'a>(
    subcommand: &str,
    arguments: &ParsedArguments<'a>,
    is_path: impl Fn(&Word) -> bool,
) -> Option<Overwrite<'a>> {
    let overwrite_all = Some(Overwrite { paths: None, is_from_index: false });
    let overwrite_paths = |paths: &[&'a Word], is_from_index| {
        let paths = (!arguments.has_option("--pathspec-fr[om-file] -a --all --stdin"))
            .then(|| paths.to_vec());
        Some(Overwrite { paths, is_from_index })
    };
    match subcommand {
        "reset" if arguments.is_enabled("--ha[rd]", "--soft --mixed --keep --merge") => {
            overwrite_all
        }
        "read-tree" if arguments.has_option("--reset") && arguments.has_option("-u") => {
            overwrite_all
        }
        "switch" if arguments.is_enabled(FORCE_OPTIONS, "--no-force") => overwrite_all,
        "checkout-index"
            if arguments.has_option(FORCE_OPTIONS) && !arguments.has_option("--prefix") =>
        {
            overwrite_paths(&arguments.operands, true)
        }
        "restore"
            if arguments.has_option("-W --w[orktree]")
                || !arguments.has_option("-S --st[aged]") =>
        {
            overwrite_paths(
                &arguments.operands,
                !arguments.has_option("-s -S --so[urce] --st[aged]"),
            )
        }
        "checkout" => {
            let creates_branch = arguments.has_option("-b -B --orp[han] --detach");
            match (arguments.separator_index, &arguments.operands[..]) {
                (Some(separator_index), operands) if separator_index < operands.len() => {
                    overwrite_paths(&operands[separator_index..], separator_index == 0)
                }
                _ if arguments.has_option("--pathspec-fr[om-file]") => {
                    overwrite_paths(&[], arguments.operands.is_empty())
                }
                (_, []) if arguments.has_option("-p --patch") => overwrite_all,
                (_, []) if arguments.has_option(FORCE_OPTIONS) => overwrite_all,
                (_, [operand]) if arguments.has_option(FORCE_OPTIONS) && !is_path(operand) => {
                    overwrite_all
                }
                _ if creates_branch || arguments.separator_index.is_some() => None,
                // A branch name matches no changed file, so it can be treated as a path.
                (_, [_]) => overwrite_paths(&arguments.operands, true),
                (_, []) => None,
                (_, operands) => overwrite_paths(operands, false),
            }
        }
        _ => None,
    }
}

/// Returns the files that `git show HEAD:file > file` overwrites.
fn find_redirect_overwrite<'a>(
    command: &'a Command,
    arguments: &ParsedArguments,
) -> Option<Overwrite<'a>> {
    let write_redirects =
        command.redirects.iter().filter(|redirect| redirect.kind == RedirectKind::Write);
    let paths = write_redirects
        .map(|word| &word.target)
        .filter(|word| word.as_known_str().is_some())
        .collect();
    let shows_file = arguments.operands.iter().any(|operand| operand.as_str().contains(':'));
    shows_file.then_some(Overwrite { paths: Some(paths), is_from_index: true })
}

/// Returns the files that `git diff | git apply -R` overwrites. A patch written to a file is not a
/// loss, because the file preserves the changes.
fn find_reverse_patch_overwrite<'a>(
    context: &GuardContext<'a>,
    apply: &Command,
    arguments: &ParsedArguments,
) -> Option<Overwrite<'a>> {
    let source_index = apply.input.as_ref()?.source()?;
    let is_piped =
        std::ptr::eq(context.commands.get(source_index + 1)?, apply) && apply.redirects.is_empty();
    let diff = context.commands[source_index]
        .as_git_call()
        .filter(|git| git.subcommand == "diff")?
        .parse_arguments();
    let is_reversed =
        arguments.has_option("-R --reverse") && !arguments.has_option("--cached --check --stat");
    // Any other commit name matches no file.
    let paths: Vec<_> =
        diff.operands.iter().copied().filter(|operand| *operand != "HEAD").collect();
    let is_from_index = paths.len() == diff.operands.len();
    (is_piped && is_reversed && !diff.has_option("--cached --staged"))
        .then(|| Overwrite { paths: (!paths.is_empty()).then_some(paths), is_from_index })
}

/// Checks `git reflog expire`, because the stash list is a reflog.
pub(super) fn check_reflog_expiry(
    context: &GuardContext,
    git: &GitCall,
    checkout: &Checkout,
) -> GuardResult {
    let arguments = git.parse_arguments();
    let expires_all =
        arguments.get_value("--expire").is_some_and(|time| time == "now" || time == "all");
    let includes_stash =
        arguments.has_option("--all") || arguments.get_operand(1).ends_with("stash");
    if expires_all
        && includes_stash
        && !arguments.has_option("-n --dry-run")
        && context.system.has_stash(&checkout.worktree_root)
    {
        context.deny(&rules::STASH_CLEAR, "it would drop every stash")?;
    }
    Ok(())
}

fn check_stash_drop(
    context: &GuardContext,
    verb: &str,
    checkout: &Checkout,
    state: &SimulatedState,
) -> GuardResult {
    let rule = &rules::STASH_CLEAR;
    if verb == "clear" && context.system.has_stash(&checkout.worktree_root) {
        context.deny(rule, "it would drop every stash")?;
    }
    // Dropping one older stash is deliberate, and git prints the commit id needed to restore it.
    if matches!(verb, "clear" | "drop") && state.len() > 0 {
        let changes = context.list_changes(&checkout.worktree_root, rule)?;
        context.consume_steps((1 + changes.len()) * state.len())?;
        if changes.iter().any(|change| {
            change.is_edit() && state.has_stashed(change) && !state.has_committed(change)
        }) {
            context.deny(rule, "it would drop the changes that it has just stashed")?;
        }
    }
    Ok(())
}
