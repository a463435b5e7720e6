//! Tool permissions of subagents. A restriction is narrowed or reported, never silently widened.

use serde_json::Value;
use spine_core::tools;
use spine_core::tools::content::{ToolRestrictions, ToolsByCapability};

use super::{ContentItem, Result, Translation, item};

const CAPABILITIES: [&str; 4] = ["read", "edit", "shell", "web"];
const EDIT_INDEX: usize = 1;

/// The capabilities that a subagent is permitted to use.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ToolAccess {
    allowed_capabilities: [bool; 4],
    /// Allowed tool names that map to no capability, such as `Bash(git:*)`.
    unknown_allowed_tools: Vec<String>,
    /// Denied tool names that map to no capability.
    pub(crate) unknown_denied_tools: Vec<String>,
}

impl ToolAccess {
    pub(crate) const READ_ONLY: Self = Self {
        allowed_capabilities: [true, false, true, true],
        unknown_allowed_tools: Vec::new(),
        unknown_denied_tools: Vec::new(),
    };

    /// Builds the permissions from the tool names of any agent tool. If `allowed_names` is `None`,
    /// every capability is allowed.
    pub(crate) fn from_names(allowed_names: Option<&[String]>, denied_names: &[String]) -> Self {
        let allowed_names = allowed_names.filter(|names| !names.iter().any(|name| name == "*"));
        let mut access =
            Self { allowed_capabilities: [allowed_names.is_none(); 4], ..Self::default() };
        for name in allowed_names.into_iter().flatten() {
            match find_capability_index(name) {
                Some(index) => access.allowed_capabilities[index] = true,
                None => access.unknown_allowed_tools.push(name.clone()),
            }
        }
        for name in denied_names {
            match find_capability_index(name) {
                Some(index) => access.allowed_capabilities[index] = false,
                None => access.unknown_denied_tools.push(name.clone()),
            }
        }
        access
    }

    pub(crate) fn for_agent(agent: &ContentItem) -> Result<Option<Self>> {
        let page = &agent.page;
        agent.reject_typos(
            &["access", "tools", "disallowedTools"],
            &["access", "tools"],
            "let the subagent use every tool",
        )?;
        let mut denied_names = page.get_list("disallowedTools").unwrap_or_default();
        if let Some(names) = page.get_list("access") {
            let access = Self::from_names(Some(&names), &denied_names);
            return match access.unknown_allowed_tools.first() {
                Some(name) => Err(agent.error_at_key(
                    "access",
                    format_args!("unknown access `{name}`; use {}", CAPABILITIES.join(", ")),
                )),
                None => Ok(Some(access)),
            };
        }
        let allowed_names = match page.get("tools") {
            Some(Value::Object(tool_flags)) => {
                denied_names.extend(
                    tool_flags
                        .iter()
                        .filter(|(_, is_enabled)| **is_enabled == false)
                        .map(|(name, _)| name.clone()),
                );
                None
            }
            _ => page.get_list("tools"),
        };
        Ok((allowed_names.is_some() || !denied_names.is_empty())
            .then(|| Self::from_names(allowed_names.as_deref(), &denied_names)))
    }

    /// Returns the names of the allowed capabilities, as listed under `access` in a shared
    /// subagent.
    pub(crate) fn list_capability_names(&self) -> Vec<&'static str> {
        CAPABILITIES
            .into_iter()
            .zip(self.allowed_capabilities)
            .filter(|(_, is_enabled)| *is_enabled)
            .map(|(capability_name, _)| capability_name)
            .collect()
    }

    fn list_tool_names(
        &self,
        tools_by_capability: &ToolsByCapability,
        is_allowed: bool,
    ) -> Vec<&'static str> {
        let selected_groups = tools_by_capability
            .iter()
            .zip(self.allowed_capabilities)
            .filter(|(_, is_enabled)| *is_enabled == is_allowed);
        selected_groups.flat_map(|(names, _)| names.iter().copied()).collect()
    }
}

