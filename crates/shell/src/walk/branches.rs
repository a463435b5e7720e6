//! Walks `if`, `case`, `&&` and `||`, assuming that every branch is taken.
//!
//! A variable keeps the values from all branches, and a command that reads it is listed once per
//! value. Likewise, a command is listed once per possible working directory.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use super::Walker;
use super::state::{Variable, VariableChanges};
use crate::Word;
use crate::budget::{ITEM_COST, Result};
use crate::parse::tree::{Arm, LogicalOperator, Node, WordPart};

/// The effects of the branches of one conditional.
#[derive(Default)]
pub(super) struct Branches {
    outcomes: Vec<VariableChanges>,
    cwds: Vec<Option<Rc<Path>>>,
}

/// The variable states at each point where an `&&`/`||` list may stop.
#[derive(Default)]
struct ExitStates {
    outcomes: Vec<VariableChanges>,
    /// The assignments made by the elements walked so far.
    accumulated_changes: VariableChanges,
    /// Whether nothing has been assigned since the last recorded outcome.
    is_recorded: bool,
}

impl ExitStates {
    fn add_changes(&mut self, changes: VariableChanges) {
        self.is_recorded &= changes.is_empty();
        self.accumulated_changes.extend(changes);
    }

    fn record_outcome(&mut self) {
        self.outcomes.push(self.accumulated_changes.clone());
        self.is_recorded = true;
    }
}

