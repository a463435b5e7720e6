//! The checkouts and paths that must be saved before a call.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use spine_core::hook::{Action, Edit, FileChange};
use spine_core::secrets;
use spine_guard::Removals;
use spine_history::{HashAlgorithm, ObjectId, effects};
use spine_policy::modified_paths::{Modification, ModificationKind};
use spine_shell::{Command, Syntax, Word, glob};
use spine_system::files::{self, resolve_parent};
use spine_system::{Repo, env};

use crate::history::{self, MAX_NAMED_ENTRY_COUNT, UnsavedPath, UnsavedReason};
use crate::hook::HookContext;
use crate::policy;

/// The most checkouts that one call scans.
const MAX_ROOT_COUNT: usize = 4;
/// The most arguments of one call that are examined as possible paths.
const MAX_ARGUMENT_COUNT: usize = 256;
/// With more paths than this, a removal scans the whole checkout.
const MAX_SCOPE_PATH_COUNT: usize = 32;
/// The expected result of an edit is not computed for a larger file.
const MAX_PREDICTED_BYTES: u64 = 1 << 20;
const TEMP_DIRECTORIES: &[&str] =
    &["/tmp", "/var/tmp", "/private/tmp", "/private/var/folders", "/run"];
const VIRTUAL_DIRECTORIES: &[&str] = &["/dev", "/proc", "/sys"];

#[derive(Default)]
pub(super) struct CallTargets {
    /// The checkouts in which the call may write anything.
    pub(super) scanned_roots: Vec<PathBuf>,
    /// The files that a file tool names, with the call's changes of each.
    pub(super) edited_files: BTreeMap<PathBuf, Option<FileChange>>,
    /// What the call is known to delete or overwrite.
    pub(super) removals: Removals,
    /// What the call names and may modify.
    modified_paths: BTreeSet<PathBuf>,
    /// Whether the call provably changes nothing but `removals`.
    is_plain_removal: bool,
}

impl CallTargets {
    /// Returns `None` for a call that provably changes no file.
    pub(super) fn for_call(context: &HookContext) -> Option<Self> {
        let mut targets = Self::default();
        match context.event.action.as_ref()? {
            Action::Read { .. } => return None,
            Action::Change(changes) => {
                changes.iter().for_each(|change| targets.add_file_change(context, change))
            }
            Action::Other { paths, .. } => {
                targets.add_root(context.project.worktree_root());
                let paths =
                    paths.iter().map(|path| files::resolve_symlinks(&context.resolve_path(path)));
                targets.modified_paths.extend(paths);
            }
            Action::Shell { .. } => {
                let commands = context.commands();
                if commands.is_ok_and(effects::is_read_only) {
                    return None;
                }
                targets.removals = context.removals.take();
                targets.add_root(context.project.worktree_root());
                targets.add_commands(context, commands.unwrap_or_default());
            }
        }
        let (paths, roots) = (std::mem::take(&mut targets.removals.paths), &targets.scanned_roots);
        let is_in_root = |path: &Path| roots.iter().any(|root| path.starts_with(root));
        let is_saved = |path: &PathBuf| is_in_root(path) || needs_saving(path);
        targets.removals.paths =
            paths.iter().map(|path| resolve_parent(path)).filter(is_saved).collect();
        targets.modified_paths.retain(is_saved);
        Some(targets)
    }

    /// Returns the only paths that the call can change, or nothing if those are not known.
    pub(super) fn iter_scope(&self) -> impl Iterator<Item = PathBuf> {
        let is_scoped = self.is_plain_removal && self.removals.paths.len() <= MAX_SCOPE_PATH_COUNT;
        self.removals.paths.iter().filter(move |_| is_scoped).cloned()
    }

    pub(super) fn is_destructive(&self) -> bool {
        self.removals.iter_search_roots().next().is_some()
            || self.removals.paths.iter().any(|path| path.symlink_metadata().is_ok())
    }

