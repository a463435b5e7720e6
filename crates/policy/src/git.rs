//! The effect of a git invocation on branches and history.

use std::path::Path;

use spine_shell::{Command, GitCall, Word};

use crate::modified_paths::{self, ModificationKind, ReadFile};

const CREATE_AND_SWITCH_OPTIONS: &str = "-b -B -c -C --cr[eate] --force-c[reate] --orp[han]";

#[derive(Debug, Eq, PartialEq)]
pub struct NewBranch {
    /// `None` if the name is only known at run time.
    pub name: Option<String>,
    /// The branch is for new work in this checkout: not a rename, a copy, or a new worktree's
    /// branch.
    pub is_new_work_in_checkout: bool,
}

pub fn find_new_branch(git: &GitCall) -> Option<NewBranch> {
    let parsed_args = git.parse_arguments();
    let (name, is_new_work_in_checkout) = match git.subcommand {
        "checkout" | "switch" => (parsed_args.get_value(CREATE_AND_SWITCH_OPTIONS)?, true),
        "worktree" => (parsed_args.get_value("-b -B")?, false),
        "branch" if parsed_args.has_option("-m -M -c -C --move --copy") => {
            (*parsed_args.operands.last()?, false)
        }
        "branch" => {
            let non_creating_options = "-d -D -l -a -r -v -u --delete --list --all --remotes --verbose --contains \
                --no-contains --merged --no-merged --points-at --set-upstream-to --unset-upstream \
                --edit-description --show-current --sort --format";
            (
                *parsed_args
                    .operands
                    .first()
                    .filter(|_| !parsed_args.has_option(non_creating_options))?,
                true,
            )
        }
        _ => return None,
    };
    Some(NewBranch { name: name.as_known_str().map(str::to_owned), is_new_work_in_checkout })
}

/// Returns the target that `git` moves `HEAD` to. For `checkout`, it may be a file path instead.
pub fn find_switch_target(git: &GitCall) -> Option<Word> {
    let parsed_args =
        matches!(git.subcommand, "checkout" | "switch").then(|| git.parse_arguments())?;
    if parsed_args.has_option("--detach -d") {
        return Some(Word::unknown());
    }
    let sole_operand = match parsed_args.operands[..] {
        [sole_operand] if parsed_args.separator_index != Some(0) => Some(sole_operand),
        _ => None,
    };
    parsed_args.get_value(CREATE_AND_SWITCH_OPTIONS).or(sole_operand).cloned()
}

/// Returns `true` if `git` adds a commit of new work to the current branch. A merge does not count,
/// because its work comes from another branch.
pub fn creates_commit(git: &GitCall) -> bool {
    let has_option = |options| git.parse_arguments().has_option(options);
    let is_committing = match git.subcommand {
        // For `commit` and `am`, `-n` means `--no-verify`.
        "commit" | "am" => true,
        "cherry-pick" | "revert" => !has_option("-n"),
        _ => false,
    };
    is_committing && !has_option("--dry-run --no-commit --abort --quit --skip -h --help")
}

/// If `command` restores the file `path` from git, returns the source and the kind of modification.
/// The source is a commit, or an index stage such as `:0`. `path` must end with `path_suffix`.
pub fn find_restore(
    command: &Command,
    path: &Path,
    path_suffix: &str,
) -> Option<(String, ModificationKind)> {
    let git = command.as_git_call()?;
    let parsed_args = git.parse_arguments();
    let is_path = |word: &Word| git.resolve_path(word).is_some_and(|resolved| resolved == path);
    if git.subcommand == "show" {
        let [operand] = parsed_args.operands[..] else { return None };
        let (revision, name) = operand.as_known_str()?.rsplit_once(':')?;
        let is_copy = name.trim_start_matches("./") == path_suffix
            && command.write_targets().into_iter().any(is_path);
        return is_copy.then(|| (revision.to_owned(), ModificationKind::Write));
    }
    let path_index = parsed_args.operands.iter().position(|operand| is_path(operand))?;
    let first_operand = parsed_args.operands[0];
    let has_leading_revision = match parsed_args.separator_index {
        Some(separator_index) => separator_index > 0,
        None => path_index > 0,
    };
    let revision = match git.subcommand {
        _ if parsed_args.has_option("-p --patch -m --merge --conflict") => return None,
        "stash" if first_operand == "push" || !has_leading_revision => "HEAD",
        "checkout" | "restore" if parsed_args.has_option("-2 --ours") => ":2",
        "checkout" | "restore" if parsed_args.has_option("-3 --theirs") => ":3",
        "checkout" if has_leading_revision => first_operand.as_known_str()?,
        "checkout" => ":0",
        "restore" => match parsed_args.get_value("-s --so[urce]") {
            Some(source) => source.as_known_str()?,
            None if parsed_args.has_option("-S --st[aged]") => "HEAD",
            None => ":0",
        },
        _ => return None,
    };
    Some((revision.to_owned(), ModificationKind::Tree))
}

