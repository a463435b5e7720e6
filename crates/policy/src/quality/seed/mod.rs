//! Guesses an initial `quality.toml` from a repository's manifests.

mod node;
mod python;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::Step;

const HEADER: &str = "\
# Checks that changed files must pass, at the end of an agent's turn and in `spine gate`.
#
# Each [[gate]] table takes these keys, all optional:
#   paths      regular expression that must match the start of a changed path
#   files      regular expression that must match anywhere in the path
#   dir        directory that contains the path; the commands run in it
#   lint_fix   runs first, with the files as arguments
#   lint       must pass, with the files as arguments
#   typecheck  must pass; runs once, with no arguments
#
# A command that is commented out is a guess. `spine gate enable` confirms it.
";

/// Directories whose manifests do not belong to the project.
const EXCLUDED_DIRECTORIES: &[&str] =
    &["node_modules", "vendor", "third_party", "fixtures", "testdata", "examples", "templates"];

/// A repository's files, by project-relative path.
pub struct FileTree<'a> {
    pub paths: BTreeSet<&'a str>,
    /// Returns a file's contents, or an empty string if it cannot be read.
    pub read_file: &'a dyn Fn(&str) -> String,
}

/// The commands for `lint_fix`, `lint` and `typecheck`, in that order.
type StepCommands = [Option<String>; 3];

struct Stack {
    manifests: &'static [&'static str],
    files: &'static str,
    /// Guesses the commands for a directory that contains a manifest. The directory is empty or has
    /// a trailing slash.
    guess_commands: fn(&FileTree, &str) -> StepCommands,
}

const STACKS: &[Stack] = &[
    Stack {
        manifests: &["package.json"],
        files: node::FILE_PATTERN,
        guess_commands: node::guess_check_commands,
    },
    Stack {
        manifests: python::MANIFESTS,
        files: python::FILE_PATTERN,
        guess_commands: python::guess_check_commands,
    },
    // A gate has one `lint_fix` command, so the formatter needs a separate gate.
    Stack {
        manifests: python::MANIFESTS,
        files: python::FILE_PATTERN,
        guess_commands: python::guess_formatter_commands,
    },
    Stack { manifests: &["Cargo.toml"], files: r"\.rs$", guess_commands: guess_rust_commands },
    Stack { manifests: &["go.mod"], files: r"\.go$", guess_commands: guess_go_commands },
    Stack {
        manifests: &["Gemfile"],
        files: r"\.(rb|rake|gemspec)$",
        guess_commands: guess_ruby_commands,
    },
];

/// Renders `quality.toml` for `tree`, with every command commented out.
pub fn render_config(tree: &FileTree) -> String {
    let mut text = HEADER.to_owned();
    for stack in STACKS {
        let mut parent_gates: Vec<(&str, StepCommands)> = Vec::new();
        for dir in tree.find_directories_with(stack.manifests) {
            let mut commands = (stack.guess_commands)(tree, dir);
            // The gate of a parent directory already passes these files to its linter.
            for (_, parent) in parent_gates.iter().filter(|(parent, _)| dir.starts_with(parent)) {
                for (command, parent_command) in commands.iter_mut().zip(parent).take(2) {
                    command.take_if(|_| parent_command.is_some());
                }
            }
            if commands.iter().any(Option::is_some) {
                text += &render_gate_table(stack, dir, &commands);
                parent_gates.push((dir, commands));
            }
        }
    }
    text
}

fn render_gate_table(stack: &Stack, dir: &str, commands: &StepCommands) -> String {
    let format_entry = |key: &str, value: &str| format!("{key} = {}\n", toml::Value::from(value));
    let mut table = "\n[[gate]]\n".to_owned() + &format_entry("files", stack.files);
    table.extend(dir.strip_suffix('/').map(|dir| format_entry("dir", dir)));
    for (step, command) in Step::ALL.iter().zip(commands) {
        table.extend(
            command.iter().map(|command| format!("# {}", format_entry(step.key(), command))),
        );
    }
    table
}

impl<'a> FileTree<'a> {
    /// Returns the directories that contain a file in `names`, parents before their subdirectories.
    fn find_directories_with(&self, names: &[&str]) -> BTreeSet<&'a str> {
        let is_project_directory = |dir: &&str| {
            !dir.split('/').any(|component| {
                component.starts_with('.') || EXCLUDED_DIRECTORIES.contains(&component)
            })
        };
        let split_paths = self
            .paths
            .iter()
            .map(|path| path.split_at(path.rfind('/').map_or(0, |index| index + 1)));
        split_paths
            .filter(|(_, name)| names.contains(name))
            .map(|(dir, _)| dir)
            .filter(is_project_directory)
            .collect()
    }

    fn has_file(&self, dir: &str, name: &str) -> bool {
        self.paths.contains(format!("{dir}{name}").as_str())
    }

    fn has_file_in_ancestors(&self, dir: &str, name: &str) -> bool {
        iter_ancestors(dir).any(|dir| self.has_file(dir, name))
    }

    fn read_text(&self, dir: &str, name: &str) -> String {
        if self.has_file(dir, name) {
            (self.read_file)(&format!("{dir}{name}"))
        } else {
            String::new()
        }
    }
}

/// Returns `dir` and its ancestors: `a/b/`, `a/`, and the empty root.
fn iter_ancestors(dir: &str) -> impl Iterator<Item = &str> {
    dir.rmatch_indices('/').map(|(index, _)| &dir[..=index]).chain([""])
}

fn guess_rust_commands(tree: &FileTree, dir: &str) -> StepCommands {
    let read_manifest =
        |dir| tree.read_text(dir, "Cargo.toml").parse::<toml::Table>().unwrap_or_default();
    if iter_ancestors(dir).skip(1).any(|ancestor| read_manifest(ancestor).contains_key("workspace"))
    {
        return StepCommands::default();
    }
    let manifest = toml::Value::from(read_manifest(dir));
    let edition = [Some(&manifest), manifest.get("workspace")]
        .into_iter()
        .find_map(|table| table?.get("package")?.get("edition")?.as_str())
        .filter(|edition| edition.chars().all(|character| character.is_ascii_digit()));
    [
        Some(format!("rustfmt --edition {}", edition.unwrap_or("2021"))),
        None,
        Some("cargo clippy --workspace --all-targets --quiet -- -D warnings".to_owned()),
    ]
}

fn guess_go_commands(_: &FileTree, _: &str) -> StepCommands {
    [Some("gofmt -w".to_owned()), None, Some("go vet ./...".to_owned())]
}

fn guess_ruby_commands(tree: &FileTree, dir: &str) -> StepCommands {
    let has_linter = tree.has_file(dir, ".rubocop.yml");
    let format_rubocop_command = |flags| has_linter.then(|| format!("bundle exec rubocop {flags}"));
    [
        format_rubocop_command("--autocorrect --force-exclusion"),
        format_rubocop_command("--force-exclusion"),
        None,
    ]
}
