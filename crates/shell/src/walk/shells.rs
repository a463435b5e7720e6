//! Shells that a script starts, and the scripts that it passes to them.

use std::rc::Rc;

use super::Walker;
use crate::budget::Result;
use crate::parse::{self, tree::Node};
use crate::{Command, Syntax, Word};

impl Walker<'_> {
    /// Walks the script that a shell `command` runs: from `-c`, standard input, or a file that the
    /// outer script has written. Returns `false` if there is none.
    pub(super) fn walk_shell_invocation(&mut self, command: &Command) -> Result<bool> {
        let normalize_option = |word: &Word| match word.strip_prefix("+") {
            Some(option) => Word::literal(format!("-{option}")),
            None if word == "-" => Word::literal("-s"),
            None => word.clone(),
        };
        let arguments: Vec<_> = command.arguments().iter().map(normalize_option).collect();
        let parsed_args =
            Syntax::with_leading_options("-o -O --rcfile --init-file").parse(&arguments);
        let (script, parameters) = match parsed_args.rest {
            _ if parsed_args.has_option("-n --version --help") => return Ok(false),
            [script, rest @ ..] if parsed_args.has_option("-c --command") => {
                (Some(script.clone()), rest.get(1..).unwrap_or_default())
            }
            [name, rest @ ..] if !parsed_args.has_option("-s") => {
                (self.read_script_file(command, name)?, rest)
            }
            rest => (command.input.as_deref().cloned(), rest),
        };
        let Some(script) = script else { return Ok(false) };
        self.walk_in_subshell(|walker| {
            walker.shell.exits_on_failure = parsed_args.has_option("-e");
            if let (true, Some(name)) = (parsed_args.has_option("-c"), parsed_args.rest.get(1)) {
                walker.variables.set("0", [name.clone()]);
            }
            walker.walk_in_new_shell(command, &script, parameters)
        })?;
        Ok(true)
    }

    /// Returns the content of the file `name`, if it is standard input or the script has written
    /// it.
    pub(super) fn read_script_file(
        &mut self,
        command: &Command,
        name: &Word,
    ) -> Result<Option<Word>> {
        match (name.as_str(), &command.input) {
            ("-" | "/dev/stdin" | "/dev/fd/0", Some(input)) => {
                self.budget.spend(input.as_str().len())?;
                Ok(Some(Word::clone(input)))
            }
            _ => self.read_written_file(command, name),
        }
    }

    /// Walks `script` in a new shell that `parent` starts, with the positional `parameters`.
    pub(super) fn walk_in_new_shell(
        &mut self,
        parent: &Command,
        script: &Word,
        parameters: &[Word],
    ) -> Result {
        self.walk_in_new_process(parent, script, |walker, script| {
            walker.variables.set("@", parameters);
            walker.walk_script(script)
        })
    }

    /// Calls `walk` with `script`, in the working directory and the environment of `parent`.
    pub(super) fn walk_in_new_process(
        &mut self,
        parent: &Command,
        script: &Word,
        walk: impl FnOnce(&mut Self, &Word) -> Result,
    ) -> Result {
        self.walk_in_subshell(|walker| {
            walker.shell.cwd = parent.cwd.clone();
            walker.shell.input = parent.input.clone().filter(|input| **input != *script);
            walker.shell.is_status_checked = false;
            walker.shell.exported_names =
                Rc::new(parent.env.iter().map(|(name, _)| name.clone()).collect());
            for (name, value) in &parent.env {
                walker.variables.set(name, [value.clone()]);
            }
            walk(walker, script)
        })
    }

    /// Splits `text` into words as a shell would, for `env -S` and git's aliases.
    pub(super) fn split_into_words(&mut self, text: &Word) -> Result<Vec<Word>> {
        match parse::parse_script(&format!(": {}", text.as_str()), &mut self.budget)? {
            Node::Simple(command) => self.expand_words(command.words.get(1..).unwrap_or_default()),
            _ => Ok(text.split(char::is_whitespace)),
        }
    }
}
