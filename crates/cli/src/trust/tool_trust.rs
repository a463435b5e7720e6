//! Reads a tool's records of trusted directories and approved hooks.

use std::path::{Path, PathBuf};

use serde_json::Value;
use spine_core::hook::Stage;
use spine_core::tools::settings::{DirectoryTrust, HookApproval, TrustScope};
use spine_core::tools::{AgentTool, hook_config};
use spine_splice::{Document, Format};
use spine_system::{Repo, env, files};

use crate::project::Project;

/// Returns a hint if `tool` disables the hooks of `project` because it does not trust the
/// directory. Spine never grants that trust.
pub(crate) fn format_untrusted_hint(tool: &AgentTool, project: &Project) -> Option<String> {
    let trust = tool.settings.directory_trust.as_ref()?;
    let directories = match trust.scope {
        TrustScope::Subdirectories => project.root.ancestors().collect(),
        TrustScope::Repository => list_repository_directories(project),
    };
    (!is_trusted(tool, trust, &directories)?).then(|| {
        format!("{} runs this repository's hooks only once you trust the directory: start it in this directory and accept its trust prompt", tool.name)
    })
}

/// Returns a warning if `tool` runs the project's session-start hook but no pre-tool hook, because
/// a pulled change has voided that hook's approval.
pub(crate) fn format_voided_approval_warning(
    tool: &AgentTool,
    project: &Project,
) -> Option<String> {
    tool.settings.approval.as_ref()?;
    let hooks = tool.hooks.as_ref()?;
    let project_path = list_checkout_roots(project).pop()?.join(hooks.project_file?);
    let user_path = files::resolve_symlinks(&env::get_tool_home(tool).ok()?).join(hooks.user_file?);
    let is_voided = !is_approved(tool, &project_path, Stage::PreTool)?
        && is_approved(tool, &project_path, Stage::SessionStart)?
        && is_approved(tool, &user_path, Stage::PreTool) != Some(true);
    is_voided.then(|| {
        format!("Spine's guard is off: {} skips this repository's hooks because they have changed. Ask the user to run `spine sync`, then to restart {0}.", tool.name)
    })
}

/// Returns the trust value of the first of `directories` that has an entry, or `None` if the trust
/// file cannot be read.
fn is_trusted(tool: &AgentTool, trust: &DirectoryTrust, directories: &[&Path]) -> Option<bool> {
    let trust_settings = read_user_settings(tool, trust.file)?;
    let get_trust_entry = |directory: &&Path| {
        trust.lookup_trust(trust_settings.value(), &directory.to_string_lossy())
    };
    Some(directories.iter().find_map(get_trust_entry) == Some(true))
}

/// Returns the project root, the work tree root, and the root of the main checkout.
fn list_repository_directories(project: &Project) -> Vec<&Path> {
    let worktree_root = project.repo.as_ref().map(|repo| repo.worktree_root.as_path());
    let main_root = project.repo.as_ref().and_then(find_main_checkout);
    [project.root.as_path()].into_iter().chain(worktree_root).chain(main_root).collect()
}

/// Returns the root of the main checkout if `repo` is a linked worktree.
fn find_main_checkout(repo: &Repo) -> Option<&Path> {
    repo.common_dir.parent().filter(|_| repo.is_linked_worktree())
}

/// Returns the project root and, in a linked worktree, the corresponding directory in the main
/// checkout, from which a tool may load its hooks.
pub(crate) fn list_checkout_roots(project: &Project) -> Vec<PathBuf> {
    let main_root = project.repo.as_ref().and_then(|repo| {
        let relative_path = project.root.strip_prefix(&repo.worktree_root).ok()?;
        Some(find_main_checkout(repo)?.join(relative_path).components().collect())
    });
    [project.root.clone()].into_iter().chain(main_root).collect()
}

/// Returns whether `tool` has approved Spine's current hook for `stage` in the file at `hook_path`,
/// or `None` if the file has no such hook.
fn is_approved(tool: &AgentTool, hook_path: &Path, stage: Stage) -> Option<bool> {
    let (hooks, approval) = (tool.hooks.as_ref()?, tool.settings.approval.as_ref()?);
    let hook_config: Value = files::read_json(hook_path).ok()??;
    let event = hooks.events.iter().find(|event| event.stage() == stage)?.name;
    let signature = hook_config::format_signature(tool, stage);
    let is_spine_hook = |group: &Value| {
        group["hooks"][0]["command"].as_str().is_some_and(|command| command.contains(&signature))
    };
    let mut groups = hook_config["hooks"][event].as_array()?.iter().enumerate();
    let (index, group) = groups.find(|(_, group)| is_spine_hook(group))?;
    let (key, digest) =
        HookApproval::build_record(&hook_path.to_string_lossy(), event, index, group);
    Some(read_user_settings(tool, approval.file)?.get(&key) == Some(&digest))
}

/// Parses `file` in the tool's home directory. Returns an empty document if it is missing, and
/// `None` if it cannot be read.
fn read_user_settings(tool: &AgentTool, file: &str) -> Option<Document> {
    let text = files::read_text(&env::get_tool_file_path(tool, file).ok()?).ok()?;
    Document::parse(Format::from_file_name(file), &text.unwrap_or_default()).ok()
}
