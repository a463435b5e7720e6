//! Policies for commit messages, branch and file names, and the branch or worktree that is
//! committed to.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use spine_core::hook::{Trigger, Verdict};
use spine_policy::modified_paths::ModificationKind;
use spine_policy::{commit, git, naming};
use spine_shell::{Command, GitCall};
use spine_system::{Git, Repo, files};

use crate::hook::{HookContext, Policy, enable_if};

const SHELL_TRIGGERS: &[Trigger] = &[Trigger::BeforeShell];

pub(super) const COMMIT_MESSAGE_POLICY: Policy = Policy::new(
    "conventional-commits",
    |config| enable_if(config.policies.conventional_commits.is_enabled(), SHELL_TRIGGERS),
    check_commit_messages,
);

pub(super) const BRANCH_NAME_POLICY: Policy = Policy::new(
    "branch-names",
    |config| enable_if(config.policies.branch_names.is_enabled(), SHELL_TRIGGERS),
    check_branch_names,
);

pub(super) const FILE_NAME_POLICY: Policy = Policy::new(
    "file-names",
    |config| {
        enable_if(
            config.policies.file_names.is_some(),
            &[Trigger::BeforeShell, Trigger::BeforeChange],
        )
    },
    check_file_names,
);

pub(super) const TRUNK_COMMIT_POLICY: Policy = Policy::new(
    "no-trunk-commits",
    |config| enable_if(config.policies.no_trunk_commits, SHELL_TRIGGERS),
    check_trunk_commits,
);

pub(super) const WORKTREE_POLICY: Policy = Policy::new(
    "branch-in-worktree",
    |config| enable_if(config.policies.branch_in_worktree, SHELL_TRIGGERS),
    check_branch_in_worktree,
);

/// Lists the git invocations that operate on this clone. Another repository has its own
/// conventions.
fn list_git_calls(
    context: &HookContext,
) -> Result<impl Iterator<Item = (&Command, GitCall<'_>, Repo)>> {
    Ok(context.commands()?.iter().filter_map(|command| {
        let git_call = command.as_git_call()?;
        let repo = Repo::discover(&files::resolve_symlinks(git_call.cwd.as_ref()?)).ok()??;
        // A directory that does not exist yet will become a worktree or another repository.
        let is_same_clone = repo.common_dir == context.project.repo.as_ref()?.common_dir
            && git_call.cwd.as_ref()?.is_dir();
        is_same_clone.then_some((command, git_call, repo))
    }))
}

fn deny_on_error(error_message: Option<String>) -> Verdict {
    error_message.map_or_else(Verdict::allow, Verdict::deny)
}

fn check_commit_messages(context: &HookContext) -> Result<Verdict> {
    let types = context.project.config.policies.conventional_commits.items_or(commit::TYPES);
    let commands = context.commands()?;
    Ok(deny_on_error(list_git_calls(context)?.find_map(|(command, git_call, _)| {
        commit::find_message_error(
            &types,
            &git::find_commit_subject(commands, command, &git_call, &super::read_small_file)?,
        )
    })))
}

fn check_branch_names(context: &HookContext) -> Result<Verdict> {
    let patterns = context.project.config.policies.branch_names.items();
    Ok(deny_on_error(list_git_calls(context)?.find_map(|(_, git_call, _)| {
        let name = git::find_new_branch(&git_call)?.name?;
        naming::find_branch_name_error(patterns, &name)
            .filter(|_| context.project.find_trunk() != Some(name))
    })))
}

fn check_file_names(context: &HookContext) -> Result<Verdict> {
    let Some(rules) = &context.project.config.policies.file_names else {
        return Ok(Verdict::allow());
    };
    let is_ignored = |path: &str| Git::new(&context.project.root).is_ignored(path).unwrap_or(false);
    let writes = super::list_modifications(context)?.into_iter().filter(|modification| {
        modification.kind == ModificationKind::Write && !modification.has_wildcard
    });
    Ok(deny_on_error(writes.filter(|modification| !modification.path.exists()).find_map(
        |modification| {
            let path = context.project.to_relative_path(&modification.path)?;
            naming::find_file_name_error(rules, &path).filter(|_| !is_ignored(&path))
        },
    )))
}

fn check_trunk_commits(context: &HookContext) -> Result<Verdict> {
    // The branch of each checkout after the earlier commands on this command line switch branches.
    let mut branch_by_worktree = BTreeMap::new();
    for (_, git_call, repo) in list_git_calls(context)? {
        let is_file = |word: &_| {
            git_call.subcommand == "checkout"
                && git_call.resolve_path(word).as_deref().is_some_and(Path::exists)
        };
        if let Some(target) = git::find_switch_target(&git_call) {
            if git::find_new_branch(&git_call).is_some() || !is_file(&target) {
                branch_by_worktree
                    .insert(repo.worktree_root, target.as_known_str().map(str::to_owned));
            }
        } else if git::creates_commit(&git_call)
            && let Some(branch) = branch_by_worktree
                .get(&repo.worktree_root)
                .cloned()
                .unwrap_or_else(|| repo.read_current_branch())
            && Some(&branch) == context.project.find_trunk().as_ref()
            && !repo.git_dir.join("MERGE_HEAD").exists()
        {
            let suggested_command = match context.project.config.policies.branch_in_worktree {
                true => "spine worktree create NAME",
                false => "git switch -c feature/NAME",
            };
            return Ok(Verdict::deny(format!(
                "No commits on `{branch}`, the trunk. Commit on a branch: `{suggested_command}`."
            )));
        }
    }
    Ok(Verdict::allow())
}

fn check_branch_in_worktree(context: &HookContext) -> Result<Verdict> {
    for (_, git_call, repo) in list_git_calls(context)? {
        if git::find_new_branch(&git_call).is_some_and(|branch| branch.is_new_work_in_checkout)
            && !context.event.is_subagent
            && !repo.is_linked_worktree()
            && repo.git().get_remote_url("origin")?.is_some()
        {
            return Ok(Verdict::deny(
                "The main checkout stays on its branch. Run `spine worktree create NAME`, and work in \
                 the directory that it prints.",
            ));
        }
    }
    Ok(Verdict::allow())
}
