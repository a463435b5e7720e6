//! What the text of a shell call proves about its effect on files.

use std::path::PathBuf;

use spine_shell::{Command, GitCall, RedirectKind, Syntax, Word};

/// Programs that write no file and start no other program, whatever their arguments.
#[rustfmt::skip]
const READ_ONLY_PROGRAMS: &[&str] = &[
    "", ":", "[", "[[", "basename", "break", "cat", "cd", "cmp", "column", "comm", "continue", "cut", "date", "df",
    "diff", "dirname", "du", "echo", "egrep", "exit", "export", "expr", "false", "fgrep", "fold", "grep", "head",
    "hexdump", "id", "jq", "local", "ls", "lsof", "md5sum", "nl", "nproc", "od", "paste", "pgrep", "popd", "printenv",
    "printf", "ps", "pushd", "pwd", "read", "readlink", "realpath", "rev", "seq", "set", "sha1sum", "sha256sum",
    "shasum", "sleep", "stat", "strings", "tac", "tail", "test", "tr", "true", "type", "uname", "unset", "wc", "which",
    "whoami",
];

/// Programs that only start the command that follows them in the list.
const WRAPPER_PROGRAMS: &[&str] = &["command", "env", "nice", "timeout", "xargs"];

#[rustfmt::skip]
const READ_ONLY_GIT_SUBCOMMANDS: &[&str] = &[
    "blame", "cat-file", "check-ignore", "describe", "diff", "diff-tree", "for-each-ref", "grep", "log", "ls-files",
    "ls-remote", "ls-tree", "merge-base", "rev-list", "rev-parse", "shortlog", "show", "show-ref", "status",
];

/// Variables that change neither which program runs nor what it loads.
const INERT_VARIABLES: &[&str] = &["CI", "COLUMNS", "LANG", "LC_ALL", "NO_COLOR", "TERM", "TZ"];

/// Returns `true` if `commands` provably change no file. Anything unknown may write.
pub fn is_read_only(commands: &[Command]) -> bool {
    // A variable that is unset here may name a program in the agent's shell.
    !commands.is_empty()
        && commands.iter().enumerate().all(|(index, command)| {
            let program_path = command.words.first().map_or("", Word::as_str);
            let program = ["/usr/bin/", "/bin/"]
                .iter()
                .find_map(|prefix| program_path.strip_prefix(prefix))
                .unwrap_or(program_path);
            let is_wrapper = || {
                let inner_program = commands.get(index + 1).and_then(|inner| inner.words.first());
                WRAPPER_PROGRAMS.contains(&program)
                    && inner_program.is_some_and(|word| command.arguments().contains(word))
            };
            command.write_targets().all(is_standard_device)
                && command.env.iter().all(|(name, _)| INERT_VARIABLES.contains(&name.as_str()))
                && (READ_ONLY_PROGRAMS.contains(&program)
                    || is_wrapper()
                    || has_read_only_arguments(program, command))
        })
}

fn is_standard_device(target: &Word) -> bool {
    matches!(target.as_str(), "/dev/null" | "/dev/stdout" | "/dev/stderr")
}

/// Returns `true` for a program that writes only with certain arguments, and does not have them.
fn has_read_only_arguments(program: &str, command: &Command) -> bool {
    let arguments = command.arguments();
    if arguments.iter().any(|argument| argument.as_known_str().is_none()) {
        return false;
    }
    let has_option = |names| command.parse_arguments(Syntax::FLAGS).has_option(names);
    match program {
        "rg" => !has_option("--pre --hostname-bin"),
        "sort" => !has_option("-o --o[utput] --co[mpress-program]"),
        "tree" => !has_option("-o -R"),
        "file" => !has_option("-C --co[mpile]"),
        "uniq" => command.parse_arguments(Syntax::FLAGS).operands.len() <= 1,
        "find" => !arguments.iter().any(|argument| {
            ["-delete", "-exec", "-ok", "-fls", "-fprint"]
                .iter()
                .any(|action| argument.as_str().starts_with(action))
        }),
        // Only the printing of line ranges, as in `sed -n '10,20p'`.
        "sed" => matches!(arguments, [option, script, files @ ..] if option == "-n"
            && script.as_str().bytes().all(|byte| byte.is_ascii_digit() || b",;$p ".contains(&byte))
            && !files.iter().any(|file| file.as_str().starts_with('-'))),
        "git" => command.as_git_call().is_some_and(|git| is_read_only_git_call(command, &git)),
        _ => false,
    }
}

fn is_read_only_git_call(command: &Command, git: &GitCall) -> bool {
    let starts_program_or_writes = |argument: &Word| {
        ["--ou", "--ext", "--op", "--upload", "--exec", "--config", "-O"]
            .iter()
            .any(|prefix| argument.as_str().starts_with(prefix))
    };
    let global_options = &command.arguments()[..command.arguments().len() - git.arguments.len()];
    if command.arguments().iter().any(starts_program_or_writes)
        || global_options.iter().any(|option| option == "-c")
    {
        return false;
    }
    let mut arguments = git.arguments.iter().map(Word::as_str);
    match git.subcommand {
        "branch" | "remote" | "tag" => arguments.all(|argument| {
            ["-a", "-r", "-v", "-vv", "--list", "--show-current"].contains(&argument)
        }),
        "stash" | "worktree" => matches!(arguments.next(), Some("list" | "show")),
        subcommand => READ_ONLY_GIT_SUBCOMMANDS.contains(&subcommand),
    }
}

