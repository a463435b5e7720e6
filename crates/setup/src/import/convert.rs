//! Converts a tool's native rule, command or subagent to the shared format.

use serde_json::Value;
use spine_core::tools::AgentTool;
use spine_core::tools::content::{
    AgentsConfig, CommandsConfig, Format, RulesConfig, ToolRestrictions,
};
use spine_splice::front_matter::{Fields, MarkdownDocument};

use crate::content::{
    ContentItem, ModelsByTool, Result, RuleMode, Template, Tier, ToolAccess, Translation, agents,
    parse_field, slugify,
};
use crate::entry::Topic;

/// The key that preserves conditions which had no effect in their tool, but may document the
/// author's intent.
const UNUSED_CONDITIONS_KEY: &str = "imported";

/// The keys under which a subagent lists its denied tools.
const DENIAL_KEYS: [&str; 2] = ["disabled_tools", "disallowedTools"];

/// The reason why an item cannot be converted to the shared format.
type ConversionError = &'static str;

#[derive(Clone, Copy)]
pub(super) enum NativeFormat {
    Rule(&'static RulesConfig),
    Command(&'static CommandsConfig),
    /// A command file of a tool for which commands are now rendered as skills.
    LegacyCommand(&'static CommandsConfig),
    Agent(&'static AgentsConfig),
}

impl NativeFormat {
    pub(super) fn topic(self) -> Topic {
        match self {
            Self::Rule(_) => Topic::Rules,
            Self::Command(_) | Self::LegacyCommand(_) => Topic::Commands,
            Self::Agent(_) => Topic::Subagents,
        }
    }

    pub(super) fn get_file_format(self) -> (&'static str, Format) {
        match self {
            Self::Rule(spec) => (spec.extension, Format::Markdown),
            Self::Command(spec) | Self::LegacyCommand(spec) => (spec.extension, spec.format),
            // A tool that writes `NAME.agent.md` reads `NAME.md` too.
            Self::Agent(spec) if spec.format == Format::Markdown => (".md", spec.format),
            Self::Agent(spec) => (spec.extension, spec.format),
        }
    }

    /// Converts `item` to the shared format, retaining only what every tool supports.
    pub(super) fn to_shared(self, item: &ContentItem) -> Result<ContentItem, ConversionError> {
        if item.page.body.is_empty() {
            return Err("it has no body text");
        }
        let (name, page) = match self {
            Self::Rule(spec) => (item.name.clone(), convert_rule(spec, item)?),
            Self::Command(spec) => (item.name.clone(), convert_command(spec, item)?),
            Self::LegacyCommand(spec)
                if item
                    .page
                    .fields
                    .keys()
                    .any(|key| !spec.supported_keys.contains(&key.as_str())) =>
            {
                return Err("it has keys that a skill does not support");
            }
            Self::LegacyCommand(_) if has_named_input(&item.page.body) => {
                return Err("it has named placeholders");
            }
            Self::LegacyCommand(spec) => (item.name.clone(), convert_command(spec, item)?),
            Self::Agent(spec) => convert_agent(spec, item)?,
        };
        if slugify(&name).is_empty() {
            return Err("its name has no letter or digit");
        }
        Ok(ContentItem { name, location: item.location.clone(), page })
    }

    /// Returns the overrides that `shared_item` needs under the id of `tool` so that rendering it
    /// reproduces `original`.
    pub(super) fn compute_overrides(
        self,
        tool: &AgentTool,
        shared_item: &ContentItem,
        original: &MarkdownDocument,
        models: &ModelsByTool,
    ) -> Result<Fields> {
        let rendered_fields = match self {
            Self::Command(spec) => {
                Translation::for_command(tool, Some(spec), shared_item, models)?.fields
            }
            Self::Agent(spec) => Translation::for_agent(tool, spec, shared_item, models)?.fields,
            Self::Rule(_) => {
                let (mut overrides, mut retained_fields) =
                    (original.fields.clone(), shared_item.page.fields.clone());
                shared_item.apply_tool_overrides(tool, &mut retained_fields);
                overrides.retain(|key, _| {
                    let is_lost = original.get(key).is_some_and(|original_value| {
                        retained_fields.get(key) != Some(original_value)
                    });
                    is_lost && !RuleMode::is_mode_key(key)
                });
                return Ok(overrides);
            }
            Self::LegacyCommand(_) => return Ok(Fields::new()),
        };
        let rendered_page = MarkdownDocument::new(rendered_fields, "");
        let is_same = |key: &str| match (original.get(key), rendered_page.get(key)) {
            (Some(value), None) => *value == "inherit",
            (original_value, rendered_value) => {
                original_value == rendered_value
                    || original_value.is_none()
                    || original.get_list(key) == rendered_page.get_list(key) && key != "description"
                    || original.get_text(key) == rendered_page.get_text(key)
            }
        };
        let value = |key: &String, value: &Value| match key.as_str() {
            "description" | "argument-hint" => original.get_text(key).into(),
            _ => value.clone(),
        };
        let changed_fields = original
            .fields
            .iter()
            .filter(|(key, _)| !is_same(key))
            .map(|(key, original_value)| (key.clone(), value(key, original_value)));
        let is_added = |key: &&String| {
            original.get(key).is_none()
                && !["name", "description", "argument-hint"].contains(&key.as_str())
        };
        let added_fields =
            rendered_page.fields.keys().filter(is_added).map(|key| (key.clone(), Value::Null));
        Ok(changed_fields.chain(added_fields).collect())
    }
}

fn has_named_input(text: &str) -> bool {
    text.replace("${input:arguments}", "").contains("${")
}

fn convert_rule(
    spec: &RulesConfig,
    item: &ContentItem,
) -> Result<MarkdownDocument, ConversionError> {
    let mode = RuleMode::from_native_rule(&item.page, spec);
    if RuleMode::from_shared_rule(item).is_ok_and(|shared_mode| shared_mode == mode) {
        return Ok(item.page.clone());
    }
    let present_fields =
        item.page.fields.clone().into_iter().filter(|(key, _)| item.page.get(key).is_some());
    let (unused_conditions, mut fields): (Fields, Fields) =
        present_fields.partition(|(key, _)| RuleMode::is_mode_key(key));
    fields.extend(mode.to_fields());
    fields.extend(
        (!unused_conditions.is_empty())
            .then(|| (UNUSED_CONDITIONS_KEY.to_owned(), unused_conditions.into())),
    );
    let shared_item =
        ContentItem { page: MarkdownDocument::new(fields, item.page.body.clone()), ..item.clone() };
    let is_unambiguous =
        RuleMode::from_shared_rule(&shared_item).is_ok_and(|shared_mode| shared_mode == mode);
    is_unambiguous
        .then_some(shared_item.page)
        .ok_or("its activation condition cannot be determined")
}

fn convert_command(
    spec: &CommandsConfig,
    item: &ContentItem,
) -> Result<MarkdownDocument, ConversionError> {
    let template = Template::parse_native(&item.page.body, spec);
    let body = template.to_shared();
    if Template::parse_shared(&body) != template {
        return Err("it has text that a shared command would parse as a placeholder");
    }
    let mut fields = Fields::new();
    for key in ["description", "argument-hint"] {
        fields.extend(item.page.get_text(key).map(|text| (key.to_owned(), text.into())));
    }
    Ok(MarkdownDocument::new(fields, body))
}

pub(super) fn convert_agent(
    spec: &AgentsConfig,
    item: &ContentItem,
) -> Result<(String, MarkdownDocument), ConversionError> {
    let page = &item.page;
    let stem = item.name.trim_end_matches(spec.extension.trim_end_matches(".md"));
    let name = if spec.has_name_key {
        agents::get_agent_name(&ContentItem { name: stem.to_owned(), ..item.clone() })
    } else {
        slugify(stem)
    };
    let role = spec
        .subagent_marker
        .map(|(key, value)| page.get_text(key).map(|role| role == value || role == "all"));
    if role == Some(Some(false)) || role == Some(None) && spec.format != Format::Markdown {
        return Err("it is a main agent, not a subagent");
    } else if !spec.has_name_key && name != stem {
        return Err("its name would change, as other tools do not accept it");
    } else if spec.has_name_key && spec.format == Format::Markdown && page.fields.is_empty() {
        return Err("it has no front matter, so it is not a subagent");
    }
    let tier = page.get_text(spec.models.key).and_then(|model| Tier::from_name(&model));
    let access = parse_access(&spec.tool_restrictions, item);
    let denied_tools = access
        .iter()
        .filter(|_| matches!(spec.tool_restrictions, ToolRestrictions::CommaSeparated(_)));
    let denied_tools = denied_tools
        .map(|access| access.unknown_denied_tools.join(", "))
        .find(|names| !names.is_empty());
    let keys = [
        ("name", Some(name.as_str().into())),
        ("description", Some(item.get_description().into())),
        ("tier", tier.map(|tier| tier.name().into())),
        ("effort", spec.effort_key.and_then(|key| page.get_text(key)).map(Value::from)),
        ("access", access.map(|access| access.list_capability_names().into())),
        ("disallowedTools", denied_tools.map(Value::from)),
    ];
    let fields = keys.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
    Ok((name, MarkdownDocument::new(fields.collect(), page.body.clone())))
}

fn parse_access(limits: &ToolRestrictions, item: &ContentItem) -> Option<ToolAccess> {
    let page = &item.page;
    let read_shared_access = || ToolAccess::for_agent(item).ok().flatten();
    match limits {
        ToolRestrictions::AllowList(key, _) => {
            let denied_names = DENIAL_KEYS.iter().filter_map(|key| page.get_list(key)).flatten();
            let (allowed_names, denied_names) =
                (page.get_list(key), denied_names.collect::<Vec<_>>());
            (allowed_names.is_some() || !denied_names.is_empty())
                .then(|| ToolAccess::from_names(allowed_names.as_deref(), &denied_names))
        }
        ToolRestrictions::DenyMap(key, _) => {
            let rules = page.get(key).and_then(Value::as_object).into_iter().flatten();
            let tool_flags = page.get("tools").and_then(Value::as_object).into_iter().flatten();
            let is_allowed = |value: &Value| *value == "allow" || *value == "ask" || *value == true;
            let denied_names: Vec<_> = rules
                .chain(tool_flags)
                .filter(|(_, value)| !is_allowed(value))
                .map(|(name, _)| name.clone())
                .collect();
            let allowed_names =
                denied_names.iter().any(|name| name == "*").then(|| vec!["read".to_owned()]);
            (!denied_names.is_empty())
                .then(|| ToolAccess::from_names(allowed_names.as_deref(), &denied_names))
        }
        ToolRestrictions::ReadOnly(line) => parse_field(line)
            .filter(|(key, value)| page.get(key) == Some(value))
            .map(|_| ToolAccess::READ_ONLY),
        ToolRestrictions::CommaSeparated(_) | ToolRestrictions::Unsupported => read_shared_access(),
    }
}
