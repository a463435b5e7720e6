use super::super::{guesses, parse};
use super::*;

/// Returns each command guessed for `files`, formatted as `DIR: COMMAND`.
fn guess_commands(files: &[(&str, &str)]) -> Vec<String> {
    let read_file =
        |path: &str| files.iter().filter(|file| file.0 == path).map(|file| file.1).collect();
    let text = render_config(&FileTree {
        paths: files.iter().map(|file| file.0).collect(),
        read_file: &read_file,
    });
    assert!(parse(&text).unwrap().is_empty(), "a guess is active");
    let guesses = guesses::find_guesses(&text);
    let active_gates = parse(&guesses::enable_guesses(&text, &guesses)).unwrap();
    assert_eq!(active_gates.iter().map(|gate| gate.steps.len()).sum::<usize>(), guesses.len());
    guesses.iter().map(|guess| format!("{}: {}", guess.dir, guess.command)).collect()
}

#[test]
fn node_workspace_lints_at_root_and_typechecks_per_package() {
    let files = [
        ("package.json", r#"{"devDependencies": {"eslint": "9"}}"#),
        ("pnpm-lock.yaml", ""),
        ("apps/my web/package.json", r#"{"scripts": {"typecheck": "tsc"}}"#),
        ("libs/ui/package.json", "not JSON"),
        ("libs/ui/tsconfig.json", ""),
        ("test/fixtures/go.mod", ""),
    ];
    assert_eq!(
        guess_commands(&files),
        [
            ": pnpm exec eslint --fix",
            ": pnpm exec eslint",
            "apps/my web: pnpm run typecheck",
            "libs/ui: pnpm exec tsc --noEmit",
        ]
    );
}

#[test]
fn python_commands_use_virtual_environment() {
    let (manifest, environment) = (("api/setup.cfg", "[mypy]"), (".venv/pyvenv.cfg", "home"));
    assert_eq!(guess_commands(&[manifest]), ["api: mypy ."]);
    assert_eq!(guess_commands(&[manifest, environment]), ["api: ../.venv/bin/mypy ."]);
}

#[test]
fn monorepo_has_one_gate_per_stack() {
    let files = [
        ("api/pyproject.toml", "[tool.ruff]\n[tool.mypy]"),
        ("api/uv.lock", "version = 1"),
        ("Cargo.toml", "[workspace.package]\nedition = '2024'"),
        ("crates/a/Cargo.toml", "[package]"),
        ("svc/go.mod", ""),
    ];
    assert_eq!(
        guess_commands(&files),
        [
            "api: uv run ruff check --fix --force-exclude",
            "api: uv run ruff check --force-exclude",
            "api: uv run mypy .",
            ": rustfmt --edition 2024",
            ": cargo clippy --workspace --all-targets --quiet -- -D warnings",
            "svc: gofmt -w",
            "svc: go vet ./...",
        ]
    );
}

#[test]
fn node_workspace_is_typechecked_once() {
    let other_files = [
        ("pnpm-workspace.yaml", ""),
        ("tsconfig.json", ""),
        ("ui/package.json", "{}"),
        ("ui/tsconfig.json", ""),
    ];
    let guess_with_root_manifest =
        |manifest| guess_commands(&[&[("package.json", manifest)], &other_files[..]].concat());
    assert_eq!(
        guess_with_root_manifest(r#"{"scripts": {"typecheck": "tsc -b"}}"#),
        [": npm run typecheck"]
    );
    assert_eq!(guess_with_root_manifest("{}"), ["ui: npx --no-install tsc --noEmit"]);
}

#[test]
fn python_workspace_is_typechecked_once() {
    let files = [("pyproject.toml", "[tool.mypy]"), ("lib/pyproject.toml", "[tool.mypy]")];
    assert_eq!(guess_commands(&files), [": mypy ."]);
}

#[test]
fn detects_formatter_with_linter_and_uv_without_lock_file() {
    let manifest = ("pyproject.toml", "[tool.uv.sources]\n[tool.isort]\nprofile = 'black'");
    assert_eq!(guess_commands(&[manifest]), [""; 0]);
    assert_eq!(
        guess_commands(&[manifest, (".pre-commit-config.yaml", "- id: black\n- id: ruff")]),
        [
            ": uv run ruff check --fix --force-exclude",
            ": uv run ruff check --force-exclude",
            ": uv run black --quiet",
        ]
    );
}

#[test]
fn ruby_is_linted_only_with_rubocop_config() {
    assert_eq!(guess_commands(&[("Gemfile", "")]), [""; 0]);
    let guesses = guess_commands(&[("Gemfile", ""), (".rubocop.yml", "")]);
    assert_eq!(guesses[1], ": bundle exec rubocop --force-exclusion");
}
