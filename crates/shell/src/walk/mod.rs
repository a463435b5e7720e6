//! Walks the syntax tree and collects the commands.

mod braces;
mod branches;
mod builtins;
mod cmd;
mod expand;
mod git;
mod inline;
mod output;
mod parameter;
mod powershell;
mod shells;
mod simple;
mod state;
mod windows;
mod wrappers;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::budget::{Budget, ITEM_COST, Result};
use crate::parse::powershell::tree::Statement;
use crate::parse::tree::Node;
use crate::{Command, Dialect, Environment, Word, parse};
use state::{ShellState, VariableStore};

pub(crate) fn extract_commands(
    dialect: Dialect,
    text: &str,
    cwd: &Path,
    environment: &dyn Environment,
) -> Result<Vec<Command>> {
    let mut walker = Walker {
        environment,
        budget: Budget::for_text(text),
        commands: Vec::new(),
        shell: ShellState { cwd: Some(cwd.into()), ..ShellState::default() },
        variables: VariableStore::default(),
        functions: BTreeMap::new(),
        powershell_functions: BTreeMap::new(),
        aliases: BTreeMap::new(),
        call_stack: Vec::new(),
        written_files: BTreeMap::new(),
        output: None,
        may_have_created_directories: false,
    };
    let script = Word::literal(text);
    match dialect {
        Dialect::Bash => walker.walk_script(&script)?,
        Dialect::PowerShell => walker.walk_powershell_session(&script)?,
        Dialect::Cmd => walker.walk_cmd_script(&script)?,
        Dialect::BashOrPowerShell => {
            let (shell, checkpoint) = (walker.shell.clone(), walker.variables.checkpoint());
            walker.walk_script(&script)?;
            if !parse::powershell::parse_script(text, &mut walker.budget)?.has_bash_syntax {
                (walker.shell, walker.may_have_created_directories) = (shell, false);
                walker.variables.restore(checkpoint);
                walker.walk_powershell_session(&script)?;
            }
        }
    }
    Ok(walker.commands)
}

struct Walker<'a> {
    environment: &'a dyn Environment,
    budget: Budget,
    commands: Vec<Command>,
    shell: ShellState,
    variables: VariableStore,
    functions: BTreeMap<String, Rc<Node>>,
    powershell_functions: BTreeMap<String, Rc<[Statement]>>,
    aliases: BTreeMap<String, Word>,
    /// The active function calls, each with the fork depth at its call site.
    call_stack: Vec<(String, usize)>,
    /// The contents of the files that the script has written, in case it later runs or reads them.
    written_files: BTreeMap<PathBuf, Word>,
    /// The standard output so far, or `None` if it is not captured.
    output: Option<Word>,
    may_have_created_directories: bool,
}

