//! Tracks the repositories that a script creates, which contain no work of the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use spine_shell::{GitCall, Syntax, Word};

use crate::GuardResult;
use crate::context::{GIT_CALL_COST, GuardContext};

const INIT_SYNTAX: Syntax =
    Syntax::new("-b --initial-branch --template --separate-git-dir --object-format --ref-format");

#[derive(Default)]
pub(crate) struct ScratchRepositories {
    roots: BTreeSet<PathBuf>,
    /// Whether each remote, keyed by repository root and name, is itself a scratch repository.
    remotes: BTreeMap<(PathBuf, String), bool>,
}

impl ScratchRepositories {
    /// Returns `true` if `git` runs in a scratch repository.
    pub(crate) fn contains(&self, git: &GitCall) -> bool {
        self.find_root(git).is_some()
    }

    /// Returns `true` if `remote`, a name or a path, is a scratch repository.
    pub(super) fn contains_remote(&self, git: &GitCall, remote: &Word) -> bool {
        let key = self.find_root(git).map(|root| (root.to_owned(), remote.as_str().to_owned()));
        key.and_then(|key| self.remotes.get(&key).copied())
            .unwrap_or_else(|| remote.as_str().contains('/') && self.contains_url(git, remote))
    }

    fn contains_url(&self, git: &GitCall, url: &Word) -> bool {
        let path = git.resolve_path(url.strip_prefix("file://").as_ref().unwrap_or(url));
        path.is_some_and(|path| self.roots.contains(&path))
    }

    fn find_root<'a>(&self, git: &'a GitCall) -> Option<&'a Path> {
        git.cwd.as_deref()?.ancestors().find(|directory| self.roots.contains(*directory))
    }

    fn set_remote(&mut self, root: &Path, name: &str, is_scratch: bool) {
        self.remotes.insert((root.to_owned(), name.to_owned()), is_scratch);
    }
}

/// Records the repository or the remote that `git` creates.
pub(super) fn record_command(context: &mut GuardContext, git: &GitCall) -> GuardResult {
    let arguments = match git.subcommand {
        "init" => INIT_SYNTAX.parse(git.arguments),
        "clone" | "remote" => git.parse_arguments(),
        _ => return Ok(()),
    };
    let (root, origin) = match (git.subcommand, &arguments.operands[..]) {
        ("init", []) => (git.cwd.clone(), None),
        ("init", [directory]) => (git.resolve_path(directory), None),
        ("clone", [url, directory]) => (git.resolve_path(directory), Some(url)),
        ("clone", [url]) => {
            let name = url.as_str().trim_end_matches('/').rsplit(['/', ':']).next();
            let name = name.unwrap_or_default().trim_end_matches(".git");
            let suffix = if arguments.has_option("--bare --mirror") { ".git" } else { "" };
            (git.resolve_path(&Word::literal(format!("{name}{suffix}"))), Some(url))
        }
        ("remote", [verb, name, url]) if *verb == "add" || *verb == "set-url" => {
            let repositories = &mut context.scratch_repositories;
            if let Some(root) = repositories.find_root(git) {
                repositories.set_remote(root, name.as_str(), repositories.contains_url(git, url));
            }
            return Ok(());
        }
        _ => return Ok(()),
    };
    let Some(root) = root else { return Ok(()) };
    if is_new_repository(context, &root)? {
        let repositories = &mut context.scratch_repositories;
        if let Some(url) = origin {
            repositories.set_remote(&root, "origin", repositories.contains_url(git, url));
        }
        repositories.roots.insert(root);
    }
    Ok(())
}

/// Returns `true` if a repository at `root` has no earlier history or files of a checkout, other
/// than those of a previous run in a temporary directory.
fn is_new_repository(context: &GuardContext, root: &Path) -> GuardResult<bool> {
    let has_entry = |name| context.system.get_file_kind(&root.join(name)).is_some();
    if context.system.get_file_kind(root).is_none() {
        return Ok(true);
    }
    if context.find_checkout(root).is_none() && !has_entry("HEAD") {
        // An existing directory may contain checkouts, which would then count as scratch too.
        return Ok(context.system.list_directory(root).is_empty());
    }
    context.consume_steps(GIT_CALL_COST)?;
    Ok(context.is_temporary_repository(root))
}
