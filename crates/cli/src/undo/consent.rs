//! Asks the user before an agent's own `undo`, `redo` or `rescue restore` changes a protected file or
//! another session's work.

use anyhow::Result;
use clap::Parser;
use spine_core::hook::Verdict;
use spine_history::Subject;
use spine_policy::modified_paths::{Modification, ModificationKind};
use spine_shell::{Command, Syntax, Word};
use spine_system::files;

use super::UndoCommand;
use super::plan::Plan;
use super::rescue::RescueCommand;
use crate::history::Recorder;
use crate::hook::HookContext;
use crate::policy;

/// The part of Spine's command line that can restore files.
#[derive(Parser)]
struct RestoreCommandLine {
    #[arg(long, global = true)]
    json: bool,
    #[arg(long, short, global = true)]
    verbose: bool,
    #[command(subcommand)]
    command: UndoCommand,
}

/// Returns the verdict on the restoring commands of the call in `context`.
pub(super) fn check_restore_commands(
    context: &HookContext,
    recorder: &mut Recorder,
    session_name: &str,
) -> Verdict {
    let commands = context.commands().unwrap_or_default();
    let restore_commands: Vec<_> =
        commands.iter().filter(|command| is_restore_command(command)).collect();
    let plan = match restore_commands[..] {
        _ if !context.project.config.policies.protect => return Verdict::allow(),
        [] => return Verdict::allow(),
        [command] => plan_command(recorder, command),
        _ => None,
    };
    let ask_user = |reason: &str| match context.capabilities.can_ask {
        true => Verdict::ask(format!("This {reason}, so it needs the user's consent.")),
        false => Verdict::deny(format!("This {reason}, so only the user may run it. Ask them to.")),
    };
    match plan {
        None => ask_user("restores files that cannot be determined before it runs"),
        // The command will fail in the same way, and report why.
        Some(Err(_)) => Verdict::allow(),
        Some(Ok(plan))
            if plan.session_names.iter().any(|name| name != session_name)
                && !plan.steps.is_empty() =>
        {
            ask_user("reverts the work of another session")
        }
        Some(Ok(plan)) => {
            let files = plan.steps.iter().filter(|step| step.subject == Subject::File);
            let modifications =
                files.map(|step| Modification::new(step.path.0.clone(), ModificationKind::Write));
            policy::check_protected_changes(context, modifications.collect()).unwrap_or_default()
        }
    }
}

fn is_restore_command(command: &Command) -> bool {
    matches!(command.program(), "spine" | "spine-agents") && {
        let arguments = command.parse_arguments(Syntax::new("--dir"));
        matches!(
            (arguments.get_operand(0), arguments.get_operand(1)),
            ("undo" | "redo", _) | ("rescue", "restore")
        ) && !arguments.has_option("-h --help --dry-run")
    }
}

/// Plans `command`. Returns `None` if its arguments or its checkout are not known.
fn plan_command(recorder: &mut Recorder, command: &Command) -> Option<Result<Plan>> {
    let words: Vec<_> = command.words.iter().map(Word::as_known_str).collect::<Option<_>>()?;
    let directory = files::resolve_symlinks(command.cwd.as_deref()?);
    let repo = spine_system::Repo::discover(&directory).ok()?;
    if !directory.starts_with(&recorder.history.root)
        || repo.is_some_and(|repo| repo.worktree_root != recorder.history.root)
    {
        return None;
    }
    match RestoreCommandLine::try_parse_from(words).ok()?.command {
        UndoCommand::Undo(args) => Some(args.plan(recorder, &directory).map(|(plan, _)| plan)),
        UndoCommand::Redo(_) => Some(super::commands::plan_redo(recorder)),
        UndoCommand::Rescue(RescueCommand::Restore(args)) => {
            Some(args.plan(recorder, &directory).map(|(plan, _)| plan))
        }
        UndoCommand::Rescue(_) => None,
    }
}
