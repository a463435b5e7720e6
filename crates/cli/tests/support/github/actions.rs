//! Simulates a pull request and its review workflow runs, with a separate token for each step.

use serde_json::{Value, json};

use super::{MockGitHub, READ_TOKEN, WRITE_TOKEN};
use crate::support::{CommandOutput, Sandbox};

pub(crate) const AUTHOR: &str = "author";

pub(crate) struct PullRequest {
    /// The author's clone, on the pull request's branch. Runners inherit its environment variables.
    pub(crate) author: Sandbox,
    pub(crate) origin: Sandbox,
    pub(crate) github: MockGitHub,
    pub(crate) number: u64,
}

/// One workflow run, in a fresh single-branch checkout of `main`.
pub(crate) struct WorkflowRun {
    pub(crate) runner: Sandbox,
}

impl PullRequest {
    /// Opens a pull request that adds `files` on top of `author`'s current commit.
    pub(crate) fn open(author: &Sandbox, description: &str, files: &[(&str, &str)]) -> Self {
        let origin = author.with_directory(author.add_origin());
        let github = MockGitHub::with_origin(origin.clone());
        author.run_git(["switch", "--quiet", "--create", "feature"]);
        let mut pull_request = Self { author: author.clone(), origin, github, number: 0 };
        pull_request.commit_and_push(files);
        pull_request.github.lock_state().permissions.insert(AUTHOR.into(), "write");
        let number =
            pull_request.github.lock_state().open_pull_request(AUTHOR, "feature", description);
        pull_request.number = number;
        pull_request
    }

    fn commit_and_push(&self, files: &[(&str, &str)]) {
        for (path, text) in files {
            self.author.write(path, text);
        }
        self.author.commit("change").run_git(["push", "--quiet", "--force", "origin", "feature"]);
    }

    pub(crate) fn get_head_sha(&self) -> String {
        self.origin.run_git(["rev-parse", "feature"])
    }

    pub(crate) fn build_event(&self, action: &str, sender: &str) -> Value {
        let pull_request = self.github.lock_state().get_pull_request(self.number);
        json!({ "action": action, "sender": { "login": sender }, "pull_request": pull_request })
    }

    pub(crate) fn trigger_opened_event(&self) -> WorkflowRun {
        self.start_workflow(&self.build_event("opened", AUTHOR))
    }

    /// Commits `files` with all other changes, and force-pushes.
    pub(crate) fn push(&self, files: &[(&str, &str)]) -> WorkflowRun {
        self.commit_and_push(files);
        self.start_workflow(&self.build_event("synchronize", AUTHOR))
    }

    pub(crate) fn post_comment(&self, sender: &str, text: &str) -> WorkflowRun {
        let comment = self.github.lock_state().add_comment(self.number, sender, text);
        let issue = json!({ "number": self.number, "pull_request": {} });
        let sender = json!({ "login": sender });
        self.start_workflow(
            &json!({ "action": "created", "sender": sender, "issue": issue, "comment": comment }),
        )
    }

    pub(crate) fn start_workflow(&self, event: &Value) -> WorkflowRun {
        let id = self.github.lock_state().allocate_id().to_string();
        let temp_directory = self.author.with_directory(self.author.base.join("runs").join(&id));
        let origin = self.origin.dir.to_str().unwrap();
        temp_directory.run_git([
            "clone",
            "--quiet",
            "--no-local",
            "--single-branch",
            origin,
            "checkout",
        ]);
        temp_directory.write("event.json", event.to_string());
        let runner = self
            .github
            .connect(&temp_directory.with_directory("checkout"))
            .with_env("RUNNER_TEMP", &temp_directory.dir)
            .with_env("GITHUB_RUN_ID", id)
            .with_env("GITHUB_EVENT_PATH", temp_directory.path("event.json"))
            .with_env("GITHUB_OUTPUT", temp_directory.path("output"))
            .with_env("GITHUB_STEP_SUMMARY", temp_directory.path("summary.md"));
        WorkflowRun { runner }
    }

    pub(crate) fn get_last_review(&self) -> String {
        self.github.lock_state().reviews.last().unwrap()["body"].as_str().unwrap().to_owned()
    }

    /// Returns the state and description of the head commit's latest status.
    pub(crate) fn get_status(&self) -> Option<String> {
        let (head, state) = (self.get_head_sha(), self.github.lock_state());
        let status = state.statuses.iter().rfind(|status| status["sha"] == head)?;
        Some(format!("{}: {}", status["state"].as_str()?, status["description"].as_str()?))
    }

    /// Returns the records on the metrics branch, oldest first.
    pub(crate) fn list_metrics_records(&self) -> Vec<Value> {
        let paths = self.origin.run_git(["ls-tree", "-r", "--name-only", "ci/review-metrics"]);
        let read_record =
            |path| self.origin.run_git(["show", &format!("ci/review-metrics:{path}")]);
        paths.lines().map(|path| read_record(path).parse().unwrap()).collect()
    }
}

impl WorkflowRun {
    pub(crate) fn run_step(&self, name: &str) -> CommandOutput {
        let (token, runner) = match name {
            "preflight" | "run" => (READ_TOKEN, self.runner.clone()),
            _ => (WRITE_TOKEN, self.runner.with_directory("../no checkout")),
        };
        runner.with_env("GITHUB_TOKEN", token).run_spine(["review", name])
    }

    /// Runs every step. Returns preflight's output, and whether the workflow succeeded.
    #[track_caller]
    pub(crate) fn run_all_steps(&self) -> (String, bool) {
        let decision = self.run_step("preflight").assert_success().stdout.trim().to_owned();
        let [run_output, post_output] = ["run", "post"].map(|name| self.run_step(name));
        assert!(
            run_output.code == Some(0) || post_output.code == Some(1),
            "`review run` failed but `review post` did not: {run_output}"
        );
        self.run_step("metrics").assert_success();
        (decision, post_output.code == Some(0))
    }
}
