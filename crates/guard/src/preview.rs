//! Recognizes invocations that only print help or perform a dry run.

use spine_shell::{Command, Word};

#[rustfmt::skip]
const DRY_RUN_OPTIONS: &[&str] = &[
    "dry-run", "dryrun", "dry_run", "dry", "what-if", "whatif", "pretend", "preview-only",
    "simulate", "noop", "no-act",
];

/// Returns `true` if `command` has a conventional help or dry-run option. A program that does not
/// support the option rejects it, and so has no effect either.
pub(crate) fn is_preview(command: &Command) -> bool {
    let arguments = command.arguments();
    let iter_options = || arguments.iter().map(Word::as_str).take_while(|text| *text != "--");
    let is_help = arguments.first().is_some_and(|word| word == "help")
        || arguments.last().is_some_and(|word| word == "-h" || word == "-?")
        || iter_options().any(|text| matches!(text, "--help" | "-help" | "--longhelp"));
    is_help || iter_options().filter_map(parse_dry_run_option).last() == Some(true)
}

/// Returns whether `argument` enables or disables a dry run, or `None` if it does neither.
fn parse_dry_run_option(argument: &str) -> Option<bool> {
    let option = argument.strip_prefix('-')?.trim_start_matches('-');
    let (name, value) = option.split_once('=').unwrap_or((option, "true"));
    if name == "no-dry-run" {
        return Some(false);
    }
    let is_dry_run_option = DRY_RUN_OPTIONS.iter().any(|known| name.eq_ignore_ascii_case(known));
    is_dry_run_option
        .then(|| !["false", "none", "no", "0"].iter().any(|off| value.eq_ignore_ascii_case(off)))
}