/// Returns `true` for an `rm` that can delete nothing but its literal operands.
pub fn is_plain_removal(command: &Command) -> bool {
    let is_plain_argument = |argument: &Word| match argument.as_known_str() {
        Some(option) if option.starts_with('-') => {
            option.bytes().all(|byte| b"-rRfv".contains(&byte))
        }
        operand => operand.is_some() && !argument.has_wildcard(),
    };
    command.words.first().is_some_and(|program| program == "rm")
        && command.cwd.is_some()
        && command.env.is_empty()
        && command.write_targets().all(is_standard_device)
        && command.arguments().iter().all(is_plain_argument)
}

/// Lists the paths whose content `command` replaces if they are existing files.
pub fn list_overwritten_paths(command: &Command) -> Vec<PathBuf> {
    let redirects =
        command.redirects.iter().filter(|redirect| redirect.kind == RedirectKind::Write);
    let mut paths: Vec<_> =
        redirects.filter_map(|redirect| command.resolve_path(&redirect.target)).collect();
    let resolve_path = |word: &&Word| command.resolve_path(word);
    match command.program() {
        "cp" | "mv" | "install" => {
            let arguments = command.parse_arguments(Syntax::new("-t -S -m --target-directory"));
            let mut sources = arguments.operands.clone();
            let destination =
                arguments.get_value("-t --target-directory").or_else(|| sources.pop());
            let keeps_existing =
                arguments.has_option("-n -i -b --no-clobber --interactive --backup");
            if let Some(destination) =
                destination.as_ref().filter(|_| !keeps_existing).and_then(resolve_path)
            {
                let source_paths = sources.iter().filter_map(resolve_path);
                paths.extend(
                    source_paths.filter_map(|source| Some(destination.join(source.file_name()?))),
                );
                paths.push(destination);
            }
        }
        "tee" | "truncate" => {
            let arguments = command.parse_arguments(Syntax::new("-s -r --size --reference"));
            if !arguments.has_option("-a --append") {
                paths.extend(arguments.operands.iter().filter_map(resolve_path));
            }
        }
        "dd" => {
            let output =
                command.arguments().iter().find_map(|argument| argument.strip_prefix("of="));
            paths.extend(output.and_then(|output| command.resolve_path(&output)));
        }
        _ => {}
    }
    paths
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use super::*;

    fn parse_commands(text: &str) -> Vec<Command> {
        spine_shell::extract_commands(text, "/repo".as_ref(), &[("HOME", "/home/user")]).unwrap()
    }

    #[test]
    fn inspection_commands_are_read_only() {
        for text in [
            "ls -la src",
            "cd src && cat a.js | grep -n x | head -5 2>&1",
            "git status --short; git -C sub log --oneline -5 2>/dev/null",
            "git diff HEAD~1 -- src; git branch -a; git stash list",
            "sed -n '10,20p' a.js",
            "find . -name '*.js' | xargs wc -l | sort -n",
            "LC_ALL=C timeout 5 rg -l \"$PWD\"",
            "for f in *.js; do wc -l \"$f\"; done",
        ] {
            assert!(is_read_only(&parse_commands(text)), "{text}");
        }
    }

    #[test]
    fn anything_that_could_write_is_not_read_only() {
        for text in [
            "npm test",
            "./ls",
            "$PROGRAM",
            "ls > a",
            "echo a >> b",
            "{ ls; } > a",
            "cat <> a",
            "ls >& a",
            "echo $(rm a)",
            "cat <(touch a)",
            "ls | tee a",
            "ls | xargs rm",
            "PATH=. ls",
            "export LD_PRELOAD=a; ls",
            "sed -i s/a/b/ c",
            "sed -n 'w a' b",
            "sed -n 1p -i a",
            "sort -o a b",
            "sort $OPTIONS a",
            "uniq a b",
            "find . -delete",
            "find . -fprint a",
            "rg --pre ./a b",
            "env -S 'rm a'; ls",
            "timeout 5 ./a; ls",
            "git diff --output=a",
            "git -c core.pager=./a log",
            "git branch -D a",
            "git stash",
            "git checkout a",
            "bash a.sh",
            ". a.sh",
            "ls() { rm a; }; ls",
            "> a",
            "exec 3> a",
        ] {
            assert!(!is_read_only(&parse_commands(text)), "{text}");
        }
    }

    #[test]
    fn overwritten_paths_exclude_appends_and_sources() {
        for (text, expected) in [
            ("ls > a >> b", &["/repo/a"][..]),
            ("mv src/a b", &["/repo/b/a", "/repo/b"]),
            ("cp -n a b", &[]),
            ("tee -a a", &[]),
            ("truncate -s 0 a", &["/repo/a"]),
            ("dd if=a of=b", &["/repo/b"]),
        ] {
            assert_eq!(
                list_overwritten_paths(&parse_commands(text)[0]),
                expected.iter().map(PathBuf::from).collect::<Vec<_>>(),
                "{text}"
            );
        }
    }
}
