//! Files that are exempt from checks, because they quote forbidden patterns.

use spine_core::paths::{SPECWEAVE_DIRECTORY, SPINE_DIRECTORY, file_name, is_within};
use spine_core::tools;
use spine_core::tools::content::ContentConfig;

/// Returns `true` if `path` is AGENTS.md, is under `.agents/`, or is a tool-specific instruction
/// file.
pub(crate) fn is_agent_instruction_file(path: &str) -> bool {
    let is_read_by = |tool: &&tools::AgentTool| {
        let ContentConfig { instructions, rules, skills, commands, agents, .. } = &tool.content;
        let search_paths = [
            Some(&instructions.files),
            rules.as_ref().map(|rules| &rules.directories),
            skills.as_ref().map(|skills| &skills.directories),
            commands.as_ref().map(|commands| &commands.directories),
            agents.as_ref().map(|agents| &agents.directories),
        ];
        let mut project_paths = search_paths.into_iter().flatten().flat_map(|paths| paths.project);
        project_paths
            .any(|project_path| *project_path == file_name(path) || is_within(path, project_path))
    };
    (path.starts_with('.') || path.ends_with(".md"))
        && (is_within(path, ".agents")
            || file_name(path) == "AGENTS.md"
            || tools::ALL.iter().any(is_read_by))
}

/// Returns `true` if `path` is SPINE.md, a work record (which may quote violations), or a generated
/// hook file.
pub(crate) fn is_spine_managed_file(path: &str) -> bool {
    let is_work_record = || {
        [SPINE_DIRECTORY, SPECWEAVE_DIRECTORY].iter().any(|directory| is_within(path, directory))
    };
    let mut hooks = tools::ALL.iter().filter_map(|tool| tool.hooks.as_ref());
    file_name(path) == crate::file::FILE_NAME
        || path.starts_with('.')
            && (is_work_record() || hooks.any(|hooks| hooks.project_file == Some(path)))
}
