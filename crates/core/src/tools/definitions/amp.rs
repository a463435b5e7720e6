use super::*;

pub(super) static TOOL: AgentTool = AgentTool {
    id: "amp",
    aliases: &[],
    name: "Amp",
    verification: Verification {
        date: "2027-01-02",
        source: "rulesync 17.0.0, agnostic-ai and public plugins, not the vendor",
    },
    programs: &["amp"],
    markers: &[".amp"],
    home: ToolHome { default: ".config/amp", override_variables: &[("XDG_CONFIG_HOME", "amp")] },
    variables: ToolVariables::NONE,
    content: ContentConfig {
        instructions: Instructions {
            supports_nested: true,
            supports_imports: true,
            ..Instructions::native(make_paths(&[], &["AGENTS.md"]))
        },
        rules: None,
        skills: Some(SkillsConfig::new(
            make_paths(
                &[".agents/skills", ".claude/skills"],
                &["~/.config/agents/skills", "~/.agents/skills"],
            ),
            ManualInvocation::Unsupported,
        )),
        commands: None,
        legacy_commands: None,
        agents: None,
        mcp: Some(McpConfig {
            setting: SettingLocation {
                file: make_paths(&[".amp/settings.json"], &["settings.json"]),
                key: &["amp.mcpServers"],
            },
            format: ServerFormat::untagged("url"),
            variable_syntax: VariableSyntax {
                expands_in_arguments: false,
                ..VariableSyntax::prefix("${")
            },
            inherits_environment: false,
            import_locations: &[],
        }),
    },
    settings: ToolSettings::NONE,
    hooks: Some(Hooks {
        protocol: &protocol::AMP,
        layout: HookLayout::Plugin(include_str!("../hook_config/plugins/amp.js")),
        windows_shell: WindowsHookShell::Posix,
        project_file: Some(".amp/plugins/spine.ts"),
        user_file: Some("plugins/spine.ts"),
        events: &[
            HookEvent::before_tool("tool.call"),
            HookEvent::new("agent.end", &[Trigger::TurnEnd]),
        ],
        tools: ToolNames {
            shell: &["Bash", "shell_command"],
            read: &["Read"],
            change: &["create_file", "edit_file", "apply_patch"],
            delete: &[],
        },
        project_scope: ProjectHookScope::Repository,
        start_directory_variable: None,
        inherited: None,
        caveat: None,
    }),
    launch: None,
};
