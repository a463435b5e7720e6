//! Validates the references from tasks to criteria and to other tasks.
//!
//! `petgraph` and `pathfinding` are not used: they find components, not the path of each cycle.

use super::Spec;
use crate::Problem;

/// Returns a problem for each reference to an unknown criterion or task, and for each dependency
/// cycle.
pub(super) fn validate_references(spec: &Spec, file: &str) -> Vec<Problem> {
    let mut problems = Vec::new();
    for task in &spec.tasks {
        let criteria = task.criteria.iter().filter(|id| spec.find_criterion(id).is_none());
        let criteria =
            criteria.map(|id| format!("{} covers {id}, which is not a criterion", task.id));
        let tasks = task.dependencies.iter().filter(|id| spec.find_task_index(id).is_none());
        let tasks = tasks.map(|id| format!("{} depends on `{id}`, which is not a task", task.id));
        problems
            .extend(criteria.chain(tasks).map(|message| Problem::new(file, task.line, message)));
    }
    for cycle in find_cycles(spec) {
        let ids: Vec<_> =
            cycle.iter().chain(&cycle[..1]).map(|index| &*spec.tasks[*index].id).collect();
        let message = format!("the dependencies form a cycle: {}", ids.join(" → "));
        problems.push(Problem::new(file, spec.tasks[cycle[0]].line, message));
    }
    problems
}

#[derive(Clone, Copy, PartialEq)]
enum VisitState {
    Unvisited,
    /// On the current path, at this depth.
    InProgress(usize),
    Finished,
}

/// Finds disjoint cycles by depth-first search. It does not recurse, because a dependency chain can
/// be as long as the spec.
fn find_cycles(spec: &Spec) -> Vec<Vec<usize>> {
    let mut states = vec![VisitState::Unvisited; spec.tasks.len()];
    let mut cycles = Vec::new();
    let mut path = Vec::new();
    for start_index in 0..spec.tasks.len() {
        let mut next_index = Some(start_index);
        loop {
            match next_index.map(|index| (index, states[index])) {
                Some((index, VisitState::Unvisited)) => {
                    states[index] = VisitState::InProgress(path.len());
                    path.push((index, spec.tasks[index].dependencies.iter()));
                }
                Some((_, VisitState::InProgress(depth))) => {
                    let cycle: Vec<_> = path.drain(depth..).map(|(index, _)| index).collect();
                    cycle.iter().for_each(|index| states[*index] = VisitState::Finished);
                    cycles.push(cycle);
                }
                _ => {}
            }
            let Some((index, dependencies)) = path.last_mut() else { break };
            next_index = dependencies.find_map(|id| spec.find_task_index(id));
            if next_index.is_none() {
                states[*index] = VisitState::Finished;
                path.pop();
            }
        }
    }
    cycles
}
