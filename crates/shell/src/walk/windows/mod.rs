//! What PowerShell and cmd share: environment variables, redirections and external programs.

mod command_line;
mod launchers;
mod paths;
mod utilities;

use std::rc::Rc;

pub(super) use command_line::{join_command_line, split_command_line};
pub(super) use paths::{normalize_path, split_file_name};

use super::Walker;
use crate::budget::{ITEM_COST, Result};
use crate::{Command, Redirect, RedirectKind, Word};

/// The usual values of the variables that every Windows system sets. `~` is the home directory.
const DEFAULT_VARIABLES: &[(&str, &str)] = &[
    ("ALLUSERSPROFILE", r"C:\ProgramData"),
    ("APPDATA", r"~\AppData\Roaming"),
    ("COMSPEC", "cmd"),
    ("HOME", "~"),
    ("HOMEPATH", "~"),
    ("LOCALAPPDATA", r"~\AppData\Local"),
    ("ONEDRIVE", r"~\OneDrive"),
    ("PROGRAMDATA", r"C:\ProgramData"),
    ("PROGRAMFILES", r"C:\Program Files"),
    ("PROGRAMFILES(X86)", r"C:\Program Files (x86)"),
    ("PUBLIC", r"C:\Users\Public"),
    ("SYSTEMDRIVE", "C:"),
    ("SYSTEMROOT", r"C:\Windows"),
    ("TEMP", "/tmp"),
    ("TMP", "/tmp"),
    ("USERPROFILE", "~"),
    ("WINDIR", r"C:\Windows"),
];

/// Returns the words of `prefix`, which is split at spaces, followed by `operands`.
pub(super) fn build_words(prefix: &str, operands: impl IntoIterator<Item = Word>) -> Vec<Word> {
    prefix.split_whitespace().map(Word::literal).chain(operands).collect()
}

impl Walker<'_> {
    /// Returns the environment variable `name`, in any letter case.
    pub(super) fn lookup_windows_variable(&self, name: &str) -> Option<Word> {
        let uppercase_name = name.to_uppercase();
        if let Some(values) = self.lookup_variable(&uppercase_name).or(self.lookup_variable(name)) {
            return values.first().cloned();
        }
        if uppercase_name == "USERNAME" {
            return self.lookup_variable("USER")?.first().cloned();
        }
        let (_, value) = DEFAULT_VARIABLES.iter().find(|(name, _)| *name == uppercase_name)?;
        let Some(suffix) = value.strip_prefix('~') else { return Some(Word::literal(*value)) };
        let home = self.environment.get_variable("HOME");
        Some(Word::literal(home.or_else(|| self.environment.get_variable("USERPROFILE"))? + suffix))
    }

    /// Sets the environment variable `name`. It is removed if `value` is `None`.
    pub(super) fn set_windows_variable(&mut self, name: &str, value: Option<Word>) -> Result {
        let name = name.to_uppercase();
        self.budget.spend(ITEM_COST * self.shell.exported_names.len())?;
        self.variables.set(&name, Vec::from_iter(value));
        if !self.shell.exported_names.contains(&name) {
            Rc::make_mut(&mut self.shell.exported_names).push(name);
        }
        Ok(())
    }

    /// Creates a command from `words` with the shell's working directory, environment and input.
    pub(super) fn create_command(&self, words: Vec<Word>) -> Command {
        let names = self.shell.exported_names.iter();
        let env = names.map(|name| (name.clone(), self.get_scalar(name))).collect();
        let (cwd, input) = (self.shell.cwd.clone(), self.shell.input.clone());
        Command { words, cwd, env, input, ..Command::default() }
    }

    /// Lists the POSIX command that consists of `prefix` and `operands`.
    pub(super) fn walk_posix_command(
        &mut self,
        prefix: &str,
        operands: impl IntoIterator<Item = Word>,
    ) -> Result {
        self.walk_command(self.create_command(build_words(prefix, operands)))
    }

    /// Lists the external program `name`, with Windows paths in `arguments` normalized.
    pub(super) fn walk_external_program(&mut self, name: &Word, arguments: Vec<Word>) -> Result {
        let mut command = self.create_command(vec![paths::normalize_program(name)]);
        match command.program() {
            "cmd" | "powershell" | "pwsh" | "wsl" | "bash" | "sh" => {
                command.words.extend(arguments)
            }
            _ => command.words.extend(arguments.into_iter().map(paths::normalize_argument)),
        }
        self.walk_in_subshell(|walker| walker.walk_command(command))
    }

    /// Lists `redirects`, each with whether it applies to standard output, and calls `walk` under
    /// them.
    pub(super) fn walk_under_redirects(
        &mut self,
        redirects: Vec<(Redirect, bool)>,
        walk: impl FnOnce(&mut Self) -> Result,
    ) -> Result {
        if redirects.is_empty() {
            return walk(self);
        }
        let (mut command, mut output) = (self.create_command(Vec::new()), None);
        let mut input = self.shell.input.clone();
        for (Redirect { kind, target }, is_standard_output) in redirects {
            let is_discarded = ["", "nul", "nul:"].contains(&&*target.as_str().to_lowercase());
            let target =
                if is_discarded { Word::literal("/dev/null") } else { normalize_path(&target) };
            if kind == RedirectKind::Read {
                let read = |walker: &mut Self| walker.walk_posix_command("cat", [target]);
                input = Some(Rc::new(self.capture_output(read)?));
                continue;
            }
            if is_standard_output {
                output = Some((command.resolve_path(&target), kind == RedirectKind::Append));
            }
            command.redirects.push(Redirect { kind, target });
        }
        self.walk_command(command)?;
        let outer_input = std::mem::replace(&mut self.shell.input, input);
        self.capture_to_file(output, walk)?;
        self.shell.input = outer_input;
        Ok(())
    }
}
