//! The entries that make a tool call `spine hook`.

use serde_json::Value;
use spine_core::tools::hook_config::{self, HookConfig, HookConfigEntry, Scope};
use spine_core::tools::settings::{HookApproval, HookFallback};
use spine_splice::{Document, KeyPath};

use crate::content::{Result, TreeView};
use crate::entry::{BasedPath, DesiredState, EntryContent, Topic};
use crate::tree::Tree;

pub fn build_desired_state(hook_config: &HookConfig, tree: &Tree) -> Result<DesiredState> {
    let tool = hook_config.tool;
    let fallback = find_active_fallback(hook_config, tree)?;
    let mut desired_state = DesiredState::default();
    for config_entry in hook_config.build_entries() {
        let (file, content) = match config_entry {
            HookConfigEntry::File { file, text, is_executable: executable } => {
                (file, EntryContent::File { bytes: text.into_bytes(), executable })
            }
            HookConfigEntry::Key { file, path, value } => (file, EntryContent::Key { path, value }),
            HookConfigEntry::Element { file, array_key, name, value } => {
                let name = find_element_marker(hook_config, &name, &value).unwrap_or(name);
                let file = fallback
                    .map_or(file, |fallback| fallback.get_file(hook_config.scope).to_owned());
                let key_prefix = fallback
                    .iter()
                    .flat_map(|fallback| fallback.events_key)
                    .map(|key| (*key).to_owned());
                (
                    file,
                    EntryContent::Element {
                        array: key_prefix.chain(array_key).collect(),
                        name,
                        value,
                    },
                )
            }
        };
        desired_state.add_entry(tool, Topic::Hooks, resolve_hook_path(hook_config, file), content);
    }
    if let (Scope::Project, Some(protection)) = (hook_config.scope, &tool.settings.write_protection)
    {
        let element =
            EntryContent::element(protection.array_key, protection.value, protection.value);
        desired_state.add_entry(tool, Topic::Settings, BasedPath::root(protection.file), element);
    }
    Ok(desired_state)
}

fn resolve_hook_path(hook_config: &HookConfig, file: impl Into<String>) -> BasedPath {
    if hook_config.scope == Scope::User {
        BasedPath::tool(hook_config.tool, file)
    } else {
        BasedPath::root(file)
    }
}

/// Returns the fallback file whose hooks the tool would stop reading if its primary hook file were
/// created.
fn find_active_fallback(
    hook_config: &HookConfig,
    tree: &Tree,
) -> Result<Option<&'static HookFallback>> {
    let view = TreeView { tree, is_user_scope: hook_config.scope == Scope::User };
    let primary_file =
        hook_config.tool.hooks.as_ref().and_then(|hooks| hooks.get_file(hook_config.scope));
    let Some(primary_file) = primary_file.filter(|_| !hook_config.triggers.is_empty()) else {
        return Ok(None);
    };
    for fallback in hook_config.tool.settings.hook_fallbacks {
        if view.is_file(&resolve_hook_path(hook_config, primary_file))? {
            break;
        }
        let events = view.read_setting(
            &resolve_hook_path(hook_config, fallback.get_file(hook_config.scope)),
            fallback.events_key,
        )?;
        if events
            .is_some_and(|events| events.as_object().is_some_and(|event_map| !event_map.is_empty()))
        {
            return Ok(Some(fallback));
        }
    }
    Ok(None)
}

/// Returns a substring that identifies `element` as managed by Spine after a manual edit.
fn find_element_marker(hook_config: &HookConfig, event: &str, element: &Value) -> Option<String> {
    if let Some(name) = element["name"].as_str() {
        return Some(name.to_owned());
    }
    let stage = hook_config.tool.hooks.as_ref()?.find_stage(event)?;
    let markers = [
        hook_config::format_event_marker(event),
        format!("spine-{}", stage.name()),
        hook_config::format_signature(hook_config.tool, stage),
    ];
    let text = element.to_string();
    markers.into_iter().find(|marker| text.contains(marker))
}

/// Returns the records that approve the hooks of `hook_config` in `document`, the hook file at the
/// absolute path `source_path`. Only hooks that exactly match what Spine writes are approved.
pub fn build_approval_records(
    hook_config: &HookConfig,
    source_path: &str,
    document: &Document,
) -> Vec<(KeyPath, Value)> {
    let build_record = |config_entry| {
        let HookConfigEntry::Element { array_key, name, value, .. } = config_entry else {
            return None;
        };
        let index =
            document.get(&array_key)?.as_array()?.iter().position(|group| *group == value)?;
        Some(HookApproval::build_record(source_path, &name, index, &value))
    };
    hook_config.build_entries().into_iter().filter_map(build_record).collect()
}
