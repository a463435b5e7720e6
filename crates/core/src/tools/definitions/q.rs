use super::*;

pub(super) static TOOL: AgentTool = AgentTool {
    id: "q",
    aliases: &[],
    name: "Amazon Q CLI",
    verification: Verification {
        date: "2027-01-02",
        source: "aws/amazon-q-developer-cli (April 2026)",
    },
    programs: &["q"],
    markers: &[".amazonq", "AmazonQ.md"],
    home: ToolHome { default: ".aws/amazonq", override_variables: &[] },
    variables: ToolVariables::NONE,
    content: ContentConfig {
        instructions: Instructions::native(make_paths(&["AmazonQ.md"], &[])),
        rules: Some(RulesConfig::plain(make_paths(&[".amazonq/rules"], &[]))),
        skills: None,
        commands: Some(CommandsConfig {
            placeholder: None,
            ..CommandsConfig::markdown(make_paths(&[".amazonq/prompts"], &["prompts"]), &[])
        }),
        legacy_commands: None,
        agents: Some(AgentsConfig {
            extension: ".json",
            format: Format::Json("prompt"),
            tool_restrictions: ToolRestrictions::AllowList(
                "tools",
                [&["fs_read"], &["fs_write"], &["execute_bash"], &[]],
            ),
            ..AgentsConfig::markdown(make_paths(&[".amazonq/cli-agents"], &["cli-agents"]))
        }),
        mcp: Some(McpConfig::common(
            make_paths(&[".amazonq/mcp.json"], &["mcp.json"]),
            ServerFormat::Common { local: None, http: RemoteTransport::typed("http"), sse: None },
            VariableSyntax { expands_in_arguments: false, ..VariableSyntax::prefix("${env:") },
        )),
    },
    settings: ToolSettings::NONE,
    hooks: Some(Hooks {
        protocol: &protocol::EXIT_CODE,
        layout: HookLayout::Agent,
        windows_shell: WindowsHookShell::Posix,
        project_file: Some(".amazonq/cli-agents/spine.json"),
        user_file: None,
        events: &[HookEvent::before_tool("preToolUse"), HookEvent::after_tool("postToolUse")],
        tools: ToolNames {
            shell: &["execute_bash"],
            read: &[],
            change: &["fs_write"],
            delete: &[],
        },
        project_scope: ProjectHookScope::Repository,
        start_directory_variable: None,
        inherited: None,
        caveat: Some("Hooks belong to an agent there: start it with `q chat --agent spine`."),
    }),
    launch: None,
};