    /// Lists the paths that the scans do not cover, with whether the call is known to destroy each.
    /// `unsaved_paths` is what the scans of `scanned_roots` omitted.
    pub(super) fn list_named_paths(
        &self,
        unsaved_paths: &[UnsavedPath],
    ) -> BTreeMap<PathBuf, bool> {
        let unsaved_paths =
            unsaved_paths.iter().filter(|unsaved| unsaved.reason != UnsavedReason::Rebuildable);
        let omitted_paths: BTreeSet<_> =
            unsaved_paths.clone().map(|unsaved| &*unsaved.path).collect();
        let is_omitted = |path: &Path| {
            let mut roots =
                self.scanned_roots.iter().filter_map(|root| path.strip_prefix(root).ok());
            roots.all(|relative_path| relative_path.starts_with(".git"))
                || path.ancestors().any(|ancestor| omitted_paths.contains(ancestor))
        };
        let mut named_paths = BTreeMap::new();
        for (paths, is_destroyed) in [(&self.modified_paths, false), (&self.removals.paths, true)] {
            let omitted_targets = paths.iter().filter(|path| is_omitted(path));
            named_paths
                .extend(omitted_targets.map(|path| (find_existing_anchor(path), is_destroyed)));
        }
        let destroyed_paths = unsaved_paths
            .filter(|unsaved| self.removals.contains(&unsaved.path, unsaved.is_directory));
        named_paths.extend(destroyed_paths.map(|unsaved| (unsaved.path.clone(), true)));
        for root in
            self.removals.iter_search_roots().filter(|root| is_omitted(root) && needs_saving(root))
        {
            let entries = walkdir::WalkDir::new(root)
                .min_depth(1)
                .into_iter()
                .flatten()
                .take(MAX_NAMED_ENTRY_COUNT);
            let matches = entries
                .filter(|entry| self.removals.contains(entry.path(), entry.file_type().is_dir()));
            named_paths.extend(matches.map(|entry| (resolve_parent(entry.path()), true)));
        }
        for path in self.edited_files.keys() {
            named_paths.entry(find_existing_anchor(path)).or_insert(false);
        }
        remove_nested_paths(named_paths)
    }

    /// Returns the id of the content that a file tool is about to write at or under `named_path`.
    pub(super) fn predict_content_id(
        &self,
        named_path: &Path,
        algorithm: HashAlgorithm,
    ) -> Option<ObjectId> {
        let (path, change) = self
            .edited_files
            .range(named_path.to_owned()..)
            .next()
            .filter(|(path, _)| path.starts_with(named_path))?;
        let old_text = match change.as_ref()?.edit {
            Edit::Write(_) => String::new(),
            _ if path.metadata().is_ok_and(|metadata| {
                !metadata.is_file() || metadata.len() > MAX_PREDICTED_BYTES
            }) =>
            {
                return None;
            }
            _ => String::from_utf8(files::read(path).ok()?.unwrap_or_default()).ok()?,
        };
        Some(ObjectId::for_blob(algorithm, change.as_ref()?.apply(&old_text)?.as_bytes()))
    }

    fn add_file_change(&mut self, context: &HookContext, change: &FileChange) {
        let (source, destination) =
            (context.resolve_path(&change.path), context.resolve_path(change.destination()));
        let is_in_place = source == destination && change.edit != Edit::Delete;
        let paths = match is_in_place {
            true => vec![files::resolve_symlinks(&source)],
            false => vec![resolve_parent(&source), resolve_parent(&destination)],
        };
        let is_saved = |path: &PathBuf| {
            path.starts_with(context.project.worktree_root()) || needs_saving(path)
        };
        for path in paths.into_iter().filter(is_saved) {
            if !is_in_place || matches!(change.edit, Edit::Write(_)) {
                self.removals.paths.insert(path.clone());
            }
            self.edited_files.insert(path, is_in_place.then(|| change.clone()));
        }
    }

    fn add_root(&mut self, root: &Path) {
        if self.scanned_roots.len() < MAX_ROOT_COUNT
            && history::is_scannable(root)
            && !self.scanned_roots.iter().any(|known| known == root)
        {
            self.scanned_roots.push(root.to_owned());
        }
    }

    fn add_commands(&mut self, context: &HookContext, commands: &[Command]) {
        let writing_commands: Vec<_> = commands
            .iter()
            .filter(|command| !effects::is_read_only(std::slice::from_ref(command)))
            .collect();
        let get_directory = |command: &&Command| match command.as_git_call() {
            Some(git) => git.cwd,
            None => command.cwd.as_deref().map(Path::to_owned),
        };
        self.is_plain_removal =
            writing_commands.iter().all(|command| effects::is_plain_removal(command));
        let project_root = context.project.worktree_root();
        for directory in writing_commands
            .iter()
            .filter_map(get_directory)
            .collect::<BTreeSet<_>>()
            .iter()
            .take(MAX_ARGUMENT_COUNT)
        {
            let repo = (directory != project_root)
                .then(|| Repo::discover(&files::resolve_symlinks(directory)).ok()?)
                .flatten();
            // The project's scan covers the repositories inside it, except linked worktrees.
            let repo = repo.filter(|repo| {
                repo.is_linked_worktree() || !repo.worktree_root.starts_with(project_root)
            });
            repo.inspect(|repo| self.add_root(&repo.worktree_root));
        }

        let overwritten_paths: BTreeSet<_> = writing_commands
            .iter()
            .flat_map(|command| effects::list_overwritten_paths(command))
            .collect();
        let overwritten_files = overwritten_paths.iter().filter(|path| path.is_file());
        self.removals.paths.extend(overwritten_files.map(|path| files::resolve_symlinks(path)));
        for command in writing_commands.iter().rev().filter(|command| command.program() == "mv") {
            self.add_removed_move_sources(command);
        }

        let modifications = policy::list_modifications(context).unwrap_or_default();
        let unique_modifications: BTreeMap<_, _> = modifications
            .iter()
            .map(|modification| {
                ((&modification.path, modification.kind == ModificationKind::Tree), modification)
            })
            .collect();
        self.modified_paths.extend(
            unique_modifications
                .into_values()
                .take(MAX_NAMED_ENTRY_COUNT)
                .flat_map(expand_modification),
        );
        // An unknown program may write any file that it is given. A key is more likely an input.
        let argument_paths = writing_commands.iter().flat_map(|command| {
            command.arguments().iter().filter_map(|argument| command.resolve_path(argument))
        });
        let outside_paths =
            argument_paths.filter(|path| !path.starts_with(project_root)).take(MAX_ARGUMENT_COUNT);
        let outside_files = outside_paths
            .filter(|path| path.is_file() && !secrets::is_secret_file(&path.to_string_lossy()));
        self.modified_paths.extend(outside_files.map(|path| files::resolve_symlinks(&path)));
    }

