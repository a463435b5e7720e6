//! Guesses commands for a directory with a `package.json`.

use serde_json::Value;
use spine_core::package_managers::{self, NodeCommands};

use super::{FileTree, StepCommands, iter_ancestors};

pub(super) const FILE_PATTERN: &str = r"\.([cm]?[jt]sx?|vue|svelte)$";

pub(super) fn guess_check_commands(tree: &FileTree, dir: &str) -> StepCommands {
    let manifests: Vec<_> = iter_ancestors(dir).map(|dir| read_manifest(tree, dir)).collect();
    let has_dependency = |package: &str| {
        let sections = ["dependencies", "devDependencies"];
        manifests.iter().any(|package_json| {
            sections.iter().any(|section| package_json[section].get(package).is_some())
        })
    };
    let NodeCommands { run_prefix, exec_prefix } =
        package_managers::detect_node_commands(|lock_file| {
            tree.has_file_in_ancestors(dir, lock_file)
        });
    let linters = [
        (
            "@biomejs/biome",
            "biome check --write --no-errors-on-unmatched",
            "biome check --no-errors-on-unmatched",
        ),
        ("eslint", "eslint --fix", "eslint"),
        ("oxlint", "oxlint --fix", "oxlint"),
        ("prettier", "prettier --write --ignore-unknown", "prettier --check --ignore-unknown"),
    ];
    let linter = linters.into_iter().find(|(package, ..)| has_dependency(package));
    [
        linter.map(|(_, fix, _)| format!("{exec_prefix} {fix}")),
        linter.map(|(.., lint)| format!("{exec_prefix} {lint}")),
        guess_typecheck_command(tree, dir, exec_prefix, run_prefix),
    ]
}

/// Returns the type-check command for `dir`. A workspace is checked either by its root script or
/// per package, never both.
fn guess_typecheck_command(
    tree: &FileTree,
    dir: &str,
    exec_prefix: &str,
    run_prefix: &str,
) -> Option<String> {
    let find_script = |dir| {
        let manifest = read_manifest(tree, dir);
        let names = ["typecheck", "type-check", "check-types"];
        names.into_iter().find(|name| manifest["scripts"].get(name).is_some())
    };
    let is_workspace = |dir| {
        tree.has_file(dir, "pnpm-workspace.yaml")
            || read_manifest(tree, dir).get("workspaces").is_some()
    };
    if iter_ancestors(dir)
        .skip(1)
        .any(|ancestor| is_workspace(ancestor) && find_script(ancestor).is_some())
    {
        return None;
    }
    let has_packages_to_check = || {
        let packages = tree.find_directories_with(&["tsconfig.json"]);
        is_workspace(dir)
            && packages.iter().any(|package_directory| {
                *package_directory != dir && tree.has_file(package_directory, "package.json")
            })
    };
    let should_run_tsc = || tree.has_file(dir, "tsconfig.json") && !has_packages_to_check();
    let script_command = find_script(dir).map(|name| format!("{run_prefix} {name}"));
    script_command.or_else(|| should_run_tsc().then(|| format!("{exec_prefix} tsc --noEmit")))
}

fn read_manifest(tree: &FileTree, dir: &str) -> Value {
    serde_json::from_str(&tree.read_text(dir, "package.json")).unwrap_or_default()
}
