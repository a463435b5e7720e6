//! A git invocation: its global options and its subcommand.

use std::path::PathBuf;

use crate::command::resolve_against_cwd;
use crate::{Command, ParsedArguments, Syntax, Word};

const GLOBAL_SYNTAX: Syntax = Syntax::with_leading_options(
    "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
);

const COMMIT_VALUE_OPTIONS: &str = "-m -F -C -c -t -S? -u? --me[ssage] --fil[e] --reu[se-message] \
    --ree[dit-message] --au[thor] --da[te] --fix[up] --sq[uash] --te[mplate] --cl[eanup] \
    --tr[ailer] --pathspec-fr[om-file]";
const MERGE_VALUE_OPTIONS: &str =
    "-m -F -s -X -S? --mes[sage] --file --strategy --strategy-o[ption] --into-name";

/// Subcommands that an alias cannot replace, so that git's configuration need not be read for them.
#[rustfmt::skip]
const BUILTIN_SUBCOMMANDS: &[&str] = &[
    "status", "diff", "log", "add", "commit", "show", "push", "pull", "fetch", "checkout", "switch",
    "branch", "stash", "restore", "reset", "rev-parse", "rebase", "merge", "remote", "tag", "grep",
    "ls-files", "blame", "clean", "clone", "config", "init", "mv", "rm", "worktree", "cherry-pick",
    "revert", "describe", "apply", "am", "archive", "bisect", "cat-file", "check-ignore",
    "diff-tree", "for-each-ref", "format-patch", "fsck", "gc", "help", "ls-remote", "ls-tree",
    "merge-base", "notes", "prune", "range-diff", "reflog", "rev-list", "shortlog", "show-ref",
    "sparse-checkout", "submodule", "symbolic-ref", "update-index", "update-ref", "verify-commit",
    "version", "lfs", "count-objects", "hash-object", "read-tree",
];

#[derive(Clone, Debug)]
pub struct GitCall<'a> {
    /// The working directory after `-C`, `--work-tree` and `--git-dir`. `None` if it is unknown.
    pub cwd: Option<PathBuf>,
    /// The entries set by `-c`, `--config-env` and `GIT_CONFIG_*`, with lowercase keys, oldest
    /// first.
    pub config: Vec<(String, Word)>,
    /// If this is an alias, the command list also contains its expansion.
    pub subcommand: &'a str,
    /// The words after the subcommand.
    pub arguments: &'a [Word],
}

impl<'a> GitCall<'a> {
    pub(crate) fn from_command(command: &'a Command) -> Option<Self> {
        if command.program() != "git" {
            return None;
        }
        let global_options = command.parse_arguments(GLOBAL_SYNTAX);
        let (subcommand, arguments) = global_options.rest.split_first()?;
        (!global_options.has_option("-h -v --help --version")).then(|| Self {
            cwd: resolve_working_directory(command, &global_options),
            config: collect_config(command, &global_options),
            subcommand: subcommand.as_str(),
            arguments,
        })
    }

    /// Parses the subcommand's options and operands.
    pub fn parse_arguments(&self) -> ParsedArguments<'a> {
        let value_options = match self.subcommand {
            "commit" => COMMIT_VALUE_OPTIONS,
            "merge" => MERGE_VALUE_OPTIONS,
            "pull" => "-s -X -o -S? -r? --strategy --strategy-o[ption] --depth",
            "rebase" => "-x -s -X -C -S? -r? --ex[ec] --onto --strategy --strategy-o[ption]",
            "cherry-pick" | "revert" => "-m -X -S? --mainline --strategy --strategy-o[ption]",
            "push" => {
                "-o --push-o[ption] --rep[o] --rece[ive-pack] --ex[ec] --recu[rse-submodules]"
            }
            "checkout" => "-b -B --orp[han] --conflict --pathspec-fr[om-file]",
            "switch" => "-c -C --cr[eate] --force-c[reate] --orp[han] --conflict",
            "restore" => "-s --so[urce] --conflict --pathspec-fr[om-file]",
            "branch" => "-u --set-upstream-to --sort --format --points-at",
            "tag" => "-m -F -u --message --file --local-user --sort --format",
            "stash" => "-m --message --pathspec-fr[om-file]",
            "clean" => "-e --e[xclude]",
            "config" => "-f -t --file --blob --type --default --comment --value",
            "prune" | "reflog" => "--expire",
            "worktree" => "-b -B --reason --expire",
            "clone" => "-b -o -c -j --branch --origin --config --depth --reference --filter",
            _ => "",
        };
        Syntax::new(value_options).parse(self.arguments)
    }

    /// Returns the value that this invocation sets for `key`, which must be lowercase.
    pub fn get_config(&self, key: &str) -> Option<&Word> {
        self.config.iter().rev().find(|(config_key, _)| config_key == key).map(|(_, value)| value)
    }

    /// Resolves `word` to an absolute path, if it is statically known.
    pub fn resolve_path(&self, word: &Word) -> Option<PathBuf> {
        resolve_against_cwd(self.cwd.as_deref(), word)
    }

    pub(crate) fn may_be_alias(&self) -> bool {
        !BUILTIN_SUBCOMMANDS.contains(&self.subcommand)
    }
}

fn resolve_working_directory(
    command: &Command,
    global_options: &ParsedArguments,
) -> Option<PathBuf> {
    let mut cwd = command.cwd.as_deref().map(PathBuf::from);
    for directory in global_options.get_values("-C") {
        cwd = resolve_against_cwd(cwd.as_deref(), &directory.with_unset_as_empty());
    }
    let get_override = |option, variable| {
        global_options.get_value(option).or_else(|| command.get_variable(variable))
    };
    if let Some(work_tree) = get_override("--work-tree", "GIT_WORK_TREE") {
        return resolve_against_cwd(cwd.as_deref(), work_tree);
    }
    let git_dir = get_override("--git-dir", "GIT_DIR")
        .and_then(|word| resolve_against_cwd(cwd.as_deref(), word));
    let dot_git_path = git_dir.filter(|path| path.ends_with(".git"));
    dot_git_path.and_then(|path| path.parent().map(PathBuf::from)).or(cwd)
}

fn collect_config(command: &Command, global_options: &ParsedArguments) -> Vec<(String, Word)> {
    let parse_entry = |word: &Word| {
        let text = word.as_str();
        let key = text.split('=').next().unwrap_or(text);
        let value = word.strip_prefix(&format!("{key}="));
        (key.to_ascii_lowercase(), value.unwrap_or_else(|| Word::literal("true")))
    };
    let get_variable =
        |name: &str| command.get_variable(name).cloned().unwrap_or_else(Word::unknown);
    let indexed_entries = command.env.iter().filter_map(|(name, key)| {
        let number = name.strip_prefix("GIT_CONFIG_KEY_")?;
        Some((
            key.as_str().to_ascii_lowercase(),
            get_variable(&format!("GIT_CONFIG_VALUE_{number}")),
        ))
    });
    let parameter_entries = command.get_variable("GIT_CONFIG_PARAMETERS").into_iter();
    let parameter_entries = parameter_entries.flat_map(|parameters| {
        parameters.replace("'", &Word::default()).split(|character| character == ' ')
    });
    let env_entries = global_options.get_values("--config-env").map(parse_entry);
    indexed_entries
        .chain(parameter_entries.map(|entry| parse_entry(&entry)))
        .chain(env_entries.map(|(key, name)| (key, get_variable(name.as_str()))))
        .chain(global_options.get_values("-c").map(parse_entry))
        .collect()
}