    /// In `mv a b && rm -r b`, adds `a` to the removals.
    fn add_removed_move_sources(&mut self, command: &Command) {
        let operands = command.parse_arguments(Syntax::FLAGS).operands;
        let resolve_path = |word: &&Word| command.resolve_path(word);
        let Some((destination, sources)) = operands.split_last() else { return };
        if resolve_path(destination)
            .is_some_and(|destination| self.removals.contains(&destination, true))
        {
            self.removals.paths.extend(sources.iter().filter_map(resolve_path));
        }
    }
}

/// Lists the existing or new paths that `modification` can change. Expands a wildcard in the last
/// component only.
fn expand_modification(modification: &Modification) -> Vec<PathBuf> {
    let mut paths = vec![modification.path.clone()];
    if modification.has_wildcard {
        let directory =
            modification.path.parent().and_then(|parent| glob::to_literal(parent.to_str()?));
        let pattern = modification.path.file_name().unwrap_or_default().to_string_lossy();
        let entries = directory
            .and_then(|directory| Path::new(&directory).read_dir().ok())
            .into_iter()
            .flatten()
            .flatten();
        let matches = entries
            .filter(|entry| glob::matches_name(&pattern, &entry.file_name().to_string_lossy()));
        paths = matches.map(|entry| entry.path()).take(MAX_NAMED_ENTRY_COUNT).collect();
    }
    match modification.kind {
        ModificationKind::Tree if modification.names.is_empty() => {
            paths.iter().map(|path| resolve_parent(path)).collect()
        }
        _ => paths
            .iter()
            .filter(|path| !path.is_dir())
            .map(|path| files::resolve_symlinks(path))
            .collect(),
    }
}

/// Returns `path`, or its topmost missing ancestor, which the call will create.
fn find_existing_anchor(path: &Path) -> PathBuf {
    let missing_ancestors = path.ancestors().skip(1).take_while(|ancestor| !ancestor.exists());
    missing_ancestors.last().unwrap_or(path).to_owned()
}

/// Merges each path into the listed ancestor that contains it.
pub(super) fn remove_nested_paths(paths: BTreeMap<PathBuf, bool>) -> BTreeMap<PathBuf, bool> {
    let mut outermost_paths = BTreeMap::<PathBuf, bool>::new();
    for (path, is_destroyed) in paths {
        match outermost_paths.last_entry() {
            // A path that must be saved cannot depend on an optional one that may be too large.
            Some(entry) if path.starts_with(entry.key()) && (*entry.get() || !is_destroyed) => {}
            _ => _ = outermost_paths.insert(path, is_destroyed),
        }
    }
    outermost_paths
}

/// Returns `false` for a path outside the scanned checkouts whose loss does not matter, and for one
/// that contains the whole home directory.
fn needs_saving(path: &Path) -> bool {
    let home = env::get_home_directory().map(|home| files::resolve_symlinks(&home)).ok();
    let home_path = home.as_ref().and_then(|home| path.strip_prefix(home).ok());
    let is_in_any =
        |directories: &[&str]| directories.iter().any(|directory| path.starts_with(directory));
    let is_cache = home_path.is_some_and(spine_guard::is_in_home_cache)
        || env::get_path("XDG_CACHE_HOME").is_some_and(|cache| path.starts_with(cache));
    let is_temporary = || {
        home_path.is_none()
            && (is_in_any(TEMP_DIRECTORIES) || path.starts_with(std::env::temp_dir()))
            && !Repo::discover(path).is_ok_and(|repo| repo.is_some())
    };
    let is_git_lock = path.extension().is_some_and(|extension| extension == "lock")
        && path.iter().any(|name| name == ".git");
    history::is_scannable(path)
        && !is_in_any(VIRTUAL_DIRECTORIES)
        && !is_cache
        && !is_git_lock
        && !is_temporary()
}
