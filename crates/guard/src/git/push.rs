//! Checks commands that rewrite or delete protected branches.

use spine_shell::{Checkout, Command, GitCall, ParsedArguments, Word};

use super::unseen_commits::{self, ForcedUpdate};
use crate::context::{GIT_CALL_COST, GuardContext};
use crate::{GuardResult, rules};

const OVERWRITE_ALL_REASON: &str = "it would overwrite every branch or tag on the remote";

struct Push<'a> {
    arguments: ParsedArguments<'a>,
    is_forced: bool,
    is_failure_ignored: bool,
    checkout: Option<&'a Checkout>,
    remote: String,
    /// The branch that will be checked out when the push runs.
    current_branch: Option<String>,
}

pub(super) fn check_command(
    context: &mut GuardContext,
    command: &Command,
    git: &GitCall,
    checkout: Option<&Checkout>,
) -> GuardResult {
    let arguments = git.parse_arguments();
    let remote = arguments.operands.first().map_or(Word::literal("origin"), |&word| word.clone());
    if arguments.is_enabled("-n --dr[y-run]", "--no-dry-run")
        || context.scratch_repositories.contains_remote(git, &remote)
    {
        return Ok(());
    }
    let is_forced = arguments.is_enabled("-f --force", "--no-force")
        || arguments.is_enabled("--force-w[ith-lease]", "--no-force-with-lease");
    let state = checkout.and_then(|checkout| context.simulated_states.get(&checkout.worktree_root));
    let get_setting = |key: &str| {
        let lowercase_key = key.to_lowercase();
        let value = git.get_config(&lowercase_key).or_else(|| state?.config.get(&lowercase_key));
        let read_value = || context.system.read_git_config(git.cwd.as_deref()?, key);
        value.map(ToString::to_string).or_else(read_value)
    };
    let simulated_branch = state.and_then(|state| state.branch.clone());
    let current_branch = simulated_branch.or_else(|| checkout?.branch.clone());
    let explicit_refspecs =
        arguments.operands.iter().skip(1).map(|word| word.with_unset_as_empty());
    let mut refspecs: Vec<_> = explicit_refspecs.filter(|refspec| refspec != "").collect();
    let mut is_mirror = arguments.has_option("--m[irror]");
    if refspecs.is_empty() {
        context.consume_steps(GIT_CALL_COST)?;
        is_mirror |= get_setting(&format!("remote.{remote}.mirror")).as_deref() == Some("true");
        let refspec = match get_setting(&format!("remote.{remote}.push")) {
            None if is_forced => resolve_default_refspec(get_setting, current_branch.as_deref()),
            refspec => refspec,
        };
        refspecs.extend(refspec.map(Word::literal));
    }
    if is_mirror {
        let reason = "it would overwrite or delete every branch and tag on the remote";
        context.deny(&rules::FORCE_PUSH_ALL, reason)?;
    }
    if (is_forced || arguments.has_option("--pru[ne]"))
        && arguments.has_option("--al[l] --b[ranches] --ta[gs]")
    {
        context.deny(&rules::FORCE_PUSH_ALL, OVERWRITE_ALL_REASON)?;
    }
    context.consume_steps(refspecs.len() * (1 + git.arguments.len() - arguments.operands.len()))?;
    let (remote, is_failure_ignored) = (remote.to_string(), command.is_failure_ignored);
    let push = Push { arguments, is_forced, is_failure_ignored, checkout, remote, current_branch };
    refspecs.iter().try_for_each(|refspec| push.check_refspec(context, refspec.as_str()))
}

impl Push<'_> {
    fn check_refspec(&self, context: &mut GuardContext, refspec: &str) -> GuardResult {
        let is_unconditional = refspec.starts_with('+') || self.arguments.has_option("-f --force");
        let is_forced = self.is_forced || refspec.starts_with('+');
        let refspec = refspec.trim_start_matches('+');
        let (source, destination) = refspec.rsplit_once(':').unwrap_or((refspec, refspec));
        let branch = match destination {
            "HEAD" | "@" => self.current_branch.as_deref().unwrap_or_default(),
            name => name.trim_start_matches("refs/").trim_start_matches("heads/"),
        };
        let matches_all_refs = refspec == ":" || matches!(branch, "*" | "tags/*");
        let is_deletion = self.arguments.has_option("-d --de[lete]") || source.is_empty();
        let deny_push = |rule, verb| {
            context
                .deny(rule, format!("it would {verb} the protected branch {branch} on the remote"))
        };
        if matches_all_refs && (is_forced || self.arguments.has_option("--pru[ne]")) {
            context.deny(&rules::FORCE_PUSH_ALL, OVERWRITE_ALL_REASON)
        } else if is_deletion && context.is_protected(branch) {
            deny_push(&rules::DELETE_BRANCH, "delete")
        } else if is_deletion || !is_forced || !is_overwritten(&self.arguments, branch) {
            Ok(())
        } else if context.is_protected(branch) {
            deny_push(&rules::FORCE_PUSH, "rewrite")
        } else if let Some(checkout) = self.checkout {
            let update = ForcedUpdate {
                source: match (source, &self.current_branch) {
                    ("HEAD" | "@", Some(current_branch)) => current_branch,
                    _ => source,
                },
                tracking_branch: format!("{}/{branch}", self.remote),
                has_lease: !is_unconditional,
                is_failure_ignored: self.is_failure_ignored,
            };
            unseen_commits::check_update(context, checkout, update)
        } else {
            Ok(())
        }
    }
}

/// Returns `true` if the force option applies to `branch`. A lease that names other branches forces
/// only those.
fn is_overwritten(arguments: &ParsedArguments, branch: &str) -> bool {
    let mut leases = arguments.get_values("--force-w[ith-lease]").peekable();
    let matches_branch = |lease: &Word| {
        lease
            .as_str()
            .split(':')
            .next()
            .is_some_and(|name| name.ends_with(branch) || name == "HEAD")
    };
    leases.peek().is_none() || arguments.has_option("-f --force") || leases.any(matches_branch)
}

/// Returns the refspec that git pushes if the command has none.
fn resolve_default_refspec(
    get_setting: impl Fn(&str) -> Option<String>,
    current_branch: Option<&str>,
) -> Option<String> {
    match get_setting("push.default").as_deref() {
        Some("matching") => Some(":".into()),
        Some("upstream" | "tracking") => {
            let branch = current_branch?;
            Some(format!("{branch}:{}", get_setting(&format!("branch.{branch}.merge"))?))
        }
        _ => current_branch.map(String::from),
    }
}

/// Checks a forced deletion of a local branch, which also deletes its reflog and so is
/// irreversible.
pub(super) fn check_local_deletion(context: &GuardContext, git: &GitCall) -> GuardResult {
    let arguments = git.parse_arguments();
    let is_deletion = arguments.has_option("-d --d[elete]")
        && (git.subcommand == "update-ref" || arguments.has_option("-f --force"));
    if !(is_deletion || arguments.has_option("-D")) || arguments.has_option("-r --remotes") {
        return Ok(());
    }
    for name in
        arguments.operands.iter().map(|operand| operand.as_str().trim_start_matches("refs/heads/"))
    {
        if context.is_protected(name) {
            context.deny(
                &rules::DELETE_BRANCH,
                format!("it would delete the protected branch {name}"),
            )?;
        }
        if name == "refs/stash" {
            context.deny(&rules::STASH_CLEAR, "it would drop every stash")?;
        }
    }
    Ok(())
}
