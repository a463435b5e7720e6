//! Resolves command arguments to target paths.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use spine_core::paths;
use spine_shell::{Command, Syntax, Word, glob, split_root};

use super::search::Search;
use crate::GuardResult;
use crate::context::GuardContext;

/// Programs that output all, or nearly all, of their input lines.
const PASSTHROUGH_PROGRAMS: &[&str] = &["sort", "uniq", "tr", "cat", "tac", "tee"];

#[derive(Clone)]
pub(crate) enum Target {
    Path(PathBuf),
    /// All or nearly all entries of the directory: `*`.
    Contents(PathBuf),
    /// The matches of a search in the directory.
    SearchResults(PathBuf, Rc<Search>),
    /// The files of the checkout that git does not track.
    Untracked(PathBuf),
}

impl<'a> GuardContext<'a> {
    /// Returns the command whose output is substituted into `word`.
    pub(crate) fn get_source_command(&self, word: &Word) -> Option<&'a Command> {
        self.commands.get(word.source()?)
    }

    pub(crate) fn resolve_targets(
        &self,
        command: &Command,
        word: &Word,
    ) -> GuardResult<Vec<Target>> {
        match self.get_source_command(word) {
            Some(source) => self.resolve_output_targets(source, command, word),
            None => self.expand_word(command.cwd.as_deref(), word),
        }
    }

    pub(crate) fn resolve_all_targets(
        &self,
        command: &Command,
        operands: &[&Word],
    ) -> GuardResult<Vec<Target>> {
        let mut targets = Vec::new();
        for operand in operands {
            targets.extend(self.resolve_targets(command, operand)?);
        }
        Ok(targets)
    }

    /// Returns the paths of `word` relative to `cwd`, with wildcards expanded.
    pub(crate) fn expand_word(&self, cwd: Option<&Path>, word: &Word) -> GuardResult<Vec<Target>> {
        let word = word.with_unset_as_empty();
        let text = word.as_str();
        let pattern = word.to_pattern();
        let (root, pattern) = split_root(&pattern);
        let start = root.as_deref().or(cwd);
        let Some(start) = start.filter(|_| !text.is_empty()) else { return Ok(Vec::new()) };
        if word.starts_with_unknown() {
            return Ok(Vec::new());
        }
        let mut parts: Vec<_> = pattern.split('/').filter(|part| !part.is_empty()).collect();
        self.consume_steps(parts.len() * parts.len())?;
        let wildcard_count = parts.iter().rev().take_while(|part| matches_all(part)).count();
        let mut current_paths = vec![start.to_owned()];
        // After `cd proj*`, the start directory is itself a pattern.
        if let Some(start) =
            start.to_str().filter(|text| text.contains('*') && !self.system.is_directory(start))
        {
            current_paths =
                start.split('/').skip(1).try_fold(vec!["/".into()], |current_paths, part| {
                    self.expand_component(current_paths, part)
                })?;
        }
        let mut targets = Vec::new();
        let trailing_wildcards = parts.split_off(parts.len() - wildcard_count);
        for part in parts {
            current_paths = self.expand_component(current_paths, part)?;
        }
        if !trailing_wildcards.is_empty() {
            targets.extend(
                current_paths
                    .iter()
                    .flat_map(|path| self.list_path_forms(path, true))
                    .map(Target::Contents),
            );
        }
        for part in trailing_wildcards {
            current_paths = self.expand_component(current_paths, part)?;
        }
        let follows_symlink = text.ends_with('/') || text.ends_with("/.") || text == ".";
        targets.extend(
            current_paths
                .iter()
                .flat_map(|path| self.list_path_forms(path, follows_symlink))
                .map(Target::Path),
        );
        Ok(targets)
    }

    fn expand_component(
        &self,
        directories: Vec<PathBuf>,
        pattern: &str,
    ) -> GuardResult<Vec<PathBuf>> {
        if let Some(name) = glob::to_literal(pattern) {
            // `..` refers to the parent of a symlink's target, not to the directory that contains
            // the symlink.
            let resolve_base = |directory: PathBuf| {
                if name == ".." { self.system.canonicalize_path(&directory) } else { directory }
            };
            return Ok(directories
                .into_iter()
                .map(|directory| paths::resolve_path(&resolve_base(directory), &name))
                .collect());
        }
        let protected_paths = self.list_known_protected_paths();
        let mut matching_paths = Vec::new();
        for directory in directories {
            let entries = self.system.list_directory(&directory);
            self.consume_steps(8 * (entries.len() + protected_paths.len()))?;
            let protected_names = protected_paths
                .iter()
                .filter_map(|path| path.strip_prefix(&directory).ok()?.iter().next()?.to_str());
            let names = entries.iter().map(|(name, _)| name.as_str()).chain(protected_names);
            let names: BTreeSet<_> =
                names.filter(|name| glob::matches_name(pattern, name)).collect();
            matching_paths.extend(names.into_iter().map(|name| directory.join(name)));
        }
        Ok(matching_paths)
    }

    /// Returns `path`, and also its symlink-resolved form if that differs.
    fn list_path_forms(&self, path: &Path, follows_symlink: bool) -> Vec<PathBuf> {
        let real_path = match (path.parent(), path.file_name()) {
            (Some(directory), Some(name)) if !follows_symlink => {
                self.system.canonicalize_path(directory).join(name)
            }
            _ => self.system.canonicalize_path(path),
        };
        if real_path == path { vec![real_path] } else { vec![path.to_owned(), real_path] }
    }

    /// Returns the paths that `word` receives from the output of `source`.
    fn resolve_output_targets<'s>(
        &'s self,
        mut source: &'s Command,
        consumer: &Command,
        word: &Word,
    ) -> GuardResult<Vec<Target>> {
        while PASSTHROUGH_PROGRAMS.contains(&source.program()) || is_inverted_grep(source) {
            let upstream_command =
                source.input.as_ref().and_then(|input| self.get_source_command(input));
            self.consume_steps(1)?;
            let Some(upstream_command) = upstream_command else { break };
            source = upstream_command;
        }
        let get_cwd = || consumer.cwd.iter().map(|cwd| cwd.to_path_buf());
        // An unknown part is one placeholder character, so this word consists only of the output.
        let is_entire_word = word.as_str().trim_end_matches('/').chars().count() == 1;
        match (source.program(), source.as_git_call()) {
            ("find" | "gfind" | "fd" | "fdfind", _) if is_entire_word => {
                self.find_search_targets(source, consumer)
            }
            ("ls", _) => self.resolve_ls_targets(source, consumer, word),
            (_, Some(git))
                if git.subcommand == "ls-files"
                    && git.parse_arguments().has_option("-o --others") =>
            {
                Ok(get_cwd().map(Target::Untracked).collect())
            }
            _ => self.expand_word(consumer.cwd.as_deref(), word),
        }
    }

    fn resolve_ls_targets(
        &self,
        ls: &Command,
        consumer: &Command,
        word: &Word,
    ) -> GuardResult<Vec<Target>> {
        let arguments = ls.parse_arguments(Syntax::new("-I -w --ignore --hide"));
        let mut targets = Vec::new();
        let mut add_targets = |item: &Word| -> GuardResult {
            targets
                .extend(self.expand_word(consumer.cwd.as_deref(), &word.with_source_item(item))?);
            Ok(())
        };
        if arguments.operands.iter().all(|operand| *operand == ".") && !arguments.has_option("-d") {
            add_targets(&Word::unquoted("*"))?;
            add_targets(&Word::unquoted(if arguments.has_option("-a -A --all --almost-all") {
                ".*"
            } else {
                "*"
            }))?;
        }
        for operand in &arguments.operands {
            // For a directory, `ls` prints names without a prefix, which resolve only with a
            // matching prefix or working directory.
            let is_directory =
                ls.resolve_path(operand).is_some_and(|path| self.system.is_directory(&path));
            if arguments.has_option("-d --directory") || operand.has_wildcard() || !is_directory {
                add_targets(operand)?;
            } else if word.as_str().contains('/')
                || ls.resolve_path(operand).as_deref() == consumer.cwd.as_deref()
            {
                add_targets(&Word::unquoted("*"))?;
            }
        }
        Ok(targets)
    }
}

/// Returns `true` for `grep -v`, which typically drops a few lines and outputs the rest.
fn is_inverted_grep(command: &Command) -> bool {
    matches!(command.program(), "grep" | "egrep" | "rg")
        && command.parse_arguments(Syntax::FLAGS).has_option("-v --invert-match")
}

/// Returns `true` if `pattern` matches every non-hidden file name.
fn matches_all(pattern: &str) -> bool {
    pattern.contains('*')
        && ["src", "Makefile", "a.b"].iter().all(|name| glob::matches(pattern, name))
}
