//! Asks git which of a call's targets it could not give back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use spine_history::rebuildable::is_manifest;
use spine_system::{Repo, StatusEntry};

#[derive(Default)]
pub(super) struct UnrecoverablePaths {
    /// Uncommitted, untracked and ignored paths, and paths outside any repository.
    pub(super) paths: BTreeSet<PathBuf>,
    /// Ignored build output next to a manifest, which may be deleted without a copy.
    pub(super) expendable_paths: BTreeSet<PathBuf>,
}

/// Lists what git has no copy of at or under `targets`. If git fails, that is all of a target.
pub(super) fn list_unrecoverable<'t>(
    targets: impl Iterator<Item = &'t Path>,
) -> UnrecoverablePaths {
    let (mut result, mut statuses) = (UnrecoverablePaths::default(), BTreeMap::new());
    for target in targets.filter(|target| target.symlink_metadata().is_ok()) {
        let directory =
            if target.is_symlink() { target.parent().unwrap_or(target) } else { target };
        let repo = Repo::discover(directory).ok().flatten();
        let entries = repo.as_ref().and_then(|repo| {
            statuses.entry(repo.worktree_root.clone()).or_insert_with(|| read_status(repo)).as_ref()
        });
        let is_git_state = target.iter().any(|name| name == ".git");
        let (Some(repo), Some(entries), false) = (&repo, entries, is_git_state) else {
            result.paths.insert(target.to_owned());
            continue;
        };
        let enclosing_entries = target
            .ancestors()
            .skip(1)
            .filter_map(|ancestor| Some((target, *entries.get(ancestor)?)));
        let inner_entries =
            entries.range(target.to_owned()..).take_while(|(path, _)| path.starts_with(target));
        for (path, is_ignored) in
            enclosing_entries.chain(inner_entries.map(|(path, is_ignored)| (&**path, *is_ignored)))
        {
            let is_expendable = is_ignored
                && path
                    .ancestors()
                    .take_while(|ancestor| *ancestor != repo.worktree_root)
                    .any(is_build_output);
            let paths =
                if is_expendable { &mut result.expendable_paths } else { &mut result.paths };
            paths.insert(path.to_owned());
        }
    }
    result
}

/// Returns each existing path that `git status` lists, with whether git ignores it.
fn read_status(repo: &Repo) -> Option<BTreeMap<PathBuf, bool>> {
    let entries = repo.git().list_changes_and_ignored(None).ok()?;
    let to_pair = |entry: StatusEntry| {
        (repo.worktree_root.join(entry.path.trim_end_matches('/')), entry.status == "!!")
    };
    Some(entries.into_iter().filter(|entry| !entry.status.ends_with('D')).map(to_pair).collect())
}

fn is_build_output(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let has_manifest = || {
        let mut siblings =
            path.parent().and_then(|parent| parent.read_dir().ok()).into_iter().flatten().flatten();
        siblings.any(|sibling| is_manifest(&sibling.file_name().to_string_lossy()))
    };
    spine_guard::is_build_output(&name)
        && (name == "__pycache__"
            || path.is_file()
            || path.join("CACHEDIR.TAG").exists()
            || has_manifest())
}
