//! Migrates from agentspine. Its `quality.toml` and the user's policies work unchanged.

use spine_core::tools;

use super::*;
use crate::content::{AGENTS_DIRECTORY, INSTRUCTIONS_FILE, SKILL_FILE, SKILLS_DIRECTORY, slugify};

const ADAPTERS_DIRECTORY: &str = ".agents/hooks/adapters";
const WORKTREE_SETTINGS_FILE: &str = ".agents/worktree.env";
/// The files that Spine's built-in policies and `spine worktree` replace.
const REPLACED_FILES: [&str; 3] = [
    ".agents/hooks/CONTRACT.md",
    ".agents/hooks/policies/git-safety.sh",
    ".agents/hooks/policies/quality-gate.sh",
];

impl Importer<'_, '_> {
    pub(super) fn migrate_agentspine(&mut self) -> Result<()> {
        let instruction_bytes =
            self.tree.read_file(&BasedPath::root(INSTRUCTIONS_FILE))?.unwrap_or_default();
        let has_marker =
            String::from_utf8_lossy(&instruction_bytes).contains("<!-- agentspine:start -->");
        if !has_marker
            && self.tree.list_directory(&BasedPath::root(ADAPTERS_DIRECTORY))?.is_empty()
            && !self.view().is_file(&BasedPath::root(WORKTREE_SETTINGS_FILE))?
        {
            return Ok(());
        }
        self.remove_block(None, &BasedPath::root(INSTRUCTIONS_FILE), Topic::Instructions, false)?;
        self.remove_block(None, &BasedPath::root(".gitignore"), Topic::Project, true)?;
        for tool in tools::ALL {
            for file in tool.content.instructions.files.project {
                self.remove_block(Some(tool), &BasedPath::root(*file), Topic::Instructions, false)?;
            }
            self.unlink_agents(tool)?;
            if self.request.should_replace_hooks {
                self.unregister_hooks(tool)?;
            }
        }
        self.migrate_worktree_settings()?;
        let adapters = self
            .view()
            .find_files(&BasedPath::root(ADAPTERS_DIRECTORY), "")?
            .into_iter()
            .map(|(_, location)| location);
        let hooks = REPLACED_FILES
            .into_iter()
            .map(BasedPath::root)
            .chain(adapters)
            .filter(|_| self.request.should_replace_hooks);
        for file in hooks.collect::<Vec<_>>() {
            self.archive_file(&file)?;
        }
        Ok(())
    }

    fn archive_file(&mut self, file: &BasedPath) -> Result<()> {
        if self.resolve_if_direct(file)?.is_none() || !self.view().is_file(file)? {
            return Ok(());
        }
        self.move_to_archive(file, get_archive_path(file))
    }

    /// Removes agentspine's block from `file`, or only its markers if `should_keep_text` is set. A
    /// removed block is archived, because manual edits to it cannot be detected.
    fn remove_block(
        &mut self,
        tool: Option<&'static AgentTool>,
        file: &BasedPath,
        topic: Topic,
        should_keep_text: bool,
    ) -> Result<()> {
        let Some(Ok(text)) =
            self.tree.read_file(file)?.map(|bytes| String::from_utf8(bytes.to_vec()))
        else {
            return Ok(());
        };
        let lines: Vec<_> = text.split_inclusive('\n').collect();
        let find_marker = |marker_suffix: &str| {
            lines.iter().position(|line| {
                line.trim_start_matches('\u{feff}').starts_with(['#', '<'])
                    && line.contains(&format!("agentspine:{marker_suffix}"))
            })
        };
        let Some((start, end)) =
            find_marker("start").zip(find_marker("end")).filter(|(start, end)| start < end)
        else {
            return Ok(());
        };
        let block_text = lines[start + 1..end].concat();
        let remaining_text = [
            lines[..start].concat().as_str(),
            if should_keep_text { &block_text } else { "" },
            &lines[end + 1..].concat(),
        ]
        .concat();
        if !should_keep_text && !crate::content::is_import(block_text.trim()) {
            self.write_text(
                &BasedPath::root(ARCHIVE_DIRECTORY).join(&format!("{}.block", slugify(&file.path))),
                &block_text,
            )?;
        }
        if remaining_text.trim().is_empty()
            && self.resolve_if_direct(file)?.is_some()
            && file.path != INSTRUCTIONS_FILE
        {
            self.remove_path(file)?;
        } else {
            self.write_text(file, &remaining_text)?;
        }
        self.record_import(topic, tool, format!("{file} (agentspine's block)"), "Spine's own");
        Ok(())
    }

    /// Removes agentspine's symlinks to the shared subagents, which are replaced by files
    /// translated for `tool`.
    fn unlink_agents(&mut self, tool: &'static AgentTool) -> Result<()> {
        let directories = tool.content.agents.iter().flat_map(|spec| spec.directories.project);
        for directory in directories
            .copied()
            .map(BasedPath::root)
            .filter(|directory| directory.path != AGENTS_DIRECTORY)
        {
            if self.view().is_link(&directory)?
                && self.view().is_same_path(&directory, &BasedPath::root(AGENTS_DIRECTORY))?
            {
                self.remove_path(&directory)?;
                self.record_import(Topic::Subagents, Some(tool), directory, AGENTS_DIRECTORY);
            }
        }
        Ok(())
    }

