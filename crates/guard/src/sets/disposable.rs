//! Detects disposable databases and volumes.

use spine_shell::Command;

use crate::command_pattern;
use crate::context::GuardContext;

/// Returns `true` if `command` operates on a test database, or on a database or volume that the
/// script has just created.
pub(super) fn is_disposable(context: &GuardContext, command: &Command) -> bool {
    let is_test_environment = |name| {
        command.get_variable(name).is_some_and(|value| value == "test")
            || command_pattern::has_argument(&format!("{name}=test"), command)
    };
    let creates_database = |earlier_command: &Command| {
        earlier_command.program() == "createdb"
            && earlier_command.words.last() == command.words.last()
    };
    match command.program() {
        "rails" | "rake" => is_test_environment("RAILS_ENV"),
        "mix" => is_test_environment("MIX_ENV"),
        "dropdb" if command.words.last().is_some_and(|name| is_test_database(name.as_str())) => {
            true
        }
        "dropdb" => super::get_preceding_commands(context, command).iter().any(creates_database),
        "php" | "artisan" | "console" => {
            command_pattern::has_argument("--env=test|--env=testing", command)
        }
        "npm" | "pnpm" | "yarn" | "sequelize" | "sequelize-cli" | "knex" => {
            is_test_environment("NODE_ENV") || command_pattern::has_argument("--env=test", command)
        }
        "docker" | "podman" => {
            let creates_volume = |earlier_command: &Command| {
                command_pattern::matches_command("docker|podman volume create", earlier_command)
                    && earlier_command.words.get(3..) == command.words.get(3..)
            };
            super::get_preceding_commands(context, command).iter().any(creates_volume)
        }
        _ => false,
    }
}

/// Returns `true` if `name` follows the convention for a database that a test suite recreates.
pub(super) fn is_test_database(name: &str) -> bool {
    name.ends_with("_test") || name.starts_with("test_")
}
