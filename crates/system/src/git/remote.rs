//! Lists remotes, and transfers refs and objects to and from them.

use anyhow::Result;

use super::refs::parse_refs;
use super::{Git, RefEntry};
use crate::process::ProcessOutput;

const FETCH_ARGUMENTS: [&str; 4] = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"];

#[derive(Clone, Copy)]
pub enum FetchDepth {
    TipOnly,
    /// The whole history, and all tags.
    Full,
}

#[derive(Clone, Copy, Eq, PartialEq)]
pub enum PrePushHook {
    Run,
    Skip,
}

impl Git {
    /// Uses `helper` as a credential helper for `server_url`, without storing it in any config file.
    pub fn with_credential_helper(self, server_url: &str, helper: &str) -> Self {
        self.with_variable("GIT_CONFIG_COUNT", "1")
            .with_variable("GIT_CONFIG_KEY_0", format!("credential.{server_url}.helper"))
            .with_variable("GIT_CONFIG_VALUE_0", helper)
    }

    pub fn list_remotes(&self) -> Result<Vec<String>> {
        self.command(["remote"]).read_lines()
    }

    pub fn get_remote_url(&self, remote: &str) -> Result<Option<String>> {
        self.command(["remote", "get-url", remote]).try_read_text()
    }

    /// Returns the remote's name or URL that git's configuration selects for a push of `branch`.
    pub fn read_push_remote(&self, branch: Option<&str>) -> Result<Option<String>> {
        let format_branch_key = |name| branch.map(|branch| format!("branch.{branch}.{name}"));
        let keys = [
            format_branch_key("pushremote"),
            Some("remote.pushdefault".to_owned()),
            format_branch_key("remote"),
        ];
        let records = self.command(["config", "--list", "-z"]).read_fields()?;
        let find_value = |key: String| {
            records.iter().rev().find_map(|record| record.strip_prefix(&key)?.strip_prefix('\n'))
        };
        // A branch whose upstream is a local branch has the remote `.`.
        let mut values = keys.into_iter().flatten().filter_map(find_value);
        Ok(values.find(|value| !["", "."].contains(value)).map(str::to_owned))
    }

    /// Returns the branch that `HEAD` of `remote` names, if any. The inner error is git's output.
    pub fn read_remote_default_branch(
        &self,
        remote: &str,
    ) -> Result<Result<Option<String>, ProcessOutput>> {
        let output = self.command(["ls-remote", "--symref", "--", remote, "HEAD"]).run()?;
        let branch = String::from_utf8_lossy(&output.stdout).lines().find_map(|line| {
            Some(line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD")?.to_owned())
        });
        Ok(if output.succeeded() { Ok(branch) } else { Err(output) })
    }

    /// Lists the refs of `remote` that match `patterns`. The inner error is git's output.
    pub fn list_remote_refs(
        &self,
        remote: &str,
        patterns: &[&str],
    ) -> Result<Result<Vec<RefEntry>, ProcessOutput>> {
        let output = self.command(["ls-remote", "--", remote]).args(patterns).run()?;
        Ok(if output.succeeded() {
            Ok(parse_refs(&String::from_utf8_lossy(&output.stdout)))
        } else {
            Err(output)
        })
    }

    /// Returns the id of the full ref `name` on `remote`, if it exists.
    pub fn resolve_remote_ref(&self, remote: &str, name: &str) -> Result<Option<String>> {
        let refs = parse_refs(&self.command(["ls-remote", remote, name]).read_text()?);
        Ok(refs.into_iter().find(|entry| entry.name == name).map(|entry| entry.id))
    }

    /// Fetches only `refspecs`, regardless of the user's fetch configuration.
    pub fn fetch_refs(&self, remote: &str, refspecs: &[&str]) -> Result<ProcessOutput> {
        self.command(FETCH_ARGUMENTS)
            .args(["--no-prune", "--no-write-fetch-head", "--no-auto-gc", "--", remote])
            .args(refspecs)
            .run()
    }

    /// Fetches `commits` without updating any branch. `unshallow` completes a shallow clone.
    pub fn fetch_commits(&self, remote: &str, commits: &[&str], unshallow: bool) -> Result<()> {
        self.command(FETCH_ARGUMENTS)
            .args(["--no-write-fetch-head"])
            .args(unshallow.then_some("--unshallow"))
            .args([remote])
            .args(commits)
            .execute()
    }

    /// Fetches `refspec` from `url`, and records the result in `FETCH_HEAD`.
    pub fn fetch_url(&self, url: &str, refspec: &str, depth: FetchDepth) -> Result<ProcessOutput> {
        let depth_flag = match depth {
            FetchDepth::TipOnly => "--depth=1",
            FetchDepth::Full => "--tags",
        };
        self.command(FETCH_ARGUMENTS).args(["--no-auto-gc", depth_flag, "--", url, refspec]).run()
    }

    /// Pushes only `commit` to the ref `name`, regardless of the user's push configuration.
    pub fn push_commit(
        &self,
        remote: &str,
        commit: &str,
        name: &str,
        hook: PrePushHook,
    ) -> Result<ProcessOutput> {
        self.command(["push", "--no-follow-tags", "--no-recurse-submodules"])
            .args((hook == PrePushHook::Skip).then_some("--no-verify"))
            .args(["--", remote, &format!("{commit}:{name}")])
            .run()
    }

    /// Deletes the full refs `names` on `remote`, without running the pre-push hook.
    pub fn delete_remote_refs(&self, remote: &str, names: &[String]) -> Result<ProcessOutput> {
        self.command(["push", "--no-follow-tags", "--no-recurse-submodules", "--no-verify"])
            .args(["--delete", "--", remote])
            .args(names)
            .run()
    }
}

/// Returns `true` if the pre-push hook stopped the push that produced `output`. Git then reports a
/// failure with neither the status of a ref nor a transport error.
pub fn is_pre_push_hook_failure(output: &ProcessOutput) -> bool {
    let text = output.combined_output();
    let is_remote_error =
        |line: &str| line.starts_with(" ! [") || line.contains("the remote end hung up");
    text.contains("failed to push some refs") && !text.lines().any(is_remote_error)
}