impl Walker<'_> {
    /// Walks the `arms` of an `if` or a `case`. Each starts with the same working directory and
    /// variables.
    pub(super) fn walk_conditional(&mut self, arms: &[Arm], is_exhaustive: bool) -> Result {
        let (mut branches, mut first_index) = (Branches::default(), self.commands.len());
        for Arm { test, body } in arms {
            self.advance_in_list(&mut first_index);
            self.walk_condition(test)?;
            self.advance_in_list(&mut first_index);
            self.walk_branch(&mut branches, body.ends_with_exit(), |walker| {
                walker.narrow_variable(test);
                walker.walk_node(body)
            })?;
        }
        self.merge_branches(branches, is_exhaustive)
    }

    /// Calls `walk` and reverts its effects. They are added to `branches` unless `ends_with_exit`.
    pub(super) fn walk_branch(
        &mut self,
        branches: &mut Branches,
        ends_with_exit: bool,
        walk: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        let (start_cwds, checkpoint) = (self.shell.list_cwds(), self.variables.checkpoint());
        walk(self)?;
        let changes = self.revert_changes(checkpoint)?;
        if !ends_with_exit {
            branches.outcomes.push(changes);
            branches.cwds.extend(self.shell.list_cwds());
        }
        self.shell.set_cwds(start_cwds);
        Ok(())
    }

    /// Applies the effects of all `branches`. Unless `is_exhaustive`, none of them may have run.
    pub(super) fn merge_branches(&mut self, mut branches: Branches, is_exhaustive: bool) -> Result {
        if !is_exhaustive {
            branches.outcomes.insert(0, VariableChanges::new());
            branches.cwds.splice(..0, self.shell.list_cwds());
        }
        self.shell.set_cwds(branches.cwds);
        self.merge_outcomes(branches.outcomes)
    }

    /// Walks PowerShell or cmd commands joined by `&&` and `||`.
    pub(super) fn walk_chain<N>(
        &mut self,
        elements: &[(N, Option<LogicalOperator>)],
        walk: impl Fn(&mut Self, &N) -> Result,
    ) -> Result {
        let (start_cwds, was_status_checked) =
            (self.shell.list_cwds(), self.shell.is_status_checked);
        let (mut is_after_failure, mut first_index) = (false, self.commands.len());
        for (node, operator) in elements {
            self.shell.is_status_checked = was_status_checked || operator.is_some();
            if is_after_failure {
                self.mark_failures_ignored(first_index);
                first_index = self.commands.len();
                // In `cd a || b`, `b` runs in the initial directory, and later commands run in `a`.
                let current_cwds = self.shell.list_cwds();
                self.shell.set_cwds(start_cwds.clone());
                walk(self, node)?;
                self.shell.set_cwds(current_cwds);
            } else {
                walk(self, node)?;
            }
            is_after_failure = *operator == Some(LogicalOperator::Or);
        }
        Ok(())
    }

    /// Walks commands joined by `&&` and `||`.
    pub(super) fn walk_and_or_list(
        &mut self,
        elements: &[(Node, Option<LogicalOperator>)],
    ) -> Result {
        let (start_cwds, checkpoint) = (self.shell.list_cwds(), self.variables.checkpoint());
        let output_offset = self.output.as_ref().map_or(0, |output| output.as_str().len());
        let (mut is_after_failure, mut first_index) = (false, self.commands.len());
        let mut exit_states = ExitStates::default();
        for (node, operator) in elements {
            let node_checkpoint = self.variables.checkpoint();
            if is_after_failure {
                self.mark_failures_ignored(first_index);
                first_index = self.commands.len();
            }
            match operator {
                Some(_) => self.walk_condition(node)?,
                None if is_after_failure && elements.len() == 2 => {
                    self.walk_fallback(node, &start_cwds, output_offset)?
                }
                None => self.walk_node(node)?,
            }
            if is_after_failure && node.ends_with_exit() {
                exit_states.outcomes.clear();
            }
            exit_states.add_changes(self.collect_changes(node_checkpoint)?);
            is_after_failure = *operator == Some(LogicalOperator::Or);
            let may_fail = !matches!(node, Node::Simple(command) if command.words.is_empty());
            if is_after_failure || operator.is_some() && may_fail && !exit_states.is_recorded {
                self.budget.spend(ITEM_COST * exit_states.accumulated_changes.len())?;
                exit_states.record_outcome();
            }
            if *operator == Some(LogicalOperator::And) {
                self.narrow_variable(node);
            }
        }
        self.variables.restore(checkpoint);
        exit_states.record_outcome();
        self.merge_outcomes(exit_states.outcomes)
    }

    /// Walks `node`, the `b` of `a || b`. The list began in `start_cwds`, with `output_offset` bytes
    /// of output.
    fn walk_fallback(
        &mut self,
        node: &Node,
        start_cwds: &[Option<Rc<Path>>],
        output_offset: usize,
    ) -> Result {
        // In `cd a || b`, `b` runs in the initial directory, and subsequent commands run in `a`.
        let current_cwds = self.shell.list_cwds();
        self.shell.set_cwds(start_cwds.to_vec());
        // A command with known output has succeeded, so the fallback's output is discarded.
        let output = self.output.as_ref().map_or("", |output| &output.as_str()[output_offset..]);
        if !output.is_empty() && Word::is_known(output) {
            self.capture_output(|walker| walker.walk_node(node))?;
        } else {
            self.walk_node(node)?;
        }
        if current_cwds != start_cwds {
            self.shell.set_cwds(current_cwds);
        }
        Ok(())
    }

    /// After a `test` such as `[[ $name == *.bak ]]`, a variable that matched every file matches
    /// only some, so its value becomes unknown.
    fn narrow_variable(&mut self, test: &Node) {
        let Node::ExpansionOnly(parts) = test else { return };
        let mut parts =
            parts.iter().filter(|part| !matches!(part, WordPart::Quoted(text) if text.is_empty()));
        if let (Some(WordPart::Parameter { parameter, .. }), Some(WordPart::Unquoted(operator))) =
            (parts.next(), parts.next())
            && matches!(operator.as_str(), "=" | "==" | "=~")
            && let value = self.get_scalar(&parameter.name)
            && (value.has_wildcard() || value.source().is_some())
        {
            self.variables.set(&parameter.name, [Word::unknown()]);
        }
    }

    /// Calls `walk` for each possible working directory, and each possible value of each variable
    /// that it reads.
    pub(super) fn for_each_value(&mut self, walk: impl Fn(&mut Self) -> Result) -> Result {
        if self.shell.alternative_cwds.is_empty() {
            return self.for_each_variable_value(&walk);
        }
        let (initial_shell, mut branches) = (self.shell.clone(), Branches::default());
        for cwd in initial_shell.list_cwds() {
            self.shell = initial_shell.clone();
            self.shell.set_cwds(vec![cwd]);
            self.walk_branch(&mut branches, false, |walker| walker.for_each_variable_value(&walk))?;
        }
        self.merge_branches(branches, true)
    }

    /// Calls `walk`, and then calls it again for each alternative value of each variable that it
    /// read.
    fn for_each_variable_value(&mut self, walk: &impl Fn(&mut Self) -> Result) -> Result {
        let (initial_shell, checkpoint) = (self.shell.clone(), self.variables.checkpoint());
        let mut outer_reads = self.variables.uncertain_reads.take();
        walk(self)?;
        let uncertain_names = self.variables.uncertain_reads.take();
        if !uncertain_names.is_empty() {
            let default_changes = self.revert_changes(checkpoint)?;
            let (final_shell, output) = (self.shell.clone(), self.output.take());
            let mut outcomes = Vec::new();
            for name in &uncertain_names {
                for values in self.variables.get_alternatives(name) {
                    self.shell = initial_shell.clone();
                    self.output = output.as_ref().map(|_| Default::default());
                    self.variables.set(name, values);
                    let value_checkpoint = self.variables.checkpoint();
                    walk(self)?;
                    outcomes.push(self.revert_changes(value_checkpoint)?);
                    self.variables.restore(checkpoint);
                }
            }
            outcomes.push(default_changes);
            self.merge_outcomes(outcomes)?;
            (self.shell, self.output) = (final_shell, output);
            // The consumer of the output also depends on these variables.
            outer_reads.extend(uncertain_names.into_iter().filter(|_| self.output.is_some()));
        }
        self.variables.uncertain_reads.replace(outer_reads);
        Ok(())
    }

    /// Returns the assignments made since `checkpoint`.
    fn collect_changes(&mut self, checkpoint: usize) -> Result<VariableChanges> {
        self.budget.spend(self.variables.compute_cost_since(checkpoint))?;
        Ok(self.variables.collect_changes_since(checkpoint))
    }

    fn revert_changes(&mut self, checkpoint: usize) -> Result<VariableChanges> {
        let changes = self.collect_changes(checkpoint)?;
        self.variables.restore(checkpoint);
        Ok(changes)
    }

    /// Assigns each variable the union of its values in `outcomes`.
    fn merge_outcomes(&mut self, outcomes: Vec<VariableChanges>) -> Result {
        let outcome_count = outcomes.len();
        let mut candidates_by_name = BTreeMap::<_, Vec<Variable>>::new();
        for (name, variable) in outcomes.into_iter().flatten() {
            candidates_by_name.entry(name).or_default().push(variable);
        }
        for (name, mut candidates) in candidates_by_name {
            let Some(mut merged_variable) = candidates.pop() else { continue };
            if candidates.len() + 1 < outcome_count {
                // An empty initial value is usually a placeholder that is tested and replaced.
                candidates.extend(
                    self.variables.get_variable(&name).filter(|variable| !variable.is_empty()),
                );
            }
            for candidate in candidates {
                self.budget.spend(candidate.compute_size())?;
                merged_variable.add_alternatives(candidate);
            }
            self.variables.insert(&name, merged_variable);
        }
        Ok(())
    }
}

impl Node {
    /// Returns `true` if the node ends with `exit`, so that no later command runs.
    fn ends_with_exit(&self) -> bool {
        match self {
            Self::Simple(command) => command.literal_program() == Some("exit"),
            Self::Sequence(nodes) => nodes.last().is_some_and(Self::ends_with_exit),
            _ => false,
        }
    }
}
