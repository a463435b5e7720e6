//! Identifies the tool that invoked the hook, and the registration through which it did.

use std::path::{Path, PathBuf};

use spine_core::hook::Event;
use spine_core::tools::hook_config::{self, Scope};
use spine_core::tools::protocol::Payload;
use spine_core::tools::{self, AgentTool, CallerMarker, Hooks};
use spine_system::{env, files};

pub(super) struct Caller {
    pub(super) tool: &'static AgentTool,
    pub(super) hooks: &'static Hooks,
    /// The tool whose configuration file has this hook.
    pub(super) registered_tool: &'static AgentTool,
    pub(super) scope: Scope,
}

impl Caller {
    pub(super) fn identify(
        registered_tool: &'static AgentTool,
        hooks: &'static Hooks,
        scope: Scope,
        payload: &Payload,
    ) -> Self {
        let inheriting_tool = tools::ALL.iter().find_map(|tool| {
            let hooks = tool.hooks.as_ref()?;
            let inherited_hooks = hooks.inherited.as_ref().filter(|inherited_hooks| {
                inherited_hooks.source_tools.contains(&registered_tool)
            })?;
            let is_caller = match inherited_hooks.caller_marker {
                CallerMarker::Variable(name) => env::get(name).is_some(),
                CallerMarker::PayloadKey(key) => payload.has_key(key),
            };
            is_caller.then_some((*tool, hooks))
        });
        let (tool, hooks) = inheriting_tool.unwrap_or((registered_tool, hooks));
        Self { tool, hooks, registered_tool, scope }
    }

    /// Returns the directory that the tool was started in.
    pub(super) fn get_start_directory(&self) -> anyhow::Result<PathBuf> {
        let configured_directory = self
            .hooks
            .start_directory_variable
            .and_then(env::get_path)
            .filter(|directory| directory.is_dir());
        env::resolve_working_directory(configured_directory.as_deref())
    }

    /// Returns `true` if the configuration has another Spine hook that may receive `event`.
    pub(super) fn has_other_hook(&self, event: &Event, root: &Path) -> bool {
        let inherited_tools =
            self.hooks.inherited.iter().flat_map(|inherited| inherited.source_tools);
        let has_other_registration = || {
            std::iter::once(&self.tool)
                .chain(inherited_tools)
                .flat_map(|owner| [(Scope::Project, *owner), (Scope::User, *owner)])
                .filter(|registration| *registration != (self.scope, self.registered_tool))
                .any(|(scope, owner)| is_spine_registered(owner, scope, event, root) == Some(true))
        };
        self.hooks.has_overlapping_events(event) || has_other_registration()
    }
}

fn is_spine_registered(
    owner: &AgentTool,
    scope: Scope,
    event: &Event,
    root: &Path,
) -> Option<bool> {
    let file = owner.hooks.as_ref()?.get_file(scope)?;
    let base_directory =
        if scope == Scope::Project { root.to_owned() } else { env::get_tool_home(owner).ok()? };
    let text = files::read_text(&base_directory.join(file)).ok()??;
    Some(text.contains(&hook_config::format_signature(owner, event.stage)))
}