fn list_tool_name_tables() -> impl Iterator<Item = &'static ToolsByCapability> {
    tools::ALL.iter().filter_map(|tool| match &tool.content.agents.as_ref()?.tool_restrictions {
        ToolRestrictions::CommaSeparated(names)
        | ToolRestrictions::AllowList(_, names)
        | ToolRestrictions::DenyMap(_, names) => Some(names),
        _ => None,
    })
}

fn find_capability_index(name: &str) -> Option<usize> {
    let matches_name = |known_name: &&str| known_name.eq_ignore_ascii_case(name);
    let find_in_tool_tables = || {
        list_tool_name_tables().find_map(|name_table| {
            name_table.iter().position(|names| names.iter().any(matches_name))
        })
    };
    CAPABILITIES.iter().position(matches_name).or_else(find_in_tool_tables)
}

impl Translation {
    pub(super) fn apply_restrictions(
        &mut self,
        limits: &ToolRestrictions,
        agent: &ContentItem,
        access: &ToolAccess,
    ) {
        match limits {
            ToolRestrictions::CommaSeparated(names) if uses_native_tool_names(agent, names) => {
                for key in ["tools", "disallowedTools"] {
                    if let Some(names) = agent.page.get_list(key) {
                        self.set_field(key, names.join(", "));
                    }
                }
                return;
            }
            ToolRestrictions::CommaSeparated(names) => {
                self.set_field("tools", access.list_tool_names(names, true).join(", "))
            }
            ToolRestrictions::AllowList(key, names) => {
                self.set_field(key, access.list_tool_names(names, true))
            }
            _ if access.allowed_capabilities == [true; 4] => {}
            ToolRestrictions::DenyMap(key, names) => {
                let denials =
                    access.list_tool_names(names, false).into_iter().map(|name| (name, "deny"));
                self.set_field(key, denials.collect::<Value>());
            }
            ToolRestrictions::ReadOnly(line) => {
                self.fields.extend(
                    item::parse_field(line).filter(|_| !access.allowed_capabilities[EDIT_INDEX]),
                );
                if access.allowed_capabilities != ToolAccess::READ_ONLY.allowed_capabilities {
                    self.record_unsupported("can forbid a subagent's edits, but no other tool");
                }
            }
            ToolRestrictions::Unsupported => {
                self.record_unsupported("cannot limit a subagent's tools")
            }
        }
        match (limits, agent.page.get("disallowedTools")) {
            _ if access.unknown_denied_tools.is_empty() => {}
            (ToolRestrictions::CommaSeparated(_), Some(_)) => {
                self.set_field("disallowedTools", access.unknown_denied_tools.join(", "))
            }
            _ => self.record_unsupported(format!(
                "cannot forbid `{}`",
                access.unknown_denied_tools.join("`, `")
            )),
        }
        if !access.unknown_allowed_tools.is_empty() {
            self.record_unsupported("has no name for some of the tools that a subagent lists");
        }
    }

    /// Returns `true` if the translated allowlist is empty. Some tools treat an empty list as
    /// unrestricted.
    pub(super) fn allows_no_tool(&self, limits: &ToolRestrictions) -> bool {
        let key = match limits {
            ToolRestrictions::CommaSeparated(_) => "tools",
            ToolRestrictions::AllowList(key, _) => key,
            _ => return false,
        };
        self.fields
            .get(key)
            .is_some_and(|names| *names == "" || names.as_array().is_some_and(Vec::is_empty))
    }
}

/// Returns `true` if `agent` lists its tools in the naming scheme of `names`, so that the list can
/// be passed through unchanged.
fn uses_native_tool_names(agent: &ContentItem, names: &ToolsByCapability) -> bool {
    let page = &agent.page;
    let listed_names =
        ["tools", "disallowedTools"].into_iter().filter_map(|key| page.get_list(key)).flatten();
    let is_native_name = |name: String| {
        names.concat().contains(&name.as_str())
            || find_capability_index(&name).is_none()
            || name.starts_with(char::is_uppercase)
    };
    page.get("access").is_none()
        && !page.get("tools").is_some_and(Value::is_object)
        && listed_names.into_iter().all(is_native_name)
}
