//! Renders each rule in a tool's native format, or in AGENTS.md if the tool does not support the
//! rule's mode.

use spine_core::tools::content::{GlobFormat, RulesConfig};
use spine_splice::front_matter::{self, Fields, MarkdownDocument};

use super::mode::expand_braces;
use super::renderer::{RenderedItem, Renderer};
use super::*;
use crate::entry::EntryContent;

const TOPIC: Topic = Topic::Rules;

impl Renderer<'_> {
    pub(super) fn render_rules(&mut self) -> Result<()> {
        for (rule, shared_mode) in &self.source.rules {
            let mut groups: Vec<(RuleMode, Vec<_>)> = Vec::new();
            for tool in self.tools.clone() {
                let mode = shared_mode.for_tool(rule, tool);
                match groups.iter_mut().find(|(group_mode, _)| *group_mode == mode) {
                    _ if !rule.applies_to(tool)? => {}
                    Some((_, tools)) => tools.push(tool),
                    None => groups.push((mode, vec![tool])),
                }
            }
            groups.iter().try_for_each(|(mode, tools)| self.rule(rule, mode, tools))?;
        }
        Ok(())
    }

    fn rule(
        &mut self,
        rule: &ContentItem,
        mode: &RuleMode,
        tools: &[&'static AgentTool],
    ) -> Result<()> {
        let (mut native_tools, mut fallback_tools) = (Vec::new(), Vec::new());
        for &tool in tools {
            match self
                .resolve_rule_directories(tool)
                .filter(|(spec, _)| mode.get_selector_line(spec).is_some())
            {
                Some(rule_support) => native_tools.push((tool, rule_support)),
                None => fallback_tools.push(tool),
            }
        }
        // Every tool reads AGENTS.md, so a rule that must be written there is not duplicated in
        // other files.
        let applies_to_all_tools = tools.len() == self.tools.len();
        if *mode == RuleMode::Always
            && !fallback_tools.is_empty()
            && applies_to_all_tools
            && !self.view.is_user_scope
        {
            fallback_tools.extend(native_tools.drain(..).map(|(tool, _)| tool));
        }
        for (tool, (spec, directories)) in native_tools {
            self.render_native_rule(tool, spec, &directories, rule, mode)?;
        }
        for tool in fallback_tools.iter().filter(|_| *mode != RuleMode::Always) {
            self.warn_if_inherited(tool, rule)?;
        }
        self.render_rule_as_instructions(rule, mode, fallback_tools, applies_to_all_tools);
        Ok(())
    }

    fn resolve_rule_directories(
        &self,
        tool: &'static AgentTool,
    ) -> Option<(&'static RulesConfig, Vec<BasedPath>)> {
        let spec = tool.content.rules.as_ref()?;
        Some((spec, self.view.search_paths(tool, &spec.directories)))
            .filter(|(_, directories)| !directories.is_empty())
    }

    fn render_native_rule(
        &mut self,
        tool: &'static AgentTool,
        spec: &RulesConfig,
        directories: &[BasedPath],
        rule: &ContentItem,
        mode: &RuleMode,
    ) -> Result<()> {
        let text = serialize_rule(tool, spec, rule, mode);
        if let Some(limit) = spec.max_length.filter(|limit| text.chars().count() > *limit) {
            self.record_limitation(
                tool,
                TOPIC,
                format!("reads only the first {limit} characters"),
                &rule.name,
            );
        }
        let is_satisfied_by = &|existing_page: &MarkdownDocument| {
            let selector = mode.get_selector_line(spec).and_then(parse_field);
            selector.is_none_or(|(key, _)| existing_page.get(&key).is_some())
                && RuleMode::from_native_rule(existing_page, spec).to_expanded()
                    == mode.to_expanded()
        };
        let (name, extension) = (&rule.name.replace('/', "-"), spec.extension);
        self.install_item(
            tool,
            RenderedItem {
                topic: TOPIC,
                item: rule,
                directories,
                name,
                extension,
                text,
                is_satisfied_by,
            },
        )
    }

    /// Records a limitation if `tool`, which does not support the condition of `rule`, also loads
    /// the file written for another tool.
    fn warn_if_inherited(&mut self, tool: &'static AgentTool, rule: &ContentItem) -> Result<()> {
        let Some((spec, directories)) = self.resolve_rule_directories(tool) else { return Ok(()) };
        for directory in directories {
            let file =
                directory.join(&format!("{}{}", rule.name.replace('/', "-"), spec.extension));
            if self.find_entry_index(&file)?.is_some() {
                self.record_limitation(
                    tool,
                    TOPIC,
                    format!("reads {directory} too, and applies these everywhere"),
                    &rule.name,
                );
            }
        }
        Ok(())
    }

    /// Renders `rule` for `tools` that do not support `mode`: the body if the rule always applies,
    /// otherwise a reference to its file.
    fn render_rule_as_instructions(
        &mut self,
        rule: &ContentItem,
        mode: &RuleMode,
        tools: Vec<&'static AgentTool>,
        applies_to_all_tools: bool,
    ) {
        let path = self.format_path_for_model(&rule.location);
        let text = match mode {
            RuleMode::Always => Some(rule.page.body.clone()),
            RuleMode::Scoped(globs) => Some(format!(
                "Before you work on files that match `{}`, read `{path}`.",
                globs.join("`, `")
            )),
            RuleMode::Described => Some(format!(
                "Read `{path}` when this fits the task: {}",
                rule.get_description().replace('\n', " ")
            )),
            RuleMode::Manual => None,
        };
        for tool in &tools {
            match mode {
                RuleMode::Always => {}
                RuleMode::Manual => self.record_limitation(
                    tool,
                    TOPIC,
                    "does not support manually invoked rules",
                    &rule.name,
                ),
                _ => self.record_limitation(
                    tool,
                    TOPIC,
                    "cannot apply a rule conditionally, and is instructed when to read it",
                    &rule.name,
                ),
            }
            self.add_item_count(tool, TOPIC, usize::from(text.is_some()));
            if let Some(text) = text.clone().filter(|_| !applies_to_all_tools) {
                self.addenda.entry(tool.id).or_default().push(text);
            }
        }
        if let Some(text) = text.filter(|_| applies_to_all_tools && !tools.is_empty()) {
            self.shared_paragraphs.push((text, tools));
        }
    }

    /// Adds `text` as an unconditional rule for `tool`. Returns `false` if the tool has no
    /// dedicated rules directory.
    pub(super) fn add_tool_specific_rule(
        &mut self,
        tool: &'static AgentTool,
        text: String,
    ) -> Result<bool> {
        let Some((spec, directories)) = self.resolve_rule_directories(tool) else {
            return Ok(false);
        };
        if self.view.is_same_path(&directories[0], &BasedPath::root(RULES_DIRECTORY))? {
            return Ok(false);
        }
        let location = directories[0].join(&format!("spine-{}{}", tool.id, spec.extension));
        let rule = ContentItem {
            name: String::new(),
            location: location.clone(),
            page: MarkdownDocument::new(Fields::new(), text),
        };
        self.add_entry(
            tool,
            Topic::Instructions,
            location,
            EntryContent::text(serialize_rule(tool, spec, &rule, &RuleMode::Always)),
        )?;
        Ok(true)
    }
}

