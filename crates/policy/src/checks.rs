//! Recognises commands that check code, and those that end a phase of work.

use spine_shell::{Command, Word};

/// Programs that only test, lint or type-check.
#[rustfmt::skip]
const CHECK_PROGRAMS: &[&str] = &[
    "pytest", "unittest", "tox", "nox", "mypy", "pyright", "basedpyright", "pylint", "flake8",
    "jest", "vitest", "mocha", "ava", "tsc", "vue-tsc", "svelte-check", "eslint", "oxlint",
    "stylelint", "golangci-lint", "staticcheck", "rspec", "rubocop", "phpunit", "phpstan", "pest",
    "ctest", "shellcheck", "bats", "swiftlint", "clang-tidy", "cargo-nextest",
];
/// Programs whose first operands name the task to run.
#[rustfmt::skip]
const TASK_RUNNERS: &[&str] = &[
    "npm", "pnpm", "yarn", "bun", "deno", "npx", "bunx", "pnpx", "turbo", "nx", "cargo", "go",
    "make", "just", "task", "rake", "rails", "bundle", "mix", "dotnet", "swift", "zig", "dart",
    "flutter", "mvn", "mvnw", "gradle", "gradlew", "bazel", "sbt", "composer", "uv", "uvx",
    "poetry", "pdm", "hatch", "pipenv", "python", "python3", "ruff", "biome", "ty", "playwright",
];
#[rustfmt::skip]
const CHECK_TASK_NAMES: &[&str] = &[
    "test", "tests", "t", "check", "lint", "typecheck", "types", "type", "clippy", "vet", "nextest",
    "verify", "spec", "analyze",
];

pub const PHASE_END_COMMANDS: &[&str] = &[
    "git commit",
    "git merge",
    "git push",
    "gh pr create",
    "gh pr merge",
    "glab mr create",
    "glab mr merge",
    "spine task done",
    "spine complete",
    "spine handoff",
    "spine review",
];

/// Returns `true` if `command` tests, lints or type-checks.
pub fn is_check(command: &Command) -> bool {
    let iter_arguments = || command.arguments().iter().map(Word::as_str);
    if iter_arguments().any(|word| {
        matches!(word, "--version" | "--help" | "-h" | "--list" | "--collect-only" | "--no-run")
    }) {
        return false;
    }
    let is_task =
        |word: &str| word.split([':', '-', '_']).any(|part| CHECK_TASK_NAMES.contains(&part));
    let mut operands = iter_arguments().filter(|word| !word.starts_with('-')).take(4).peekable();
    match command.program() {
        "spine" => operands.next() == Some("verify"),
        "node" => iter_arguments().any(|word| word == "--test"),
        program if TASK_RUNNERS.contains(&program) => {
            let is_other_subcommand = |word: &&str| {
                matches!(
                    *word,
                    "install"
                        | "i"
                        | "add"
                        | "remove"
                        | "rm"
                        | "uninstall"
                        | "pip"
                        | "new"
                        | "init"
                )
            };
            !operands.peek().is_some_and(is_other_subcommand)
                && operands.any(|word| is_task(word) || CHECK_PROGRAMS.contains(&word))
        }
        program => {
            let is_script = command.words.first().is_some_and(|word| {
                word.as_str().starts_with("./") || word.as_str().starts_with("scripts/")
            });
            CHECK_PROGRAMS.contains(&program)
                || is_script && is_task(program.split('.').next().unwrap_or(program))
        }
    }
}

/// Returns `true` if `command` starts with the words of `prefix`. Git's global options are skipped.
pub fn starts_with(command: &Command, prefix: &str) -> bool {
    let mut expected_words = prefix.split_whitespace();
    if expected_words.next().and_then(|program| program.rsplit('/').next())
        != Some(command.program())
    {
        return false;
    }
    let git = command.as_git_call();
    let arguments = git.as_ref().map_or(command.arguments(), |git| git.arguments);
    let mut actual_words =
        git.iter().map(|git| git.subcommand).chain(arguments.iter().map(Word::as_str));
    expected_words.all(|word| actual_words.next() == Some(word))
}

/// Returns `true` if the repository-relative `path` is a source file that a check could cover.
pub fn is_code(path: &str) -> bool {
    const SOURCE_EXTENSIONS: &[&str] = &[
        "rs", "go", "py", "pyi", "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue",
        "svelte", "astro", "java", "kt", "kts", "scala", "c", "h", "cc", "cpp", "cxx", "hpp", "cs",
        "fs", "swift", "m", "mm", "rb", "php", "ex", "exs", "erl", "hs", "ml", "clj", "dart",
        "lua", "zig", "nim", "sh", "bash", "pl", "r", "jl", "sql", "tf", "css", "scss",
    ];
    !path.starts_with('.')
        && path.rsplit_once('.').is_some_and(|(_, extension)| {
            SOURCE_EXTENSIONS.contains(&extension.to_lowercase().as_str())
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn is_check_recognizes_commands_across_stacks() {
        let runs_check = |text| crate::parse_commands(text).iter().any(is_check);
        for text in [
            "npm test",
            "pnpm --filter web run test:unit",
            "npx tsc --noEmit",
            "cargo +nightly clippy",
            "go vet ./...",
            "uv run pytest -q",
            "python3 -m unittest",
            "ruff check .",
            "make lint",
            "timeout 60 ./gradlew test",
            "node --test",
            "./scripts/run-tests.sh",
        ] {
            assert!(runs_check(text), "{text}");
        }
        for text in [
            "echo npm test",
            "npm install jest",
            "cargo build",
            "test -f a",
            "/usr/bin/test -f a",
            "pytest --version",
            "ruff format .",
            "cat test.py",
            "python3 -m pip install pytest",
        ] {
            assert!(!runs_check(text), "{text}");
        }
    }

    #[test]
    fn starts_with_matches_whole_words() {
        let has_prefix = |text, prefix| starts_with(&crate::parse_commands(text)[0], prefix);
        assert!(has_prefix("git -C a --no-pager diff --stat", "git  diff"));
        assert!(has_prefix("scripts/audit all", "./scripts/audit"));
        assert!(!has_prefix("git difftool", "git diff") && !has_prefix("npm", "npm test"));
    }
}
