//! Renders hooks in each tool's configuration schema.

use serde_json::{Map, Value, json};

use super::command::{
    CRASH_MESSAGE, DISABLE_VARIABLE, INSTALL_DIRECTORIES, NATIVE_BINARY_DIRECTORY,
    NOT_INSTALLED_WARNING,
};
use super::{HookConfig, HookConfigEntry, RequiredHook, Scope, format_event_marker};
use crate::hook::Stage;
use crate::tools::{HookLayout, Hooks, WindowsHookShell};

const GENERATED_HEADER: &str =
    "Written by `spine sync`. Change .agents/spine.toml instead of this file.";

pub(super) fn build_entries(
    config: &HookConfig,
    hooks: &Hooks,
    file: &str,
) -> Vec<HookConfigEntry> {
    let renderer =
        LayoutRenderer { config, hooks, file, required_hooks: config.list_required_hooks(hooks) };
    let hook_iter = renderer.required_hooks.iter();
    match hooks.layout {
        HookLayout::Groups { events_key, uses_milliseconds, fail_closed } => {
            let build_entry = |hook: &RequiredHook| {
                let mut handler = build_handler(renderer.build_command(hook), hook, uses_milliseconds);
                renderer.add_windows_command(&mut handler, hook);
                if let (Stage::PreTool, Some((key, value))) = (hook.stage, fail_closed) {
                    handler[key] = value.into();
                }
                renderer.build_element(&[events_key, &[hook.event.name]].concat(), hook, json!({ "hooks": [handler] }))
            };
            hook_iter.map(build_entry).collect()
        }
        HookLayout::ScriptGroups { directory } => {
            hook_iter.flat_map(|hook| renderer.build_script_and_group(directory, hook)).collect()
        }
        HookLayout::Named => vec![renderer.build_key("spine", renderer.group_by_event(LayoutRenderer::build_named_entries))],
        HookLayout::Flat => {
            let entries = hook_iter.map(|hook| renderer.build_flat_entry(hook));
            [renderer.build_key("version", json!(1))].into_iter().chain(entries).collect()
        }
        HookLayout::PerShell => {
            renderer.build_json_file(json!({ "version": 1, "hooks": renderer.group_by_event(LayoutRenderer::build_per_shell_entries) }))
        }
        HookLayout::NamedTables => hook_iter.map(|hook| renderer.build_named_table(hook)).collect(),
        HookLayout::EventTables => hook_iter.map(|hook| renderer.build_event_table(hook)).collect(),
        HookLayout::Actions => {
            let actions: Vec<_> = hook_iter.map(|hook| renderer.build_action(hook)).collect();
            renderer.build_json_file(json!({ "version": "v1", "hooks": actions }))
        }
        HookLayout::Agent => renderer.build_json_file(json!({
            "name": "spine",
            "description": "The default agent, with Spine's hooks",
            "tools": ["*"],
            "resources": ["file://AGENTS.md", "file://.amazonq/rules/**/*.md"],
            "useLegacyMcpJson": true,
            "hooks": renderer.group_by_event(LayoutRenderer::build_agent_entries),
        })),
        HookLayout::Executables => {
            hook_iter.map(|hook| renderer.build_script(format!("{file}/{}", hook.event.name), hook)).collect()
        }
        HookLayout::Plugin(module) => renderer.build_text_file(render_plugin(config, &renderer.required_hooks, module)),
    }
}

/// Renders the required hooks of one tool into entries for `file`.
struct LayoutRenderer<'a> {
    config: &'a HookConfig<'a>,
    hooks: &'a Hooks,
    file: &'a str,
    required_hooks: Vec<RequiredHook>,
}