fn serialize_rule(
    tool: &AgentTool,
    spec: &RulesConfig,
    rule: &ContentItem,
    mode: &RuleMode,
) -> String {
    let mut fields = Fields::new();
    // In formats where the presence of a key selects the mode, a description would turn a manual
    // rule into a described one.
    match mode {
        RuleMode::Described => {
            drop(fields.insert("description".into(), rule.get_description().into()))
        }
        RuleMode::Manual => {}
        _ if spec.modes.by_description.is_some() => rule.copy_keys(&["description"], &mut fields),
        _ => {}
    }
    if *mode == RuleMode::Described && spec.passthrough_keys.contains(&"name") {
        fields.insert("name".into(), slugify(&rule.name).into());
    }
    rule.copy_keys(spec.passthrough_keys, &mut fields);
    rule.apply_tool_overrides(tool, &mut fields);
    fields.retain(|key, _| !RuleMode::is_mode_key(key));
    fields.extend(mode.get_selector_line(spec).and_then(parse_field));
    let mut unquoted_line = String::new();
    if let (RuleMode::Scoped(globs), Some((key, glob_format))) = (mode, spec.globs) {
        let joined_globs =
            globs.iter().flat_map(|glob| expand_braces(glob)).collect::<Vec<_>>().join(",");
        match glob_format {
            GlobFormat::List => drop(fields.insert(key.into(), globs.clone().into())),
            GlobFormat::CommaSeparated => drop(fields.insert(key.into(), joined_globs.into())),
            GlobFormat::Unquoted => {
                unquoted_line = format!("{key}: {}\n", joined_globs.replace('\n', " "))
            }
        }
    }
    let mut front_matter_text = String::new();
    front_matter::write_fields(&mut front_matter_text, &fields, 0);
    front_matter::format_with_front_matter(&(front_matter_text + &unquoted_line), &rule.page.body)
}
