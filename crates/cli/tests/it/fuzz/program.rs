//! Fuzzes the parsers that are reachable only through the binary: those for Spine's files, git's
//! files and output, and GitHub responses. Every input must produce a result or an error, not a
//! crash.

use std::path::Path;

use super::mutate::Mutator;
use crate::faults::fixture_scripts::*;
use crate::faults::formats::FORMATS;
use crate::faults::{github, run_shell};
use crate::support::{CommandOutput, Sandbox};

/// The approximate duration of one run of the binary, measured in parser calls.
const RUN_COST_FACTOR: u64 = 100;

/// A git wrapper that records each call's stdout, and prints the file `forged` instead for call
/// number `FORGED`. Calls may be concurrent, so each finds its number by its process id.
const GIT_OUTPUT_OVERRIDE_SCRIPT: &str = r#"#!/bin/sh
echo $$ >> ~/../calls
call=$(grep -nx $$ ~/../calls | cut -d: -f1)
PATH=${PATH#*:} git "$@" > ~/../printed-$call
code=$?
if [ "$call" = "$FORGED" ]; then cat ~/../forged; else cat ~/../printed-$call; fi
exit $code
"#;

/// Calls `run_command` with mutated inputs, each with the index of its seed in `seeds`.
fn fuzz_command(seeds: &[&str], mut run_command: impl FnMut(usize, &str) -> CommandOutput) {
    let (indices, texts): (Vec<_>, Vec<&str>) =
        seeds.iter().enumerate().filter(|(_, seed)| !seed.is_empty()).unzip();
    let mut mutator = Mutator { rng: super::create_rng(), seeds: &texts };
    for _ in 0..super::get_iteration_count().div_ceil(RUN_COST_FACTOR) {
        let index = mutator.rng.choice(&indices).copied().unwrap();
        let text = mutator.mutate_seed(seeds[index]);
        let output = run_command(index, &text);
        let is_clean_exit =
            matches!(output.code, Some(0..=6)) && !output.stderr.contains("panicked");
        assert!(
            is_clean_exit,
            "fix this input, and add it to regressions.rs: {index}: {text:?}\n{output}"
        );
    }
}

/// Creates a project that uses most features. Git may use only the `file` protocol, so a mutated
/// URL cannot reach the network.
fn create_populated_project() -> Sandbox {
    let sandbox = Sandbox::new().with_env("GIT_ALLOW_PROTOCOL", "file");
    let sandbox = sandbox.with_env("TMPDIR", sandbox.with_directory(sandbox.base.join("tmp")).dir);
    let setup_script =
        "spine init --yes --force --tools claude; spine trust --yes; spine task claim T-01
        spine decisions add rejected Floats --forbid parseFloat; spine worktree create a
        (cd ~/source; git init; git add .; git commit --message one)
        git switch --create topic; print_payload | spine hook claude-code session-start
        echo more >> src/app.txt; git commit --all --message more; echo 'a = 1' > größe.py
        spine gate; spine handoff --keep-claims; spine memory add Staging slow
        echo '- [Staging](staging.md): slow' > .spine/memory/MEMORY.md
        echo '{\"skills\": {\"Mine\": {\"source\": \"a/b\"}}}' > skills-lock.json";
    let scripts = [
        CREATE_USER_FILES,
        CREATE_CONFIG,
        CREATE_GATE,
        CREATE_INCREMENT,
        COMMIT_ALL,
        ADD_ORIGIN,
        CREATE_SKILL_SOURCE,
        INSTALL_REVIEWER_STUB,
        setup_script,
    ];
    let sandbox = sandbox.with_env("SPINE_DISABLE_DECISION_UPDATE", "1");
    run_shell(&sandbox, &scripts.join("\n")).assert_success();
    sandbox
}

#[test]
fn corrupt_stored_formats_do_not_crash() {
    for format in FORMATS {
        let (sandbox, path) = format.create_project();
        let sandbox = sandbox.with_env("GIT_ALLOW_PROTOCOL", "file");
        fuzz_command(&[format.fixture], |_, text| {
            format.run_read_command(sandbox.write(&path, text))
        });
    }
}

#[test]
fn corrupt_auxiliary_files_do_not_crash() {
    let sandbox = create_populated_project();
    for (file, command) in [
        (".git/HEAD", "spine task list"),
        (".git/config", "spine task list"),
        (".git/worktrees/a/commondir", "spine --dir .worktrees/a task list"),
        (".worktrees/a/.git", "spine --dir .worktrees/a task list"),
        (".git/spine/gate-1.json", "spine gate"),
        (
            ".git/spine/last-valid-settings.toml",
            "mv .agents/spine.toml ~; echo invalid > .agents/spine.toml; check_command ls; mv ~/spine.toml .agents",
        ),
        (".spine/memory/MEMORY.md", "spine memory"),
        (".spine/memory/staging.md", "rm -f .spine/memory/MEMORY.md; spine memory"),
        (".spine/increments/*/handoff.md", "spine handoff --no-push --keep-claims"),
        ("skills-lock.json", "spine skill list"),
    ] {
        let path = run_shell(&sandbox, &format!("echo {file}")).stdout;
        let (path, original_text) = (Path::new(path.trim_end()), sandbox.read(path.trim_end()));
        fuzz_command(&[&original_text], |_, text| run_shell(sandbox.write(path, text), command));
        sandbox.write(path, original_text);
    }
}

#[test]
fn corrupt_git_output_does_not_crash() {
    let sandbox = create_populated_project();
    let base_sandbox = sandbox.with_directory(&sandbox.base);
    base_sandbox.write_executable("forging/git", GIT_OUTPUT_OVERRIDE_SCRIPT);
    for command in [
        "check_command 'git clean -fdx'",
        "print_payload | spine hook claude-code turn-end",
        "spine gate --force",
        "spine verify --cmd true",
        "spine decisions check --base main",
        "spine review --areas security",
        "spine skill add ~/source --dry-run",
        "spine task list",
        "spine pickup --no-apply",
        "spine handoff --keep-claims",
    ] {
        let run_with_override = |call_number: usize| {
            let prelude =
                format!(": > ~/../calls; export FORGED={call_number} PATH=~/../forging:$PATH");
            run_shell(&sandbox, &format!("{prelude}; {command}"))
        };
        run_with_override(0);
        let read_output = |call_number| {
            fs_err::read(base_sandbox.path(format!("printed-{call_number}"))).unwrap()
        };
        let outputs: Vec<_> =
            (1..=base_sandbox.read("calls").lines().count()).map(read_output).collect();
        let outputs: Vec<_> = outputs.iter().map(|bytes| String::from_utf8_lossy(bytes)).collect();
        fuzz_command(&outputs.iter().map(AsRef::as_ref).collect::<Vec<_>>(), |index, text| {
            base_sandbox.write("forged", text);
            run_with_override(index + 1)
        });
    }
}

#[test]
fn corrupt_github_responses_do_not_crash() {
    let sandbox = Sandbox::with_config("");
    let sandbox = sandbox.with_env("TMPDIR", sandbox.with_directory(sandbox.base.join("tmp")).dir);
    let (github, sandbox) =
        github::start_for_command("review", sandbox.with_env("GIT_ALLOW_PROTOCOL", "file"));
    let github = github.unwrap();
    run_shell(
        &sandbox,
        &[CREATE_INCREMENT, INSTALL_REVIEWER_STUB, "spine review preflight; spine review run"]
            .join("\n"),
    )
    .assert_success();
    for command in
        ["review post", "review metrics", "review preflight", "tracker push", "tracker pull"]
    {
        let initial_state = github.lock_state().clone();
        let run_with_override = |response_override: Option<(usize, String)>| {
            *github.lock_state() = initial_state.clone();
            github.lock_state().override_response(response_override);
            run_shell(&sandbox, &format!("spine {command}"))
        };
        run_with_override(None).assert_success();
        let final_state = github.lock_state().clone();
        let responses: Vec<_> = final_state.response_bodies.iter().map(String::as_str).collect();
        fuzz_command(&responses, |index, text| run_with_override(Some((index, text.to_owned()))));
        *github.lock_state() = final_state;
    }
}
