//! Checks whether a force push of an unprotected branch would drop someone else's commits.

use spine_shell::Checkout;

use crate::context::{GIT_CALL_COST, GuardContext};
use crate::{GuardResult, rules};

/// The forced update of one remote branch.
pub(super) struct ForcedUpdate<'a> {
    /// The local revision that is pushed.
    pub(super) source: &'a str,
    /// The remote-tracking branch, such as `origin/topic`.
    pub(super) tracking_branch: String,
    pub(super) has_lease: bool,
    /// Whether the script continues if the remote rejects the update.
    pub(super) is_failure_ignored: bool,
}

pub(super) fn check_update(
    context: &mut GuardContext,
    checkout: &Checkout,
    update: ForcedUpdate,
) -> GuardResult {
    let (rule, root) = (&rules::FORCE_PUSH_UNSEEN, &checkout.worktree_root);
    let branch = update.tracking_branch.as_str();
    if !context.settings.is_enabled(rule) {
        return Ok(());
    }
    context.consume_steps(GIT_CALL_COST)?;
    let state = context.simulated_states.entry(root.clone()).or_default();
    let is_integrated = [branch, "@{u}", "@{upstream}", "FETCH_HEAD"]
        .iter()
        .any(|revision| state.integrated_revisions.contains(*revision));
    if update.has_lease {
        context.system.observe_lease(root, branch);
        state.leased_branches.extend(update.is_failure_ignored.then(|| branch.to_owned()));
    } else if state.leased_branches.contains(branch)
        || !is_integrated && context.system.has_failed_lease(root, branch)
    {
        let reason = format!(
            "it would overwrite {branch} after a rejected lease, so the remote may have commits \
             that were never fetched"
        );
        return context.deny(rule, reason);
    }
    if !is_integrated
        && let Some(commit) = context.system.find_unseen_commit(root, branch, update.source)
    {
        let reason = format!(
            "it would drop a commit on {branch} that was never in the local branch: {commit}"
        );
        context.deny(rule, reason)?;
    }
    Ok(())
}
