//! Sets up one job's fixture, and checks its invariants after each fault.

use std::collections::BTreeSet;
use std::path::Path;

use walkdir::WalkDir;

use super::fixture_scripts::{ASSERT_USER_FILES_INTACT, COMMIT_ALL, CREATE_USER_FILES};
use super::jobs::Job;
use super::{assert_script_succeeds, github, run_shell};
use crate::support::github::{MockGitHub, ServerState};
use crate::support::{CommandOutput, Sandbox};

/// Creates a repository for `command` and runs `setup_scripts` in it. Also returns the mock GitHub
/// server, if `command` needs one.
pub(crate) fn create_fixture(
    command: &str,
    setup_scripts: &[&str],
) -> (Option<MockGitHub>, Sandbox) {
    let sandbox = Sandbox::new().with_env("SPINE_HOST", "desk");
    let sandbox = sandbox.with_env("TMPDIR", sandbox.with_directory(sandbox.base.join("tmp")).dir);
    let setup_script = format!(
        "rm -rf .git/hooks; touch ~/../input; git config --global maintenance.auto false
        git config --global receive.autoGc false
        {CREATE_USER_FILES}\n{COMMIT_ALL}"
    );
    assert_script_succeeds(&sandbox, &setup_script, "initial setup");
    let (github, sandbox) = github::start_for_command(command, sandbox);
    assert_script_succeeds(&sandbox, &setup_scripts.join("\n"), "job setup");
    (github, sandbox)
}

/// Restores the fixture at the same path before each fault.
pub(super) struct FaultHarness {
    job: &'static Job,
    pub(super) sandbox: Sandbox,
    /// The mock server, and its state after setup.
    github: Option<(MockGitHub, ServerState)>,
    /// The state snapshot after the first run, which has no fault.
    baseline: Option<BTreeSet<String>>,
}

impl FaultHarness {
    pub(super) fn new(job: &'static Job) -> Self {
        let (github, sandbox) = create_fixture(job.command, job.setup_scripts);
        assert_script_succeeds(&sandbox, "cp -a ~ ~/../fixture", "fixture backup");
        let github = github.map(|github| {
            let state = github.lock_state().clone();
            (github, state)
        });
        assert!(
            run_shell(&sandbox, job.postcondition).code != Some(0),
            "the postcondition holds before the job has run"
        );
        Self { job, sandbox, github, baseline: None }
    }

    /// Runs `fault_script`, in which `"$@"` is the job's command. Checks the invariant and
    /// postcondition, after a retry unless the command reported success.
    pub(super) fn run_with_fault(&mut self, fault_script: &str) -> CommandOutput {
        let Job { command, invariant, postcondition, .. } = self.job;
        self.reset();
        let script = format!(
            "cp -a ~/../fixture/. ~\nset -- spine {command}\nexec < ~/../input\n{fault_script}"
        );
        let output = run_shell(&self.sandbox, &script);
        let (combined_output, context) =
            (format!("{}{}", output.stdout, output.stderr), format!("{fault_script}\n{output}"));
        let has_error_message = matches!(output.code, Some(1..=6)) && !combined_output.is_empty();
        assert!(matches!(output.code, None | Some(0)) || has_error_message, "{context}");

        let has_warning = ["warning:", "is read-only", "hint: run"]
            .iter()
            .any(|marker| combined_output.contains(marker));
        let reports_success =
            output.code == Some(0) && !has_warning && !self.job.may_ignore_write_errors();
        // The retry may fail if the job is already complete.
        let retry_script = format!("run_and_wait spine {command} < ~/../input || test $? -le 6");
        let recovery_script = if reports_success { "" } else { &retry_script };
        let invariant_script = format!("{ASSERT_USER_FILES_INTACT}\n{invariant}");
        let sandbox = self.sandbox.with_env("OUTPUT", combined_output);
        let sandbox = sandbox.with_env("CODE", output.code.unwrap_or(-1).to_string());
        assert_script_succeeds(
            &sandbox,
            &[&*invariant_script, recovery_script, &invariant_script, postcondition].join("\n"),
            &context,
        );

        let actual = self.snapshot_state();
        let expected = self.baseline.get_or_insert_with(|| actual.clone());
        let (missing, unexpected) = (&*expected - &actual, &actual - expected);
        assert!(actual == *expected, "missing: {missing:?}\nunexpected: {unexpected:?}\n{context}");
        output
    }

    /// Deletes all files, but keeps the fixture's directories, because claims identify a checkout
    /// by its git directory.
    fn reset(&self) {
        let Sandbox { base, home, .. } = &self.sandbox;
        let to_fixture_path =
            |path: &Path| base.join("fixture").join(path.strip_prefix(home).unwrap());
        for entry in WalkDir::new(home).contents_first(true) {
            let entry = entry.unwrap();
            if !entry.file_type().is_dir() {
                fs_err::remove_file(entry.path()).unwrap();
            } else if !to_fixture_path(entry.path()).is_dir() {
                fs_err::remove_dir(entry.path()).unwrap();
            }
        }
        if let Some((github, state)) = &self.github {
            github.lock_state().clone_from(state);
        }
    }

    /// Returns the names of all files, branches and worktrees. Digits are stripped, so timestamps
    /// and counters compare equal.
    fn snapshot_state(&self) -> BTreeSet<String> {
        let entries = WalkDir::new(&self.sandbox.home).into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        let normalize_path = |path: &Path| {
            let relative_path =
                path.strip_prefix(&self.sandbox.home).unwrap().display().to_string();
            is_relevant_path(&relative_path)
                .then(|| relative_path.replace(|character: char| character.is_ascii_digit(), ""))
        };
        let github_state = self.github.iter().map(|(github, _)| github::snapshot_state(github));
        files.filter_map(|file| normalize_path(file.path())).chain(github_state).collect()
    }
}

fn is_relevant_path(path: &str) -> bool {
    match path.split_once(".git/") {
        Some((repository, git_path)) => {
            git_path.starts_with("refs/heads/")
                || repository == "origin" && git_path.starts_with("refs/spine/taken/")
                || [".journal", ".unfinished", "/intent.json", "/gitdir"]
                    .iter()
                    .any(|suffix| git_path.ends_with(suffix))
        }
        // The next hook call deletes the local record of ended claims.
        None => !["/lock", "/state/claims.json"].iter().any(|suffix| path.ends_with(suffix)),
    }
}
