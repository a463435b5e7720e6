//! `spine review metrics`: stores each round's record on a branch that shares no history with the
//! code.

use anyhow::Result;
use serde_json::{Value, json};
use spine_review::FORMAT_VERSION;
use spine_review::pull::{METRICS_BRANCH, RoundRecord};
use spine_system::github::{GitHub, get_error_status};
use spine_system::{env, files};

use super::StepSummary;
use super::artifacts::Artifacts;

/// Runs for other pull requests write to the same branch concurrently.
const MAX_ATTEMPTS: usize = 5;

pub(super) fn run(artifacts: &Artifacts) -> Result<StepSummary> {
    let Some(record) = artifacts.read::<RoundRecord>()? else {
        return Ok(StepSummary::skipped("there is no record"));
    };
    let github = GitHub::connect(None, None)?;
    let path = format!("records/{}/{}.json", record.pull_number, record.run_id);
    let mut record_json = json!(record);
    record_json["version"] = json!(FORMAT_VERSION);
    let file = json!({ "path": path, "mode": "100644", "type": "blob", "content": format!("{record_json:#}\n") });
    let message = format!("Record the review of pull request {}", record.pull_number);
    for attempt_number in 1..=MAX_ATTEMPTS {
        match commit_file(&github, &file, &message) {
            Err(error)
                if attempt_number < MAX_ATTEMPTS
                    && matches!(get_error_status(&error), Some(409 | 422)) => {}
            outcome => {
                outcome?;
                break;
            }
        }
    }
    if let Some(summary_path) = env::get_path("GITHUB_STEP_SUMMARY") {
        files::append_line(&summary_path, &record.render_table())?;
    }
    Ok(StepSummary::completed(true, format!("Stored {path} on {METRICS_BRANCH}")))
}

/// Commits `file` to the metrics branch. Fails if the branch was updated concurrently; it never
/// force-pushes.
fn commit_file(github: &GitHub, file: &Value, message: &str) -> Result<()> {
    let branch: Option<Value> = github.find(&format!("git/ref/heads/{METRICS_BRANCH}"))?;
    let parent = branch.as_ref().and_then(|branch| branch["object"]["sha"].as_str());
    let mut tree = json!({ "tree": [file] });
    if let Some(parent) = parent {
        tree["base_tree"] =
            github.get::<Value>(&format!("git/commits/{parent}"))?["tree"]["sha"].take();
    }
    let created_tree: Value = github.post("git/trees", &tree)?;
    if created_tree["sha"] == tree["base_tree"] {
        return Ok(());
    }
    let commit =
        json!({ "message": message, "tree": created_tree["sha"], "parents": parent.as_slice() });
    let sha = github.post::<Value>("git/commits", &commit)?["sha"].take();
    let _: Value = match parent {
        Some(_) => {
            github.patch(&format!("git/refs/heads/{METRICS_BRANCH}"), &json!({ "sha": sha }))?
        }
        None => github.post(
            "git/refs",
            &json!({ "ref": format!("refs/heads/{METRICS_BRANCH}"), "sha": sha }),
        )?,
    };
    Ok(())
}
