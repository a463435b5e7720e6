use super::*;

pub(super) static TOOL: AgentTool = AgentTool {
    id: "antigravity",
    aliases: &[],
    name: "Antigravity",
    verification: Verification {
        date: "2027-01-02",
        source: "antigravity.google/docs (August 2026)",
    },
    programs: &["agy", "antigravity"],
    markers: &[".agent", ".agents/workflows", ".agents/hooks.json"],
    home: ToolHome { default: ".gemini/config", override_variables: &[] },
    variables: ToolVariables::NONE,
    content: ContentConfig {
        instructions: Instructions::native(make_paths(&["GEMINI.md"], &["~/.gemini/GEMINI.md"])),
        rules: Some(RulesConfig::with_trigger(make_paths(&[".agents/rules", ".agent/rules"], &[]))),
        skills: Some(SkillsConfig::new(
            make_paths(&[".agent/skills", ".agents/skills"], &["skills"]),
            ManualInvocation::Unsupported,
        )),
        commands: Some(CommandsConfig {
            placeholder: None,
            ..CommandsConfig::markdown(
                make_paths(&[".agents/workflows", ".agent/workflows"], &[]),
                &["description"],
            )
        }),
        legacy_commands: None,
        agents: Some(AgentsConfig {
            models: ModelsConfig::from_tiers(["flash", "flash", "pro"], &[]),
            ..AgentsConfig::markdown(make_paths(&[".agents/agents"], &["agents"]))
        }),
        mcp: Some(McpConfig::common(
            make_paths(&[".agents/mcp_config.json"], &["mcp_config.json"]),
            ServerFormat::untagged("serverUrl"),
            VariableSyntax::NONE,
        )),
    },
    settings: ToolSettings::NONE,
    hooks: Some(Hooks {
        protocol: &protocol::ANTIGRAVITY,
        layout: HookLayout::Named,
        windows_shell: WindowsHookShell::Posix,
        project_file: Some(".agents/hooks.json"),
        user_file: Some("hooks.json"),
        events: &[
            HookEvent::new(
                "PreToolUse",
                &[Trigger::BeforeShell, Trigger::BeforeRead, Trigger::BeforeChange],
            ),
            HookEvent::new("Stop", &[Trigger::TurnEnd]),
        ],
        tools: ToolNames {
            shell: &["run_command"],
            read: &["view_file"],
            change: &["write_to_file", "replace_file_content", "multi_replace_file_content"],
            delete: &[],
        },
        project_scope: ProjectHookScope::Repository,
        start_directory_variable: None,
        inherited: None,
        caveat: Some(
            "It has no neutral reply, so a call that Spine allows is answered with `ask`, which respects earlier grants. Only the shell and file tools that Spine knows reach the hook.",
        ),
    }),
    launch: None,
};
