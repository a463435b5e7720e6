//! Guesses commands for a Python project.

use spine_core::package_managers;

use super::{FileTree, StepCommands, iter_ancestors};

pub(super) const MANIFESTS: &[&str] =
    &["pyproject.toml", "setup.py", "setup.cfg", "requirements.txt"];
pub(super) const FILE_PATTERN: &str = r"\.pyi?$";

/// Files other than manifests in which a project declares its tools.
const TOOL_CONFIG_FILES: &[&str] = &[
    ".pre-commit-config.yaml",
    "tox.ini",
    "requirements-dev.txt",
    "dev-requirements.txt",
    "requirements/dev.txt",
];

pub(super) fn guess_check_commands(tree: &FileTree, dir: &str) -> StepCommands {
    let (fix_command, lint_command) = if uses_tool(tree, dir, "ruff", &["ruff.toml", ".ruff.toml"])
    {
        (Some("ruff check --fix --force-exclude"), Some("ruff check --force-exclude"))
    } else {
        (None, uses_tool(tree, dir, "flake8", &[".flake8"]).then_some("flake8"))
    };
    let is_checked_by_ancestor = iter_ancestors(dir).skip(1).any(|ancestor| {
        MANIFESTS.iter().any(|name| tree.has_file(ancestor, name))
            && guess_typecheck_command(tree, ancestor).is_some()
    });
    add_runner_prefix(
        tree,
        dir,
        [
            fix_command,
            lint_command,
            guess_typecheck_command(tree, dir).filter(|_| !is_checked_by_ancestor),
        ],
    )
}

pub(super) fn guess_formatter_commands(tree: &FileTree, dir: &str) -> StepCommands {
    let declarations = read_declarations(tree, dir);
    let fix_command =
        if ["ruff.format", "ruff-format"].iter().any(|marker| declarations.contains(marker)) {
            Some("ruff format --force-exclude")
        } else {
            uses_tool(tree, dir, "black", &[]).then_some("black --quiet")
        };
    add_runner_prefix(tree, dir, [fix_command, None, None])
}

fn guess_typecheck_command(tree: &FileTree, dir: &str) -> Option<&'static str> {
    let find_pyright =
        || uses_tool(tree, dir, "pyright", &["pyrightconfig.json"]).then_some("pyright");
    uses_tool(tree, dir, "mypy", &["mypy.ini", ".mypy.ini"])
        .then_some("mypy .")
        .or_else(find_pyright)
}

fn read_declarations(tree: &FileTree, dir: &str) -> String {
    MANIFESTS.iter().chain(TOOL_CONFIG_FILES).map(|name| tree.read_text(dir, name) + "\n").collect()
}

/// Returns `true` if the project in `dir` declares `tool` or has one of `config_files`. The isort
/// setting `profile = "black"` is ignored, because projects keep it after removing Black.
fn uses_tool(tree: &FileTree, dir: &str, tool: &str, config_files: &[&str]) -> bool {
    let mentions_tool =
        |line: &str| line.split(|it: char| !it.is_alphanumeric()).any(|it| it == tool);
    let is_declaration = |line: &&str| !line.starts_with('#') && !line.starts_with("profile");
    config_files.iter().any(|name| tree.has_file(dir, name))
        || read_declarations(tree, dir)
            .lines()
            .map(str::trim_start)
            .filter(is_declaration)
            .any(mentions_tool)
}

/// Prefixes `commands` with the package manager's runner or the virtual environment's path.
/// Libraries often git-ignore their lock file, so a manager's table in `pyproject.toml` also
/// counts.
fn add_runner_prefix(tree: &FileTree, dir: &str, commands: [Option<&str>; 3]) -> StepCommands {
    let has_lock_file = |manager: &&str| {
        iter_ancestors(dir).any(|dir| !(tree.read_file)(&format!("{dir}{manager}.lock")).is_empty())
    };
    let has_config_table = |manager: &&str| {
        let table = format!("[tool.{manager}");
        iter_ancestors(dir).any(|dir| tree.read_text(dir, "pyproject.toml").contains(&table))
    };
    let iter_managers = || package_managers::PYTHON_MANAGERS.into_iter();
    let runner_prefix = match iter_managers()
        .find(has_lock_file)
        .or_else(|| iter_managers().find(has_config_table))
    {
        Some(manager) => format!("{manager} run "),
        None => find_venv_bin_directory(tree, dir),
    };
    commands.map(|command| Some(format!("{runner_prefix}{}", command?)))
}

/// Returns the relative path from `dir` to the `bin` directory of the nearest virtual environment.
/// Hooks do not activate the environment.
fn find_venv_bin_directory(tree: &FileTree, dir: &str) -> String {
    let find_in_ancestor = |(depth, ancestor): (usize, &str)| {
        let has_venv =
            |name: &&str| !(tree.read_file)(&format!("{ancestor}{name}/pyvenv.cfg")).is_empty();
        Some(format!(
            "{}{}/bin/",
            "../".repeat(depth),
            [".venv", "venv"].into_iter().find(has_venv)?
        ))
    };
    iter_ancestors(dir).enumerate().find_map(find_in_ancestor).unwrap_or_default()
}
