//! Tracks the paths that a script moves or links, so that a later removal of the new path is
//! checked as a removal of the original.

use std::path::PathBuf;

use spine_core::paths;
use spine_shell::{Command, Syntax};

use super::targets::Target;
use crate::GuardResult;
use crate::context::GuardContext;

#[derive(Default)]
pub(crate) struct PathAliases(Vec<PathAlias>);

struct PathAlias {
    path: PathBuf,
    original_path: PathBuf,
    is_symlink: bool,
}

/// Records the aliases that `mv` or `ln -s` creates.
pub(super) fn record_command(context: &mut GuardContext, command: &Command) -> GuardResult {
    let arguments = command.parse_arguments(Syntax::new("-t -S --target-directory --suffix"));
    let is_symlink = command.program() == "ln";
    let target_directory = arguments.get_value("-t --target-directory");
    let (sources, destination) = match (target_directory, &arguments.operands[..]) {
        _ if is_symlink && !arguments.has_option("-s --symbolic") => return Ok(()),
        (Some(directory), sources) => (sources, directory),
        (None, [sources @ .., destination]) => (sources, *destination),
        (None, []) => return Ok(()),
    };
    let Some(destination_path) = command.resolve_path(destination) else { return Ok(()) };
    let is_directory = target_directory.is_some()
        || sources.len() > 1
        || destination.as_str().ends_with('/')
        || context.system.is_directory(&destination_path) && !arguments.has_option("-T -n");
    for source in sources {
        context.consume_steps(context.path_aliases.0.len())?;
        let Some(source_path) = command.resolve_path(source) else { continue };
        let path = match source_path.file_name() {
            Some(name) if is_directory => destination_path.join(name),
            _ => destination_path.clone(),
        };
        let aliases = &mut context.path_aliases.0;
        let original_path = match aliases.iter().position(|alias| alias.path == source_path) {
            // A relative symlink is resolved against the directory that contains it.
            _ if is_symlink => paths::resolve_path(path.parent().unwrap_or(&path), source.as_str()),
            Some(index) => {
                aliases[index].path = path;
                continue;
            }
            None => source_path,
        };
        aliases.push(PathAlias { path, original_path, is_symlink });
    }
    Ok(())
}

/// Returns the locations that `targets` had before the script moved or linked them.
pub(super) fn list_original_targets(
    context: &GuardContext,
    targets: &[Target],
) -> GuardResult<Vec<Target>> {
    let aliases = &context.path_aliases.0;
    context.consume_steps(targets.len() * aliases.len())?;
    let resolve_alias = |target: &Target, alias: &PathAlias| {
        let (Target::Path(path) | Target::Contents(path)) = target else { return None };
        match (target, path.strip_prefix(&alias.path)) {
            (Target::Contents(_), Ok(suffix)) => {
                Some(Target::Contents(alias.original_path.iter().chain(suffix).collect()))
            }
            (_, Ok(suffix)) if !suffix.as_os_str().is_empty() => {
                Some(Target::Path(alias.original_path.join(suffix)))
            }
            // Removing a symlink does not affect its target.
            _ => (!alias.is_symlink && alias.path.starts_with(path))
                .then(|| Target::Path(alias.original_path.clone())),
        }
    };
    let pairs = targets.iter().flat_map(|target| aliases.iter().map(move |alias| (target, alias)));
    Ok(pairs.filter_map(|(target, alias)| resolve_alias(target, alias)).collect())
}