    fn unregister_hooks(&mut self, tool: &'static AgentTool) -> Result<()> {
        let Some(hooks) = &tool.hooks else { return Ok(()) };
        let settings = tool.content.mcp.iter().flat_map(|spec| spec.setting.file.project);
        for file in settings.chain(&hooks.project_file).copied().map(BasedPath::root) {
            if file.path.ends_with(".toml") {
                self.remove_block(Some(tool), &file, Topic::Hooks, false)?;
            } else if file.path.ends_with(".json") && self.view().is_file(&file)? {
                self.remove_adapter_handlers(tool, &file)?;
            } else if let Some((directory, _)) = file.path.rsplit_once('/') {
                let plugin = BasedPath::root(directory).join("agentspine.js");
                self.report.tools.extend(self.view().is_file(&plugin)?.then_some(tool.id));
                self.archive_file(&plugin)?;
            }
        }
        Ok(())
    }

    /// Removes each hook in `file` that calls an adapter, and preserves the other hooks in the same
    /// group.
    fn remove_adapter_handlers(
        &mut self,
        tool: &'static AgentTool,
        file: &BasedPath,
    ) -> Result<()> {
        if !self.read_raw_text(file)?.is_some_and(|text| text.contains(ADAPTERS_DIRECTORY)) {
            return Ok(());
        }
        let mut document = self.read_document(file)?;
        let is_adapter_handler = |handler: &Value| {
            handler["command"].as_str().is_some_and(|command| command.contains(ADAPTERS_DIRECTORY))
        };
        let events = document.value()["hooks"].as_object().cloned().unwrap_or_default();
        for (event, groups) in &events {
            let key = to_key_path(&["hooks", event]);
            for (index, group) in
                groups.as_array().map_or(&[][..], Vec::as_slice).iter().enumerate().rev()
            {
                let handlers =
                    group["hooks"].as_array().cloned().unwrap_or_else(|| vec![group.clone()]);
                let retained_handlers: Vec<_> = handlers
                    .iter()
                    .filter(|handler| !is_adapter_handler(handler))
                    .cloned()
                    .collect();
                let edit_result = if retained_handlers.len() == handlers.len() {
                    Ok(())
                } else if retained_handlers.is_empty() {
                    document.remove(&key, Some(index))
                } else {
                    let mut group = group.clone();
                    group["hooks"] = retained_handlers.into();
                    document.replace(&key, index, &group)
                };
                edit_result.map_err(|error| create_parse_error(file, error))?;
            }
        }
        self.write_text(file, &document.text())?;
        self.record_import(
            Topic::Hooks,
            Some(tool),
            format!("{file} (agentspine's hooks)"),
            "Spine's own",
        );
        Ok(())
    }

    /// Migrates `worktree.env`. The file is a shell script and is never executed, so only literal
    /// assignments are migrated.
    fn migrate_worktree_settings(&mut self) -> Result<()> {
        let file = BasedPath::root(WORKTREE_SETTINGS_FILE);
        let Some(text) = self.view().read_text(&file)? else { return Ok(()) };
        let config = self.read_document(&BasedPath::root(CONFIG_FILE))?;
        let mut settings = Vec::new();
        for token in
            shlex::split(&text.replace("\r\n", "\n")).unwrap_or_else(|| vec![String::new()])
        {
            let setting = match token.split_once('=') {
                None if token == "export" => continue,
                Some(("WORKTREE_INSTALL", value)) => Some(("install", value.to_owned())),
                Some(("WORKTREE_BRANCH_PREFIX", value)) if !value.contains(['$', '`']) => {
                    Some(("branch_prefix", value.to_owned()))
                }
                _ => None,
            };
            let Some((key, value)) = setting else {
                self.record_skipped(
                    file,
                    "it contains more than the two literal settings; copy them to [worktree] manually",
                );
                return Ok(());
            };
            if config
                .get(&to_key_path(&["worktree", key]))
                .is_some_and(|existing_value| *existing_value != value)
            {
                self.record_conflict(Topic::Settings, key, [CONFIG_FILE, WORKTREE_SETTINGS_FILE]);
                return Ok(());
            }
            settings.push((key, value));
        }
        for (key, value) in settings.into_iter().filter(|(_, value)| !value.is_empty()) {
            self.set_config_value(&["worktree", key], &value.into())?;
        }
        self.record_import(Topic::Settings, None, &file, CONFIG_FILE);
        let scripts = self.view().find_files(&BasedPath::root(".agents/scripts"), ".sh")?;
        let scripts = scripts
            .into_iter()
            .filter(|(name, _)| name.starts_with("worktree-"))
            .map(|(_, location)| location);
        scripts.chain([file]).try_for_each(|file| self.archive_file(&file))?;
        for skill in self.view().find_skills(&BasedPath::root(SKILLS_DIRECTORY))? {
            let bytes = self.tree.read_file(&skill.join(SKILL_FILE))?.unwrap_or_default();
            if String::from_utf8_lossy(&bytes).contains(".agents/scripts/worktree-") {
                self.record_skipped(
                    skill,
                    "it refers to a worktree script; replace that with `spine worktree`",
                );
            }
        }
        Ok(())
    }
}