/// Parses a reflog `entry` of the form `HASH SUBJECT`. Returns the hash if the entry created the
/// commit, and `None` if it only moved `HEAD`.
pub fn parse_created_commit(entry: &str) -> Option<&str> {
    let (commit, subject) = entry.split_once(' ')?;
    let action = subject.split(':').next()?;
    let rebase_step =
        action.strip_suffix(')').and_then(|suffix| suffix.rsplit('(').next()).unwrap_or_default();
    let is_created =
        matches!(action.split(' ').next()?, "commit" | "cherry-pick" | "revert" | "am")
            || matches!(rebase_step, "pick" | "reword" | "edit" | "squash" | "fixup" | "continue");
    is_created.then_some(commit)
}

/// Returns the subject of the commit that `git` creates, if its prefix is statically known.
pub fn find_commit_subject(
    commands: &[Command],
    command: &Command,
    git: &GitCall,
    read_file: ReadFile,
) -> Option<String> {
    let parsed_args = (git.subcommand == "commit").then(|| git.parse_arguments())?;
    if parsed_args.has_option("--fix[up] --sq[uash] --dry-run") {
        return None;
    }
    let message = match (
        parsed_args.get_values("-m --me[ssage]").next(),
        parsed_args.get_value("-F --fil[e]"),
    ) {
        (Some(message), _) => message.as_str().to_owned(),
        (_, Some(file)) if file == "-" => command.input.as_ref()?.as_str().to_owned(),
        (_, file) => modified_paths::resolve_file_content(
            commands,
            command,
            &git.resolve_path(file?)?,
            read_file,
        )?,
    };
    let subject = message.lines().find(|line| !line.trim().is_empty())?;
    Word::is_known(subject.split(": ").next()?).then(|| subject.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query_last_git_call<T>(
        text: &str,
        query: impl Fn(&[Command], &Command, &GitCall) -> T,
    ) -> T {
        let commands = crate::parse_commands(text);
        let command = commands.iter().rfind(|command| command.as_git_call().is_some()).unwrap();
        query(&commands, command, &command.as_git_call().unwrap())
    }

    #[test]
    fn find_commit_subject_supports_all_message_forms() {
        let read_file = |_: &std::path::Path| Some("on disk".to_owned());
        let find_subject = |text| {
            query_last_git_call(text, |commands, command, git| {
                find_commit_subject(commands, command, git, &read_file)
            })
        };
        for text in [
            "git commit -am one -m two",
            "git -c a=b commit --message=one",
            "git commit -m \"$(cat <<'E'\none\n\ntwo\nE\n)\"",
            "git commit -F - <<E\n\none\nE",
            "echo one > message && git commit -F message",
        ] {
            assert_eq!(find_subject(text).as_deref(), Some("one"), "{text}");
        }
        assert_eq!(find_subject("git commit -F message").as_deref(), Some("on disk"));
        for text in
            ["git commit --amend --no-edit", "git commit -m \"$(date)\"", "git tag -m one v1"]
        {
            assert_eq!(find_subject(text), None, "{text}");
        }
    }

    #[test]
    fn creates_commit_interprets_short_option_by_subcommand() {
        let is_committing = |text| query_last_git_call(text, |_, _, git| creates_commit(git));
        for text in ["git commit -n", "git am -n a.patch", "git revert a", "git cherry-pick -x a"] {
            assert!(is_committing(text), "{text}");
        }
        for text in ["git cherry-pick -xn a", "git revert -n a", "git revert --no-commit a"] {
            assert!(!is_committing(text), "{text}");
        }
    }

    #[test]
    fn find_restore_returns_source_revision() {
        for (text, expected_revision) in [
            ("git checkout -- a", Some(":0")),
            ("git checkout a", Some(":0")),
            ("git checkout HEAD~ a", Some("HEAD~")),
            ("git checkout main -- b a", Some("main")),
            ("git checkout --theirs a", Some(":3")),
            ("git restore --ours a", Some(":2")),
            ("git restore -s main a", Some("main")),
            ("git restore -SW a", Some("HEAD")),
            ("git stash push -- a", Some("HEAD")),
            ("git show HEAD:a > a", Some("HEAD")),
            ("git show HEAD:b > a", None),
            ("git checkout -p a", None),
            ("git checkout b", None),
            ("git rm a", None),
        ] {
            let restore = query_last_git_call(text, |_, command, _| {
                find_restore(command, Path::new("/repo/a"), "a")
            });
            assert_eq!(restore.unzip().0.as_deref(), expected_revision, "{text}");
        }
    }

    #[test]
    fn find_new_branch_matches_only_branch_creation() {
        let find_branch_name =
            |text| query_last_git_call(text, |_, _, git| find_new_branch(git)?.name);
        for text in [
            "git checkout -qb new",
            "git switch --create new main",
            "git branch new main",
            "git branch -m old new",
            "git worktree add ../x -b new",
        ] {
            assert_eq!(find_branch_name(text).as_deref(), Some("new"), "{text}");
        }
        for text in
            ["git checkout new", "git branch -d new", "git branch --contains new", "git branch"]
        {
            assert_eq!(find_branch_name(text), None, "{text}");
        }
    }
}
