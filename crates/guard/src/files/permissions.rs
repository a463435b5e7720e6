//! Checks changes of mode and owner. The previous values are not recorded, so these changes are
//! irreversible.

use std::path::Path;

use spine_shell::{Command, Syntax, Word};

use super::protected_directories::ProtectedDirectory;
use super::targets::Target;
use crate::context::GuardContext;
use crate::{GuardResult, rules};

pub(super) fn check_command(context: &GuardContext, command: &Command) -> GuardResult {
    let arguments = command.parse_arguments(Syntax::new("--reference --from"));
    let is_recursive = arguments.has_option("-R --rec[ursive]");
    let is_chmod = command.program() == "chmod";
    let removes_execute =
        is_chmod && command.arguments().iter().any(|mode| removes_execute_bit(mode.as_str()));
    let restores_owner = |path: &Path| {
        let owner = arguments.get_operand(0).split([':', '.']).next().unwrap_or_default();
        context.home() == Some(path)
            && (!Word::is_known(owner)
                || path.ends_with(owner)
                || context.system.get_variable("USER").is_some_and(|user| user == owner))
    };
    // The operands include the mode or owner, but that never matches a protected directory.
    for target in context.resolve_all_targets(command, &arguments.operands)? {
        let (path, affects_descendants) = match &target {
            Target::Path(path) | Target::Contents(path) => (path, is_recursive),
            Target::SearchResults(start, search) if search.matches_all_files(2, true) => {
                (start, true)
            }
            _ => continue,
        };
        if removes_execute {
            context.check_hook_removal(path)?;
        }
        for protected_directory in context.classify_path(path) {
            let is_system_wide = match protected_directory {
                ProtectedDirectory::Root => true,
                ProtectedDirectory::System if is_user_managed(path) => false,
                ProtectedDirectory::System => {
                    affects_descendants || is_chmod && is_required_for_execution(path)
                }
                ProtectedDirectory::Home if is_new_home(context, path) => false,
                // Restoring a home directory to its owner is allowed.
                ProtectedDirectory::Home => {
                    affects_descendants && (is_chmod || !restores_owner(path))
                }
                _ => false,
            };
            if is_system_wide {
                let reason = format!(
                    "it would change the permissions of {}",
                    protected_directory.describe(path)
                );
                context.deny(&rules::SYSTEM_PERMISSIONS, reason)?;
            }
        }
    }
    Ok(())
}

fn is_new_home(context: &GuardContext, path: &Path) -> bool {
    let user_name = path.strip_prefix("/home").ok().and_then(Path::to_str);
    user_name.is_some_and(|name| context.creates_user(name))
}

/// Returns `true` if `directory` is commonly owned by a non-root user: a rootless package manager's
/// prefix, or a service's data directory.
fn is_user_managed(directory: &Path) -> bool {
    ["/usr/local", "/opt/homebrew", "/var/www"].iter().any(|prefix| directory.starts_with(prefix))
        || directory.parent().is_some_and(|parent| parent == "/var/lib")
}

/// Returns `true` if the mode of the system directory `directory` itself determines whether
/// programs can run.
fn is_required_for_execution(directory: &Path) -> bool {
    directory.parent().is_some_and(|parent| parent == "/")
        && directory != "/opt"
        && directory != "/mnt"
}

fn removes_execute_bit(mode: &str) -> bool {
    match u32::from_str_radix(mode, 8) {
        Ok(bits) => bits & 0o100 == 0,
        Err(_) => mode.split_once('-').is_some_and(|(classes, permissions)| {
            matches!(classes, "" | "a" | "u" | "ug" | "ugo")
                && permissions.contains('x')
                && permissions.len() <= 3
        }),
    }
}
