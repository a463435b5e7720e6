//! Selects the model for a subagent or a command.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use spine_core::tools::{self, AgentTool};

use super::item::is_tool;
use super::{ContentItem, Result, Translation};

const TIER_NAMES: [&str; 3] = ["fast", "standard", "deep"];

/// The configured models, by tool id.
pub type ModelsByTool = BTreeMap<String, Tiers>;

/// The model that one tool uses for each tier of subagent.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Tiers {
    /// The model for fast, low-cost tasks.
    fast: Option<String>,
    /// The model for most tasks.
    standard: Option<String>,
    /// The model for the most complex tasks.
    deep: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Tier(usize);

impl Tier {
    /// Returns the tier called `name`, or the tier of any tool's model called `name`.
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let agent_specs = tools::ALL.iter().filter_map(|tool| tool.content.agents.as_ref());
        let mut name_lists =
            [TIER_NAMES.map(Some)].into_iter().chain(agent_specs.map(|spec| spec.models.tiers));
        let matches_name = |known_name: &Option<&str>| {
            known_name.is_some_and(|known_name| known_name.eq_ignore_ascii_case(name))
        };
        name_lists.find_map(|name_list| name_list.iter().position(matches_name)).map(Self)
    }

    pub(crate) fn name(self) -> &'static str {
        TIER_NAMES[self.0]
    }
}

/// Returns the model that `tool` uses for `tier`: the entry in `configured_models`, or the tool's
/// default.
pub fn resolve_tier_model(
    tool: &AgentTool,
    configured_models: &ModelsByTool,
    tier: &str,
) -> Option<String> {
    let Tier(tier) = Tier::from_name(tier)?;
    let tool_tiers = configured_models.iter().find(|(id, _)| is_tool(id, tool));
    let configured_model =
        tool_tiers.and_then(|(_, tiers)| [&tiers.fast, &tiers.standard, &tiers.deep][tier].clone());
    configured_model.or_else(|| Some(tool.content.agents.as_ref()?.models.tiers[tier]?.to_owned()))
}

impl Translation {
    /// Sets the model field to the pinned model of `item` if `tool` recognizes its name, otherwise
    /// to the tool's model of the same tier.
    pub(super) fn translate_model(
        &mut self,
        tool: &AgentTool,
        item: &ContentItem,
        configured_models: &ModelsByTool,
    ) -> Result<()> {
        let Some(spec) = tool.content.agents.as_ref().map(|spec| &spec.models) else {
            return Ok(());
        };
        let pinned_model =
            item.page.get_text("model").filter(|name| !name.eq_ignore_ascii_case("inherit"));
        let create_unknown_tier_error = |name| {
            item.error_at_key(
                "tier",
                format_args!("unknown tier `{name}`; use {}", TIER_NAMES.join(", ")),
            )
        };
        let tier = match item.page.get_text("tier") {
            Some(name) => {
                Some(Tier::from_name(&name).ok_or_else(|| create_unknown_tier_error(name))?)
            }
            None => pinned_model.as_deref().and_then(Tier::from_name),
        };
        let is_known =
            |name: &String| spec.name_patterns.iter().any(|glob| fast_glob::glob_match(glob, name));
        let resolve_model = |tier: Tier| resolve_tier_model(tool, configured_models, tier.name());
        match (
            pinned_model.clone().filter(is_known).or_else(|| tier.and_then(resolve_model)),
            tier,
            pinned_model,
        ) {
            (Some(model), ..) => self.set_field(spec.key, model),
            (None, Some(_), _) => self.record_unsupported(format!(
                "uses the session's model until [models.{}] sets one for the tier",
                tool.id
            )),
            (None, None, Some(name)) => {
                self.record_unsupported(format!("uses the session's model instead of `{name}`"))
            }
            (None, None, None) => {}
        }
        Ok(())
    }
}
