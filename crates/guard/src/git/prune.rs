//! Checks commands that destroy unreachable objects and reflog entries before they expire.

use spine_shell::{GitCall, Word};

use crate::context::GuardContext;
use crate::{GuardResult, rules};

const EXPIRY_SETTINGS: [&str; 3] =
    ["gc.pruneexpire", "gc.reflogexpire", "gc.reflogexpireunreachable"];

pub(super) fn check_command(context: &GuardContext, git: &GitCall) -> GuardResult {
    let arguments = git.parse_arguments();
    let expires_now = |options| arguments.get_values(options).any(is_immediate);
    let is_pruning = match git.subcommand {
        _ if arguments.has_option("-h --dry-run") => false,
        // `--partial`, which `--refs` implies, retains the reflogs and the old objects.
        "filter-repo" => !arguments.has_option("--analyze --version --partial --refs --target"),
        "gc" => {
            let mut settings = EXPIRY_SETTINGS.iter().filter_map(|key| git.get_config(key));
            (expires_now("--prune") || settings.any(is_immediate))
                && !arguments.has_option("--no-prune")
        }
        "repack" => {
            arguments.has_option("-a")
                && arguments.has_option("-d")
                && !arguments.has_option("-A -k --keep-unreachable --cruft")
                || expires_now("--cruft-expiration --unpack-unreachable")
        }
        _ if arguments.has_option("-n") => false,
        "prune" => !arguments.has_option("--expire") || expires_now("--expire"),
        "reflog" => match arguments.get_operand(0) {
            "expire" => expires_now("--expire --expire-unreachable"),
            verb => verb == "drop",
        },
        _ => false,
    };
    if is_pruning {
        let reason = "it would permanently remove the history that is needed to recover rewritten \
                      commits and dropped changes";
        context.deny(&rules::HISTORY_PRUNE, reason)?;
    }
    Ok(())
}

/// Returns `true` if the expiry date `time` is less than an hour ago.
fn is_immediate(time: &Word) -> bool {
    let time = time.as_str();
    matches!(time, "now" | "all" | "0")
        || time.starts_with("0.")
        || time.contains("second")
        || time.contains("minute")
}
