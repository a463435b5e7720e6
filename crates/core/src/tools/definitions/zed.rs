use super::*;

pub(super) static TOOL: AgentTool = AgentTool {
    id: "zed",
    aliases: &[],
    name: "Zed",
    verification: Verification { date: "2027-01-02", source: "zed-industries/zed (2026)" },
    programs: &["zed"],
    markers: &[".zed", ".rules"],
    home: ToolHome { default: ".config/zed", override_variables: &[("XDG_CONFIG_HOME", "zed")] },
    variables: ToolVariables::NONE,
    content: ContentConfig {
        instructions: Instructions {
            discovery: InstructionDiscovery::OverriddenBy(&[
                ".rules",
                ".cursorrules",
                ".windsurfrules",
                ".clinerules",
                ".github/copilot-instructions.md",
                "AGENT.md",
            ]),
            ..Instructions::native(make_paths(&[".rules"], &["AGENTS.md"]))
        },
        rules: None,
        skills: Some(SkillsConfig::new(
            make_paths(&[".agents/skills"], &["~/.agents/skills"]),
            ManualInvocation::FrontMatter,
        )),
        commands: None,
        legacy_commands: None,
        agents: None,
        mcp: Some(McpConfig {
            setting: SettingLocation {
                file: make_paths(&[".zed/settings.json"], &["settings.json"]),
                key: &["context_servers"],
            },
            format: ServerFormat::Common {
                local: None,
                http: RemoteTransport::untagged("url"),
                sse: None,
            },
            variable_syntax: VariableSyntax::NONE,
            inherits_environment: false,
            import_locations: &[],
        }),
    },
    settings: ToolSettings::NONE,
    hooks: None,
    launch: None,
};
