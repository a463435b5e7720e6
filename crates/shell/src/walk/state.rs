//! The shell state that persists from one command to the next.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

use crate::Word;
use crate::budget::{ITEM_COST, compute_cost};

/// The maximum number of possible values per variable. A loop that conditionally appends to a
/// variable would otherwise double the number in each iteration.
const MAX_VALUE_COUNT: usize = 16;
/// The maximum number of possible working directories. Each multiplies the commands that follow.
const MAX_CWD_COUNT: usize = 8;

/// The part of the state that is cheap to copy for a subshell.
#[derive(Clone, Default)]
pub(super) struct ShellState {
    pub(super) cwd: Option<Rc<Path>>,
    /// The working directories if other branches were taken.
    pub(super) alternative_cwds: Vec<Option<Rc<Path>>>,
    pub(super) input: Option<Rc<Word>>,
    /// The names of the variables that the script has exported.
    pub(super) exported_names: Rc<Vec<String>>,
    /// The number of pipelines and background jobs that enclose the current command.
    pub(super) fork_depth: usize,
    /// Whether the command is in a condition or before `&&`, so that its failure is not ignored.
    pub(super) is_status_checked: bool,
    /// Whether `set -e` is active.
    pub(super) exits_on_failure: bool,
    /// Set after `source`, `set -u` or a test. A variable that appears unset then expands to an
    /// unknown value instead of an empty one.
    pub(super) may_have_unknown_variables: bool,
    /// The index of the command whose output the unknown parts of the current script come from.
    pub(super) script_source: Option<u32>,
    /// The number of enclosing PowerShell processes. Each has its own variables.
    pub(super) powershell_depth: usize,
}

impl ShellState {
    pub(super) fn list_cwds(&self) -> Vec<Option<Rc<Path>>> {
        self.alternative_cwds.iter().chain([&self.cwd]).cloned().collect()
    }

    /// Makes the last of `cwds` the working directory, and the others its alternatives.
    pub(super) fn set_cwds(&mut self, mut cwds: Vec<Option<Rc<Path>>>) {
        let Some(last_cwd) = cwds.pop() else { return };
        (self.cwd, self.alternative_cwds) = (last_cwd, Vec::new());
        for cwd in cwds {
            let has_capacity = self.alternative_cwds.len() + 1 < MAX_CWD_COUNT;
            if has_capacity && cwd != self.cwd && !self.alternative_cwds.contains(&cwd) {
                self.alternative_cwds.push(cwd);
            }
        }
    }
}

/// A scalar is an array of one. The positional parameters are the array `@`.
pub(super) type Values = Rc<[Word]>;

#[derive(Clone)]
pub(super) struct Variable {
    values: Values,
    /// The variable's values if other branches were taken.
    alternatives: Vec<Values>,
}

impl Variable {
    pub(super) fn is_empty(&self) -> bool {
        self.alternatives.is_empty()
            && self.values.iter().all(|word| word.with_unset_as_empty() == *"")
    }

    pub(super) fn compute_size(&self) -> usize {
        self.alternatives.iter().chain([&self.values]).map(|values| compute_cost(values)).sum()
    }

    pub(super) fn add_alternatives(&mut self, other: Self) {
        for values in [other.values].into_iter().chain(other.alternatives) {
            let has_capacity = self.alternatives.len() + 1 < MAX_VALUE_COUNT;
            if has_capacity && values != self.values && !self.alternatives.contains(&values) {
                self.alternatives.push(values);
            }
        }
    }
}

pub(super) type VariableChanges = BTreeMap<String, Variable>;

/// Variables with an undo log. Reverting a subshell's changes is cheaper than copying every
/// variable for it.
#[derive(Default)]
pub(super) struct VariableStore {
    entries: BTreeMap<String, Variable>,
    undo_log: Vec<(String, Option<Variable>)>,
    /// The variables that were read while they had more than one possible value.
    pub(super) uncertain_reads: RefCell<BTreeSet<String>>,
}

impl VariableStore {
    pub(super) fn get(&self, name: &str) -> Option<Values> {
        let variable = self.entries.get(name)?;
        if !variable.alternatives.is_empty() {
            self.uncertain_reads.borrow_mut().insert(name.to_owned());
        }
        Some(variable.values.clone())
    }

    pub(super) fn get_variable(&self, name: &str) -> Option<Variable> {
        self.entries.get(name).cloned()
    }

    pub(super) fn get_alternatives(&self, name: &str) -> Vec<Values> {
        self.get_variable(name).map(|variable| variable.alternatives).unwrap_or_default()
    }

    pub(super) fn set(&mut self, name: &str, values: impl Into<Values>) {
        self.insert(name, Variable { values: values.into(), alternatives: Vec::new() });
    }

    pub(super) fn insert(&mut self, name: &str, variable: Variable) {
        let previous_value = self.entries.insert(name.to_owned(), variable);
        self.undo_log.push((name.to_owned(), previous_value));
    }

    pub(super) fn compute_cost_since(&self, checkpoint: usize) -> usize {
        self.undo_log[checkpoint..].iter().map(|(name, _)| ITEM_COST + name.len()).sum()
    }

    pub(super) fn collect_changes_since(&self, checkpoint: usize) -> VariableChanges {
        let names = self.undo_log[checkpoint..].iter().map(|(name, _)| name);
        names.filter_map(|name| Some((name.clone(), self.get_variable(name)?))).collect()
    }

    pub(super) fn checkpoint(&self) -> usize {
        self.undo_log.len()
    }

    pub(super) fn restore(&mut self, checkpoint: usize) {
        for (name, previous_value) in self.undo_log.drain(checkpoint..).rev() {
            match previous_value {
                Some(previous_value) => self.entries.insert(name, previous_value),
                None => self.entries.remove(&name),
            };
        }
    }
}
