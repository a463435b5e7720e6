//! Renders subagents in each tool's native format.

use spine_core::tools::content::AgentsConfig;
use spine_splice::front_matter::MarkdownDocument;

use super::renderer::{RenderedItem, Renderer, is_page_superset};
use super::*;

const TOPIC: Topic = Topic::Subagents;
const SHARED_KEYS: [&str; 7] =
    ["model", "tier", "effort", "access", "tools", "disallowedTools", "mode"];

pub(crate) fn get_agent_name(agent: &ContentItem) -> String {
    slugify(&agent.page.get_text("name").unwrap_or_else(|| agent.name.clone()))
}

impl Translation {
    pub(crate) fn for_agent(
        tool: &AgentTool,
        spec: &AgentsConfig,
        agent: &ContentItem,
        models: &ModelsByTool,
    ) -> Result<Self> {
        let mut translation = Self::default();
        if spec.has_name_key {
            translation.set_field("name", get_agent_name(agent));
        }
        translation.set_field("description", agent.get_description());
        spec.subagent_marker.into_iter().for_each(|(key, value)| translation.set_field(key, value));
        translation.translate_model(tool, agent, models)?;
        match (agent.page.get_text("effort"), spec.effort_key) {
            (Some(effort), Some(key)) => translation.set_field(key, effort.to_lowercase()),
            (Some(_), None) => translation.record_unsupported("has no setting for effort"),
            (None, _) => {}
        }
        if let Some(access) = ToolAccess::for_agent(agent)? {
            translation.apply_restrictions(&spec.tool_restrictions, agent, &access);
        }
        agent.copy_keys(spec.passthrough_keys, &mut translation.fields);
        agent.apply_tool_overrides(tool, &mut translation.fields);
        translation.record_unsupported_keys(agent, &[spec.passthrough_keys, &SHARED_KEYS].concat());
        translation.unsupported_features.extend(spec.caveat.map(str::to_owned));
        Ok(translation)
    }
}

impl Renderer<'_> {
    pub(super) fn render_agents(&mut self) -> Result<()> {
        for agent in &self.source.agents {
            for tool in self.tools.clone() {
                let spec = tool.content.agents.as_ref();
                let directories = spec
                    .map(|spec| self.view.search_paths(tool, &spec.directories))
                    .unwrap_or_default();
                match spec.filter(|_| !directories.is_empty()) {
                    _ if !agent.applies_to(tool)? => {}
                    Some(spec) => self.render_agent(tool, spec, &directories, agent)?,
                    None => self.record_limitation(
                        tool,
                        TOPIC,
                        "does not support subagent files",
                        &agent.name,
                    ),
                }
            }
        }
        Ok(())
    }

    fn render_agent(
        &mut self,
        tool: &'static AgentTool,
        spec: &AgentsConfig,
        directories: &[BasedPath],
        agent: &ContentItem,
    ) -> Result<()> {
        let translation = Translation::for_agent(tool, spec, agent, self.request.models)?;
        if translation.allows_no_tool(&spec.tool_restrictions) {
            self.record_limitation(
                tool,
                TOPIC,
                "does not receive a subagent whose tools are all unavailable",
                &agent.name,
            );
            return Ok(());
        }
        let page = MarkdownDocument::new(
            self.finish_translation(tool, TOPIC, agent, translation),
            agent.page.body.clone(),
        );
        let has_extra_keys = |existing_page: &MarkdownDocument| {
            ["model", "tools"]
                .iter()
                .any(|key| existing_page.get(key).is_some() && page.get(key).is_none())
        };
        let rendered_item = RenderedItem {
            topic: TOPIC,
            item: agent,
            directories,
            name: &get_agent_name(agent),
            extension: spec.extension,
            text: item::serialize_item(agent, &page, spec.format)?,
            is_satisfied_by: &|existing_page| {
                is_page_superset(existing_page, &page) && !has_extra_keys(existing_page)
            },
        };
        self.install_item(tool, rendered_item)
    }
}
