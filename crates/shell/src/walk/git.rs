//! The commands that git runs for an alias or an option, and git's output about the checkout.

use super::Walker;
use super::simple::append_positional_parameters;
use crate::budget::Result;
use crate::{Command, GitCall, Syntax, Word};

/// The budget cost of a query that spawns a process.
const SUBPROCESS_COST: usize = 1 << 16;
/// The number of preceding commands that are searched for a branch switch. This keeps the search
/// linear.
const MAX_LOOKBACK_COUNT: usize = 32;

impl Walker<'_> {
    /// Lists the commands that a git `command` runs. Returns `true` for an alias, whose output is
    /// that of its expansion.
    pub(super) fn walk_git(&mut self, command: &Command) -> Result<bool> {
        let Some(git) = command.as_git_call() else { return Ok(false) };
        let clone_with_git_cwd =
            || Command { cwd: git.cwd.as_deref().map(Into::into), ..command.clone() };
        let get_words_after = |subcommand: &str| {
            let index = git.arguments.iter().position(|word| word == subcommand);
            index.map_or(&[][..], |index| {
                Syntax::with_leading_options("").parse(&git.arguments[index + 1..]).rest
            })
        };
        match git.subcommand {
            "rebase" => {
                for script in git.parse_arguments().get_values("-x --ex[ec]") {
                    self.walk_in_new_shell(&clone_with_git_cwd(), script, &[])?;
                }
            }
            "submodule" => {
                let submodule_command = Command { cwd: None, ..clone_with_git_cwd() };
                self.walk_in_new_shell(
                    &submodule_command,
                    &Word::join(get_words_after("foreach"), " "),
                    &[],
                )?;
            }
            "bisect" => self.walk_command(Command {
                words: get_words_after("run").to_vec(),
                ..clone_with_git_cwd()
            })?,
            "config" => {
                if let [.., key, value] = git.parse_arguments().operands[..]
                    && key.as_str().starts_with("alias.")
                {
                    self.variables.set(key.as_str(), [value.clone()]);
                }
            }
            _ if git.may_be_alias() => return self.walk_git_alias(clone_with_git_cwd(), &git),
            _ => {}
        }
        Ok(false)
    }

    fn walk_git_alias(&mut self, mut command: Command, git: &GitCall) -> Result<bool> {
        let key = format!("alias.{}", git.subcommand.to_ascii_lowercase());
        self.budget.spend(SUBPROCESS_COST)?;
        let alias = git.get_config(&key).cloned();
        let alias = alias.or_else(|| self.variables.get(&key)?.first().cloned());
        let alias = alias.or_else(|| {
            self.environment.read_git_config(git.cwd.as_ref()?, &key).map(Word::literal)
        });
        let Some(alias) = alias.filter(|alias| alias != git.subcommand) else { return Ok(false) };
        if let Some(script) = alias.strip_prefix("!") {
            let checkout = git.cwd.as_ref().and_then(|cwd| self.environment.find_checkout(cwd));
            command.cwd = checkout.map(|checkout| checkout.worktree_root.into()).or(command.cwd);
            self.walk_in_new_shell(
                &command,
                &append_positional_parameters(&script),
                git.arguments,
            )?;
            return Ok(true);
        }
        let config_arguments =
            git.config.iter().filter(|(config_key, _)| *config_key != key).flat_map(
                |(key, value)| [Word::literal("-c"), Word::join([&Word::literal(key), value], "=")],
            );
        let words = std::iter::once(Word::literal("git"))
            .chain(config_arguments)
            .chain(self.split_into_words(&alias)?);
        command.words = words.chain(git.arguments.iter().cloned()).collect();
        self.walk_command(command)?;
        Ok(true)
    }

    pub(super) fn predict_git_output(&self, git: &GitCall) -> Option<Word> {
        let words: Vec<_> = git.arguments.iter().map(Word::as_str).collect();
        let find_checkout = || self.environment.find_checkout(git.cwd.as_ref()?);
        let path = match (git.subcommand, &words[..]) {
            ("rev-parse", ["--show-toplevel"]) => find_checkout()?.worktree_root,
            ("rev-parse", ["--git-dir" | "--absolute-git-dir" | "--git-common-dir"]) => {
                find_checkout()?.git_dir
            }
            ("rev-parse", ["--git-path", path]) => find_checkout()?.git_dir.join(path),
            ("rev-parse", ["--abbrev-ref", "HEAD"])
            | ("branch", ["--show-current"])
            | ("symbolic-ref", ["--short", "HEAD"]) => {
                // An earlier command may have switched branches. Git resolves `HEAD` to the current
                // branch either way.
                let is_branch_switch = |command: &Command| {
                    matches!(
                        command.as_git_call(),
                        Some(GitCall { subcommand: "checkout" | "switch", .. })
                    )
                };
                let has_switched =
                    self.commands.iter().rev().take(MAX_LOOKBACK_COUNT).any(is_branch_switch);
                return Some(Word::literal(if has_switched {
                    "HEAD".into()
                } else {
                    find_checkout()?.branch?
                }));
            }
            _ => return None,
        };
        Some(Word::literal(path.to_string_lossy()))
    }
}
