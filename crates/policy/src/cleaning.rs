//! Git commands that remove untracked files without naming them.

use std::path::PathBuf;

use spine_shell::{Command, Word};

/// A read-only git invocation that lists the files that a command would remove.
#[derive(Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct DryRun {
    pub cwd: PathBuf,
    /// The arguments that follow `git clean --dry-run`.
    pub arguments: Vec<String>,
}

impl DryRun {
    /// Returns the dry run for `git clean`, or for a `git stash` that includes untracked files. The
    /// arguments are rebuilt, so that no option of `command` can disable `--dry-run`.
    pub fn for_command(command: &Command) -> Option<Self> {
        let git =
            command.as_git_call().filter(|git| matches!(git.subcommand, "clean" | "stash"))?;
        let parsed_args = git.parse_arguments();
        let mut arguments = Vec::new();
        let pathspecs = if git.subcommand == "clean" {
            if parsed_args.has_option("-n --dry[-run]") {
                return None;
            }
            let flags = ["-d", "-x", "-X"].into_iter().filter(|flag| parsed_args.has_option(flag));
            let exclude_patterns =
                parsed_args.get_values("-e --e[xclude]").filter_map(Word::as_known_str);
            arguments.extend(flags.map(String::from));
            arguments.extend(exclude_patterns.map(|pattern| format!("--exclude={pattern}")));
            &parsed_args.operands[..]
        } else {
            let includes_ignored = parsed_args.has_option("-a --all");
            if !includes_ignored && !parsed_args.has_option("-u --include-untracked") {
                return None;
            }
            arguments.push(if includes_ignored { "-dx" } else { "-d" }.to_owned());
            match parsed_args.get_operand(0) {
                "show" => return None,
                "save" => &[],
                "push" => &parsed_args.operands[1..],
                _ => &parsed_args.operands[..],
            }
        };
        arguments.push("--".to_owned());
        for pathspec in pathspecs {
            arguments.push(pathspec.as_known_str()?.to_owned());
        }
        Some(Self { cwd: git.cwd.clone()?, arguments })
    }

    /// Parses git's `output` into absolute paths. A directory includes all of its contents.
    pub fn parse_removed_paths(&self, output: &str) -> Vec<PathBuf> {
        let names = output.lines().filter_map(|line| line.strip_prefix("Would remove "));
        names.map(|name| spine_core::paths::resolve_path(&self.cwd, name)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_options(text: &str) -> Option<String> {
        Some(DryRun::for_command(&crate::parse_commands(text)[0])?.arguments.join(" "))
    }

    #[test]
    fn dry_run_forwards_only_file_selection_options() {
        assert_eq!(
            build_options("git clean -ffdx --no-dry-run -e .env -- -f").unwrap(),
            "-d -x --exclude=.env -- -f"
        );
        assert_eq!(build_options("git stash push -um wip src").unwrap(), "-d -- src");
        assert_eq!(build_options("git stash save --all wip").unwrap(), "-dx --");
        for text in ["git clean -ndx", "git stash", "git stash show -u", "git status -u"] {
            assert_eq!(build_options(text), None, "{text}");
        }
    }
}
