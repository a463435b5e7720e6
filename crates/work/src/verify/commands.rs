//! Detects the commands that verify a project, if none are configured.

use spine_core::package_managers;

/// Returns the test, lint and build commands of a project, based on the files at its root.
pub fn detect_commands(
    has_file: impl Fn(&str) -> bool,
    read_file: impl Fn(&str) -> Option<String>,
) -> Vec<String> {
    const SCRIPT_NAMES: [&str; 3] = ["test", "lint", "build"];

    let package = read_file("package.json").and_then(|text| serde_json::from_str(&text).ok());
    let package: serde_json::Value = package.unwrap_or_default();
    let run_command = package_managers::detect_node_commands(&has_file).run_prefix;
    let scripts =
        SCRIPT_NAMES.iter().filter(|script_name| package["scripts"][script_name].is_string());
    let mut commands: Vec<_> =
        scripts.map(|script_name| format!("{run_command} {script_name}")).collect();

    let is_python =
        ["pytest.ini", "pyproject.toml", "setup.py", "tox.ini"].into_iter().any(&has_file);
    let manager = package_managers::PYTHON_MANAGERS
        .into_iter()
        .find(|manager| has_file(&format!("{manager}.lock")));
    let pytest = manager.map_or("pytest".to_owned(), |manager| format!("{manager} run pytest"));
    let is_gradle = has_file("build.gradle") || has_file("build.gradle.kts");
    let stacks: [(bool, &[&str]); _] = [
        (has_file("Cargo.toml"), &["cargo test"]),
        (is_python, &[&pytest]),
        (has_file("go.mod"), &["go test ./...", "go vet ./...", "go build ./..."]),
        (has_file("pom.xml"), &[if has_file("mvnw") { "./mvnw verify" } else { "mvn verify" }]),
        (is_gradle, &[if has_file("gradlew") { "./gradlew check" } else { "gradle check" }]),
        (has_file("Gemfile") && has_file(".rspec"), &["bundle exec rspec"]),
    ];
    let stack_commands = stacks
        .iter()
        .filter(|(is_applicable, _)| *is_applicable)
        .flat_map(|(_, commands)| *commands);
    commands.extend(stack_commands.map(|command| (*command).to_owned()));

    if commands.is_empty() {
        let makefile = read_file("Makefile").unwrap_or_default();
        let is_target = |script_name: &&&str| {
            makefile.lines().any(|line| line.starts_with(&format!("{script_name}:")))
        };
        commands.extend(
            SCRIPT_NAMES.iter().filter(is_target).map(|script_name| format!("make {script_name}")),
        );
    }
    commands
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect_from_files(files: &[(&str, &str)]) -> Vec<String> {
        let read_file = |name: &str| Some(files.iter().find(|file| file.0 == name)?.1.to_owned());
        detect_commands(|name| read_file(name).is_some(), read_file)
    }

    #[test]
    fn detect_commands_covers_each_stack() {
        let package = ("package.json", r#"{"scripts": {"build": "tsc", "test": "jest"}}"#);
        assert_eq!(
            detect_from_files(&[package, ("pnpm-lock.yaml", ""), ("Cargo.toml", "")]),
            ["pnpm run test", "pnpm run build", "cargo test"]
        );
        assert_eq!(detect_from_files(&[("pom.xml", "")]), ["mvn verify"]);
        assert_eq!(
            detect_from_files(&[("build.gradle.kts", ""), ("gradlew", "")]),
            ["./gradlew check"]
        );
        assert_eq!(detect_from_files(&[("Gemfile", ""), (".rspec", "")]), ["bundle exec rspec"]);
        assert_eq!(detect_from_files(&[("Makefile", "lint: a\ntests:\n")]), ["make lint"]);
        assert_eq!(detect_from_files(&[]), [""; 0]);
    }

    #[test]
    fn detect_commands_uses_project_package_manager() {
        let package = ("package.json", r#"{"scripts": {"test": "jest"}}"#);
        assert_eq!(detect_from_files(&[package, ("bun.lockb", "")]), ["bun run test"]);
        assert_eq!(
            detect_from_files(&[("pyproject.toml", ""), ("poetry.lock", "")]),
            ["poetry run pytest"]
        );
    }
}
