//! Evaluates the policies on a tool call without side effects.

use spine_core::hook::Permission;

use super::evaluate::{evaluate_policy, is_active, is_active_in_personal_setup};
use crate::hook::{DryRunMode, HookContext};
use crate::setup;

#[derive(Default)]
pub(crate) struct DryRunResult {
    /// The strictest permission. `policy` is the first policy that returned it.
    pub(crate) permission: Permission,
    pub(crate) policy: &'static str,
    /// The active policies that do not support a dry run, and could still deny or rewrite the call.
    pub(crate) unevaluated_policies: Vec<&'static str>,
}

pub(crate) fn evaluate_dry_run(context: &HookContext) -> DryRunResult {
    let mut result = DryRunResult::default();
    for policy in setup::list_policies()
        .filter(|policy| is_active(policy, context) || is_active_in_personal_setup(policy, context))
    {
        match policy.dry_run_mode {
            DryRunMode::Skip => {}
            DryRunMode::Unsupported => result.unevaluated_policies.push(policy.name),
            DryRunMode::Evaluate(evaluate) => {
                match evaluate_policy(policy, context, evaluate).permission {
                    permission @ Permission::Deny(_) => {
                        return DryRunResult {
                            permission,
                            policy: policy.name,
                            unevaluated_policies: Vec::new(),
                        };
                    }
                    permission @ Permission::Ask(_) if result.permission == Permission::Allow => {
                        (result.permission, result.policy) = (permission, policy.name);
                    }
                    _ => {}
                }
            }
        }
    }
    result
}
