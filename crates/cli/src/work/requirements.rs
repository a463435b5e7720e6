//! Collects the acceptance criteria that apply to a change, for a reviewer.

use anyhow::Result;
use spine_work::CriterionStatus;

use super::{WorkStore, claims};
use crate::project::Project;

pub(crate) struct Requirements {
    /// The project-relative path of the spec.
    pub(crate) file: String,
    pub(crate) text: String,
}

/// Returns the requirements of each increment whose ledger is in `changed_paths`, which are
/// repository-relative. A criterion is included only after its tasks are done, so that unfinished
/// work is not reported as a defect.
pub(crate) fn collect_requirements(
    project: &Project,
    changed_paths: &[&str],
) -> Result<Vec<Requirements>> {
    let store = WorkStore::open(project)?;
    let ledger_paths = changed_paths.iter().filter(|path| path.ends_with(".jsonl"));
    let ledger_paths: Vec<_> =
        ledger_paths.filter_map(|path| store.project.path_from_git(path)).collect();
    let mut requirements = Vec::new();
    for increment_name in store.list_increments()? {
        let directory = store.get_increment_path(&increment_name, "");
        if ledger_paths.iter().any(|path| path.starts_with(&directory)) {
            requirements.extend(load_requirements(&store, &increment_name)?);
        }
    }
    Ok(requirements)
}

fn load_requirements(store: &WorkStore, increment_name: &str) -> Result<Option<Requirements>> {
    let (increment, board) =
        (store.load_increment(increment_name)?, claims::read_cached_board(store)?);
    let plan = store.build_plan(&increment, &board);
    let met_criteria =
        plan.evaluate_criteria().into_iter().filter(|(_, state, _)| *state == CriterionStatus::Met);
    let criterion_ids: Vec<_> = met_criteria.map(|(criterion, ..)| criterion.id.as_str()).collect();
    let file = store.get_increment_path(increment_name, "spec.md");
    let Some(spec) = store.read_text(&file)?.filter(|_| !criterion_ids.is_empty()) else {
        return Ok(None);
    };
    let text = format!(
        "Of the criteria in {file}, judge only those that are said to be met: {}. \
         Some may have been met before this change.\n\n{spec}",
        criterion_ids.join(", ")
    );
    Ok(Some(Requirements { file, text }))
}