impl Walker<'_> {
    /// Walks `text` in the current shell.
    fn walk_script(&mut self, text: &Word) -> Result {
        let tree = parse::parse_script(text.as_str(), &mut self.budget)?;
        let outer_source = self.shell.script_source;
        self.shell.script_source = text.source.or(outer_source);
        self.walk_nested(|walker| walker.walk_node(&tree))?;
        self.shell.script_source = outer_source;
        Ok(())
    }

    fn walk_node(&mut self, node: &Node) -> Result {
        self.budget.spend(ITEM_COST)?;
        match node {
            Node::Simple(command) => {
                self.for_each_value(|walker| walker.walk_simple_command(command))
            }
            Node::Sequence(nodes) => {
                self.walk_nested(|walker| walker.walk_sequence(nodes, Self::walk_node))
            }
            Node::AndOrList(elements) => self.walk_and_or_list(elements),
            Node::Pipeline(stages) => self
                .for_each_value(|walker| walker.walk_forked(|walker| walker.walk_pipeline(stages))),
            Node::Subshell(body) => self.walk_in_subshell(|walker| walker.walk_node(body)),
            Node::Background(body) => {
                let first_index = self.commands.len();
                self.walk_forked(|walker| walker.walk_node(body))
                    .map(|()| self.mark_failures_ignored(first_index))
            }
            Node::Conditional { arms, is_exhaustive } => {
                self.walk_nested(|walker| walker.walk_conditional(arms, *is_exhaustive))
            }
            Node::Redirected(body, redirections) => self.walk_redirected(body, redirections),
            Node::While { condition, body } => self.walk_while_loop(condition, body),
            Node::For { name, items, body } => self.for_each_value(|walker| {
                let items = walker.expand_words(items)?;
                walker.walk_for_loop(name, items, body)
            }),
            Node::Function { name, body } => {
                self.functions.insert(name.clone(), body.clone());
                Ok(())
            }
            Node::ExpansionOnly(parts) => {
                self.expand_without_splitting(parts).map(|operand| self.record_test(&[operand]))
            }
        }
    }

    fn walk_nested<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.budget.enter()?;
        let result = walk(self)?;
        self.budget.leave();
        Ok(result)
    }

    /// Calls `walk`, and then restores the working directory and the variables.
    fn walk_in_subshell<T>(&mut self, walk: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (shell, checkpoint) = (self.shell.clone(), self.variables.checkpoint());
        let result = self.walk_nested(walk)?;
        self.shell = shell;
        self.variables.restore(checkpoint);
        Ok(result)
    }

    fn walk_forked(&mut self, walk: impl FnOnce(&mut Self) -> Result) -> Result {
        self.walk_in_subshell(|walker| {
            walker.shell.fork_depth += 1;
            walk(walker)
        })
    }

    /// Calls `walk` and returns its standard output.
    fn capture_output(&mut self, walk: impl FnOnce(&mut Self) -> Result) -> Result<Word> {
        let outer_output = self.output.replace(Word::default());
        walk(self)?;
        Ok(std::mem::replace(&mut self.output, outer_output).unwrap_or_default())
    }

    fn append_output(&mut self, text: &Word) -> Result {
        let Some(output) = &mut self.output else { return Ok(()) };
        output.push(text);
        self.budget.spend(text.as_str().len())
    }

    fn mark_failures_ignored(&mut self, first_index: usize) {
        self.commands[first_index..]
            .iter_mut()
            .for_each(|command| command.is_failure_ignored = true);
    }

    /// Advances `first_index` to the next command of a list. Failures of the commands from the old
    /// `first_index` onward are ignored, unless `set -e` is active.
    fn advance_in_list(&mut self, first_index: &mut usize) {
        if !self.shell.exits_on_failure {
            self.mark_failures_ignored(*first_index);
        }
        *first_index = self.commands.len();
    }

    fn walk_sequence<N>(&mut self, nodes: &[N], walk: impl Fn(&mut Self, &N) -> Result) -> Result {
        let mut first_index = self.commands.len();
        for node in nodes {
            self.advance_in_list(&mut first_index);
            walk(self, node)?;
        }
        Ok(())
    }

    fn walk_condition(&mut self, node: &Node) -> Result {
        let was_status_checked = std::mem::replace(&mut self.shell.is_status_checked, true);
        self.walk_node(node)?;
        self.shell.is_status_checked = was_status_checked;
        Ok(())
    }

    /// Walks the `stages` of a pipeline that runs in the current shell.
    fn walk_stages<N>(&mut self, stages: &[N], walk: impl Fn(&mut Self, &N) -> Result) -> Result {
        let Some((last_stage, earlier_stages)) = stages.split_last() else { return Ok(()) };
        let (outer_input, first_index) = (self.shell.input.clone(), self.commands.len());
        for stage in earlier_stages {
            self.shell.input = Some(Rc::new(self.capture_output(|walker| walk(walker, stage))?));
        }
        self.mark_failures_ignored(first_index);
        walk(self, last_stage)?;
        self.shell.input = outer_input;
        Ok(())
    }

    fn walk_pipeline(&mut self, stages: &[Node]) -> Result {
        let Some((last_stage, earlier_stages)) = stages.split_last() else { return Ok(()) };
        let first_index = self.commands.len();
        for stage in earlier_stages {
            let output = self.capture_output(|walker| {
                walker.walk_in_subshell(|walker| walker.walk_node(stage))
            })?;
            self.shell.input = Some(Rc::new(output));
        }
        self.mark_failures_ignored(first_index);
        self.walk_node(last_stage)
    }

    fn walk_while_loop(&mut self, condition: &Node, body: &Node) -> Result {
        let is_read_loop =
            matches!(condition, Node::Simple(command) if command.literal_program() == Some("read"));
        let input = self.shell.input.clone();
        let lines = match &input {
            Some(input) if is_read_loop => {
                input.split(|character| character == '\n' || character == '\0')
            }
            _ => Vec::new(),
        };
        if lines.is_empty() {
            self.walk_condition(condition)?;
            return self.walk_node(body);
        }
        for line in lines {
            self.shell.input = Some(Rc::new(line));
            self.walk_condition(condition)?;
            self.walk_node(body)?;
        }
        self.shell.input = input;
        Ok(())
    }

    fn walk_for_loop(&mut self, name: &str, mut items: Vec<Word>, body: &Node) -> Result {
        // Only three numeric items are kept: numbers are interchangeable here, and nested counting
        // loops would exhaust the budget.
        let mut number_count = 0;
        items.retain(|item| {
            let is_number = item.as_str().parse::<i64>().is_ok();
            number_count += usize::from(is_number);
            !is_number || number_count <= 3
        });
        for item in items {
            self.variables.set(name, vec![item]);
            self.walk_node(body)?;
        }
        Ok(())
    }
}
