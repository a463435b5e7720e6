//! Finds the modifications of a tool call that repair an invalid `spine.toml`.

use spine_core::hook::FileChange;
use spine_policy::git;
use spine_policy::modified_paths::{Modification, ModificationKind};
use spine_system::files;

use crate::hook::HookContext;
use crate::project::config::CONFIG_PATH;

/// The number of git commands of one call that are considered as repairs. Each needs a process.
const MAX_RESTORE_COUNT: usize = 4;

/// Lists one modification for each edit or git command that repairs `spine.toml`.
pub(super) fn list_repairs(context: &HookContext) -> Vec<Modification> {
    let project = &context.project;
    if !project.config.has_problems() {
        return Vec::new();
    }
    let settings_path = project.root.join(CONFIG_PATH);
    let is_repairing_edit = |change: &&FileChange| {
        let is_settings_file = |path| {
            files::resolve_symlinks(&context.resolve_path(path))
                == files::resolve_symlinks(&settings_path)
        };
        is_settings_file(&change.path)
            && is_settings_file(change.destination())
            && change
                .apply(&super::read_small_file(&settings_path).unwrap_or_default())
                .is_some_and(|text| project.is_settings_repair(&text))
    };
    let edits = context.event.changes().iter().filter(is_repairing_edit).map(|change| {
        Modification::new(context.resolve_path(&change.path), ModificationKind::Write)
    });
    let restores = context
        .commands()
        .unwrap_or_default()
        .iter()
        .filter_map(|command| git::find_restore(command, &settings_path, CONFIG_PATH))
        .take(MAX_RESTORE_COUNT)
        .filter(|(revision, _)| project.is_settings_repair_from(revision))
        .map(|(_, kind)| Modification::new(settings_path.clone(), kind));
    edits.chain(restores).collect()
}
