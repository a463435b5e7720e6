//! The files that allowed commands delete or overwrite, which must be saved first.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::find::MatchResult;
use super::search::Search;
use super::targets::Target;
use crate::context::GuardContext;
use crate::{FileKind, GuardResult, rules};

#[derive(Clone, Default)]
pub struct Removals {
    /// Each is destroyed with all of its descendants.
    pub paths: BTreeSet<PathBuf>,
    searches: Vec<SearchRemoval>,
}

/// The removal of a search's results, as in `find . -name '*.log' -delete`.
#[derive(Clone)]
struct SearchRemoval {
    root: PathBuf,
    search: Rc<Search>,
    is_recursive: bool,
}

impl Removals {
    /// Returns `true` if `path` is known to be destroyed.
    pub fn contains(&self, path: &Path, is_directory: bool) -> bool {
        let is_result = |SearchRemoval { root, search, is_recursive }: &SearchRemoval| {
            path.strip_prefix(root).is_ok_and(|relative_path| {
                search.evaluate_path(relative_path, is_directory, *is_recursive) == MatchResult::Yes
            })
        };
        path.ancestors().any(|ancestor| self.paths.contains(ancestor))
            || self.searches.iter().any(is_result)
    }

    /// Returns the directories under which the results of a search are removed.
    pub fn iter_search_roots(&self) -> impl Iterator<Item = &Path> {
        self.searches.iter().map(|removal| &*removal.root)
    }
}

impl GuardContext<'_> {
    pub(crate) fn record_removals(
        &mut self,
        targets: &[Target],
        is_recursive: bool,
    ) -> GuardResult {
        for target in targets.iter().filter(|_| self.settings.rescue) {
            match target {
                Target::Path(path)
                    if is_recursive
                        || self.system.get_file_kind(path) != Some(FileKind::Directory) =>
                {
                    self.removals.paths.insert(path.clone());
                }
                Target::SearchResults(root, search) => {
                    self.consume_steps(1000)?;
                    self.removals.searches.push(SearchRemoval {
                        root: root.clone(),
                        search: search.clone(),
                        is_recursive,
                    });
                }
                Target::Untracked(directory) => {
                    let Some(checkout) = self.find_checkout(directory) else { continue };
                    let changes = self.list_changes(&checkout.worktree_root, &rules::RESCUE)?;
                    let untracked_paths = changes
                        .iter()
                        .filter(|change| change.is_untracked())
                        .map(|change| checkout.worktree_root.join(&change.path));
                    self.removals
                        .paths
                        .extend(untracked_paths.filter(|path| path.starts_with(directory)));
                }
                Target::Path(_) | Target::Contents(_) => {}
            }
        }
        Ok(())
    }
}
