//! Starts the mock GitHub server for the jobs that write to GitHub.

use serde_json::json;

use super::assert_script_succeeds;
use super::fixture_scripts::{ADD_ORIGIN, COMMIT_ALL};
use crate::support::Sandbox;
use crate::support::github::MockGitHub;
use crate::support::github::actions::AUTHOR;

/// Starts a mock GitHub server if `command` needs one, and returns it with `sandbox` configured to
/// use it.
pub(crate) fn start_for_command(command: &str, sandbox: Sandbox) -> (Option<MockGitHub>, Sandbox) {
    let github = match command.split(' ').next() {
        Some("tracker") => MockGitHub::start(),
        Some("review") => start_with_pull_request(&sandbox),
        _ => return (None, sandbox),
    };
    let sandbox = github
        .connect(&sandbox)
        .with_env("RUNNER_TEMP", sandbox.with_directory(sandbox.home.join("runner")).dir)
        .with_env("GITHUB_RUN_ID", "1")
        .with_env("GITHUB_EVENT_PATH", sandbox.base.join("event.json"));
    (Some(github), sandbox)
}

fn start_with_pull_request(sandbox: &Sandbox) -> MockGitHub {
    let script = format!(
        "{ADD_ORIGIN}; git switch --create feature; echo 'a = 1' > a.py; {COMMIT_ALL}
        git push origin feature; git switch main"
    );
    assert_script_succeeds(sandbox, &script, "the pull request");
    let github = MockGitHub::with_origin(sandbox.with_directory(sandbox.home.join("origin.git")));
    let mut state = github.lock_state();
    state.permissions.insert(AUTHOR.into(), "write");
    let number = state.open_pull_request(AUTHOR, "feature", "");
    let (sender, pull_request) = (json!({ "login": AUTHOR }), state.get_pull_request(number));
    let event = json!({ "action": "opened", "sender": sender, "pull_request": pull_request });
    sandbox.write(sandbox.base.join("event.json"), event.to_string());
    drop(state);
    github
}

/// Serializes the user-visible state of `github`, so that missing or duplicate items can be
/// detected.
pub(super) fn snapshot_state(github: &MockGitHub) -> String {
    let state = github.lock_state();
    let issues: Vec<_> =
        state.issues.iter().map(|issue| [&issue["title"], &issue["state"]]).collect();
    let status = state.statuses.last().map(|status| &status["state"]);
    json!([issues, state.sub_issues, state.reviews.len(), status]).to_string()
}