impl LayoutRenderer<'_> {
    fn build_command(&self, hook: &RequiredHook) -> String {
        self.config.build_command(self.hooks, hook.stage)
    }

    fn add_windows_command(&self, handler: &mut Value, hook: &RequiredHook) {
        if let WindowsHookShell::PowerShellKey(key) = self.hooks.windows_shell {
            handler[key] = self.config.build_powershell_command(self.hooks, hook.stage).into();
        }
    }

    fn build_text_file(&self, text: String) -> Vec<HookConfigEntry> {
        vec![HookConfigEntry::File { file: self.file.to_owned(), text, is_executable: false }]
    }

    fn build_json_file(&self, value: Value) -> Vec<HookConfigEntry> {
        self.build_text_file(format!("{value:#}\n"))
    }

    fn build_script(&self, file: String, hook: &RequiredHook) -> HookConfigEntry {
        let text = format!("#!/bin/sh\n# {GENERATED_HEADER}\n{}\n", self.build_command(hook));
        HookConfigEntry::File { file, text, is_executable: true }
    }

    fn build_key(&self, name: &str, value: Value) -> HookConfigEntry {
        HookConfigEntry::Key { file: self.file.to_owned(), path: vec![name.to_owned()], value }
    }

    fn build_element(
        &self,
        array_key: &[&str],
        hook: &RequiredHook,
        value: Value,
    ) -> HookConfigEntry {
        HookConfigEntry::Element {
            file: self.file.to_owned(),
            array_key: array_key.iter().map(|key| (*key).to_owned()).collect(),
            name: hook.event.name.to_owned(),
            value,
        }
    }

    fn group_by_event(&self, build_event_entries: fn(&Self, &RequiredHook) -> Value) -> Value {
        self.required_hooks
            .iter()
            .map(|hook| (hook.event.name, build_event_entries(self, hook)))
            .collect()
    }

    fn build_script_and_group(&self, directory: &str, hook: &RequiredHook) -> [HookConfigEntry; 2] {
        let path = format!("{directory}/spine-{}.sh", hook.stage.name());
        let group = json!({ "hooks": [build_handler(path.clone(), hook, true)] });
        [
            self.build_script(path, hook),
            self.build_element(&["hooks", hook.event.name], hook, group),
        ]
    }

    fn build_named_entries(&self, hook: &RequiredHook) -> Value {
        let handler = build_handler(self.build_command(hook), hook, false);
        match hook.stage {
            // The reply to an allowed call may prompt the user, so harmless tools are not matched.
            Stage::PreTool => {
                json!([{ "matcher": self.hooks.tools.build_matcher(), "hooks": [handler] }])
            }
            _ => json!([handler]),
        }
    }

    fn build_flat_entry(&self, hook: &RequiredHook) -> HookConfigEntry {
        let mut entry =
            json!({ "command": self.build_command(hook), "timeout": hook.timeout_seconds() });
        match hook.stage {
            Stage::PreTool => entry["failClosed"] = true.into(),
            // Spine limits the continuations itself, and tells the user when it stops.
            Stage::TurnEnd => entry["loop_limit"] = Value::Null,
            _ => {}
        }
        self.build_element(&["hooks", hook.event.name], hook, entry)
    }

    fn build_per_shell_entries(&self, hook: &RequiredHook) -> Value {
        let mut handler = json!({ "type": "command", "bash": self.build_command(hook), "timeoutSec": hook.timeout_seconds() });
        self.add_windows_command(&mut handler, hook);
        json!([handler])
    }

    fn build_named_table(&self, hook: &RequiredHook) -> HookConfigEntry {
        // The tool drops a user-level hook that has the name of a project hook, and warns.
        let suffix = if self.config.scope == Scope::User { "-user" } else { "" };
        let mut table = json!({
            "name": format!("spine-{}{suffix}", hook.stage.name()),
            "type": hook.event.name,
            "command": self.build_command(hook),
            "timeout": hook.timeout_seconds(),
        });
        if hook.stage == Stage::PreTool {
            table["strict"] = true.into();
        }
        self.build_element(&["hooks"], hook, table)
    }

    fn build_event_table(&self, hook: &RequiredHook) -> HookConfigEntry {
        let table = json!({
            "event": hook.event.name,
            "command": format!("{} {}", self.build_command(hook), format_event_marker(hook.event.name)),
            "timeout": hook.timeout_seconds(),
        });
        self.build_element(&["hooks"], hook, table)
    }

    fn build_action(&self, hook: &RequiredHook) -> Value {
        json!({
            "name": format!("spine-{}", hook.stage.name()),
            "trigger": hook.event.name,
            "action": { "type": "command", "command": self.build_command(hook) },
            "timeout": hook.timeout_seconds(),
        })
    }

    fn build_agent_entries(&self, hook: &RequiredHook) -> Value {
        let (command, timeout) = (self.build_command(hook), hook.timeout_seconds() * 1000);
        json!([{ "matcher": "*", "command": command, "timeout_ms": timeout }])
    }
}

fn build_handler(command: String, hook: &RequiredHook, uses_milliseconds: bool) -> Value {
    let timeout = hook.timeout_seconds() * if uses_milliseconds { 1000 } else { 1 };
    json!({ "type": "command", "command": command, "timeout": timeout })
}

/// Renders one JavaScript module from the settings, the shared plugin code and the tool-specific
/// `module`.
fn render_plugin(config: &HookConfig, required_hooks: &[RequiredHook], module: &str) -> String {
    let is_user_scope = config.scope == Scope::User;
    let build_call = |hook: &RequiredHook| {
        let command = config.format_invocation(hook.stage);
        (
            hook.stage.name().to_owned(),
            json!({ "command": command, "timeout": hook.timeout_seconds() * 1000 }),
        )
    };
    let settings = json!({
        "user": is_user_scope,
        "calls": required_hooks.iter().map(build_call).collect::<Map<_, _>>(),
        "pathPrefix": NATIVE_BINARY_DIRECTORY,
        "pathSuffixes": INSTALL_DIRECTORIES,
        "disableVariable": DISABLE_VARIABLE,
        "notInstalledDenial": (!is_user_scope && !config.warn_when_missing).then(|| config.format_not_installed_denial()),
        "notInstalledWarning": NOT_INSTALLED_WARNING,
        "crashMessage": CRASH_MESSAGE,
    });
    // The two parts are separate modules in the source tree, so that they can be checked there.
    let shared_source = include_str!("plugins/shared.js").replace("\nexport ", "\n");
    let module: String =
        module.split_inclusive('\n').filter(|line| !line.contains(" from \"./")).collect();
    let shared_source = shared_source.replace(
        "import settings from \"./settings.js\";",
        &format!("\nconst settings = {settings:#};"),
    );
    format!("// {GENERATED_HEADER}\n{shared_source}{module}")
}
