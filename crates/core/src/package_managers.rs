//! Detects a project's package manager from its lock file.

/// The command prefixes of a JavaScript package manager.
pub struct NodeCommands {
    /// The prefix for a `package.json` script.
    pub run_prefix: &'static str,
    /// The prefix for a dependency's executable.
    pub exec_prefix: &'static str,
}

pub fn detect_node_commands(has_file: impl Fn(&str) -> bool) -> NodeCommands {
    if has_file("pnpm-lock.yaml") {
        NodeCommands { run_prefix: "pnpm run", exec_prefix: "pnpm exec" }
    } else if has_file("yarn.lock") {
        NodeCommands { run_prefix: "yarn run", exec_prefix: "yarn run" }
    } else if has_file("bun.lock") || has_file("bun.lockb") {
        NodeCommands { run_prefix: "bun run", exec_prefix: "bun run" }
    } else {
        NodeCommands { run_prefix: "npm run", exec_prefix: "npx --no-install" }
    }
}

/// Python package managers. Each has the lock file `NAME.lock`, and runs a program with `NAME run`.
pub const PYTHON_MANAGERS: [&str; 3] = ["uv", "poetry", "pdm"];
