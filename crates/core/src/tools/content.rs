//! The paths and formats of a tool's instructions, rules, skills, commands, subagents and MCP
//! servers.

#[derive(Debug)]
pub struct ContentConfig {
    pub instructions: Instructions,
    pub rules: Option<RulesConfig>,
    pub skills: Option<SkillsConfig>,
    /// If `None`, commands are converted to skills.
    pub commands: Option<CommandsConfig>,
    /// Command files that the tool no longer reads, or reads only in some clients. They are only
    /// imported.
    pub legacy_commands: Option<CommandsConfig>,
    pub agents: Option<AgentsConfig>,
    pub mcp: Option<McpConfig>,
}

/// The files or directories that a tool searches for one kind of content. Spine writes to the
/// first.
#[derive(Debug)]
pub struct SearchPaths {
    /// Relative to the repository.
    pub project: &'static [&'static str],
    /// Relative to the tool's home directory. With the prefix `~/`, relative to the user's home
    /// directory. With `~?/`, relative to the user's home directory unless an environment variable
    /// overrides the tool's.
    pub user: &'static [&'static str],
}

pub(super) const fn make_paths(
    project: &'static [&'static str],
    user: &'static [&'static str],
) -> SearchPaths {
    SearchPaths { project, user }
}

/// A key in a settings file.
#[derive(Debug)]
pub struct SettingLocation {
    /// Alternative names for the file. Spine edits the first that exists.
    pub file: SearchPaths,
    pub key: &'static [&'static str],
}

#[derive(Debug)]
pub struct Instructions {
    pub discovery: InstructionDiscovery,
    /// The instruction files other than AGENTS.md that the tool loads, its native file first.
    pub files: SearchPaths,
    /// Whether the tool loads AGENTS.md from subdirectories of its start directory.
    pub supports_nested: bool,
    /// Whether the tool expands `@path` imports.
    pub supports_imports: bool,
    /// The maximum number of bytes that the tool reads, and the setting that raises this limit.
    pub size_limit: Option<(usize, SettingLocation)>,
    pub tool_specific: ToolSpecificInstructions,
}

impl Instructions {
    pub(super) const fn native(files: SearchPaths) -> Self {
        Self {
            discovery: InstructionDiscovery::Native,
            files,
            supports_nested: false,
            supports_imports: false,
            size_limit: None,
            tool_specific: ToolSpecificInstructions::Rule,
        }
    }
}

/// How a tool discovers AGENTS.md.
#[derive(Debug)]
pub enum InstructionDiscovery {
    Native,
    /// The tool reads AGENTS.md only if none of its other instruction files exists. Those files can
    /// import it.
    Fallback,
    /// The tool reads the first existing file in this list instead of AGENTS.md.
    OverriddenBy(&'static [&'static str]),
    /// This setting lists the names of instruction files.
    Configured(SettingLocation),
}

/// How to install instructions that apply only to this tool.
#[derive(Debug)]
pub enum ToolSpecificInstructions {
    /// As a rule that always applies. If the tool has no rules, AGENTS.md references the text.
    Rule,
    /// As a block in this file.
    Block(&'static str),
    /// As a path in this list setting.
    SettingList(SettingLocation),
}

#[derive(Debug)]
pub struct RulesConfig {
    pub directories: SearchPaths,
    pub extension: &'static str,
    /// The front matter key and format of the globs that a rule applies to.
    pub globs: Option<(&'static str, GlobFormat)>,
    pub modes: RuleModes,
    /// The maximum number of characters that the tool reads from a rule.
    pub max_length: Option<usize>,
    /// Additional front matter keys that are copied unchanged.
    pub passthrough_keys: &'static [&'static str],
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum GlobFormat {
    List,
    /// One comma-separated string.
    CommaSeparated,
    /// One comma-separated string without quotes, which is not always valid YAML.
    Unquoted,
}

/// The front matter line that selects each rule activation mode. It is empty if the mode needs no
/// line, and `None` if the tool does not support the mode.
#[derive(Debug)]
pub struct RuleModes {
    pub always: &'static str,
    pub by_glob: Option<&'static str>,
    /// The model activates the rule based on its description.
    pub by_description: Option<&'static str>,
    pub manual: Option<&'static str>,
}

impl RulesConfig {
    /// Creates the configuration of a tool whose rules always apply.
    pub(super) const fn plain(directories: SearchPaths) -> Self {
        let modes = RuleModes { always: "", by_glob: None, by_description: None, manual: None };
        Self {
            directories,
            extension: ".md",
            globs: None,
            modes,
            max_length: None,
            passthrough_keys: &[],
        }
    }

    pub(super) const fn with_paths(directories: SearchPaths) -> Self {
        let modes = RuleModes { always: "", by_glob: Some(""), by_description: None, manual: None };
        Self { globs: Some(("paths", GlobFormat::List)), modes, ..Self::plain(directories) }
    }

    pub(super) const fn with_trigger(directories: SearchPaths) -> Self {
        let modes = RuleModes {
            always: "trigger: always_on",
            by_glob: Some("trigger: glob"),
            by_description: Some("trigger: model_decision"),
            manual: Some("trigger: manual"),
        };
        let globs = Some(("globs", GlobFormat::CommaSeparated));
        Self { globs, modes, max_length: Some(12_000), ..Self::plain(directories) }
    }
}

#[derive(Debug)]
pub struct SkillsConfig {
    pub directories: SearchPaths,
    pub manual_invocation: ManualInvocation,
    /// Whether the tool discovers `GROUP/NAME/SKILL.md`.
    pub supports_groups: bool,
}

impl SkillsConfig {
    pub(super) const fn new(directories: SearchPaths, manual_invocation: ManualInvocation) -> Self {
        Self { directories, manual_invocation, supports_groups: false }
    }
}

/// How to mark a skill so that only the user can invoke it.
#[derive(Debug)]
pub enum ManualInvocation {
    /// `disable-model-invocation: true`.
    FrontMatter,
    /// A file with this text in the skill's directory.
    File {
        path: &'static str,
        text: &'static str,
    },
    /// `"deny"` under the skill's name in this setting.
    DenySetting(SettingLocation),
    Unsupported,
}

#[derive(Debug)]
pub struct CommandsConfig {
    pub directories: SearchPaths,
    pub extension: &'static str,
    pub format: Format,
    /// The placeholder for the full argument string after the command name.
    pub placeholder: Option<&'static str>,
    /// The `N` for which `$N` is the first argument.
    pub first_argument_index: Option<u8>,
    /// The delimiters of a shell command whose output goes into the prompt.
    pub shell_delimiters: Option<(&'static str, &'static str)>,
    /// Whether the tool discovers commands in subdirectories.
    pub supports_nested: bool,
    /// The supported front matter keys. If empty, front matter is unsupported.
    pub supported_keys: &'static [&'static str],
}

impl CommandsConfig {
    pub(super) const fn markdown(
        directories: SearchPaths,
        supported_keys: &'static [&'static str],
    ) -> Self {
        Self {
            directories,
            extension: ".md",
            format: Format::Markdown,
            placeholder: Some("$ARGUMENTS"),
            first_argument_index: None,
            shell_delimiters: None,
            supports_nested: false,
            supported_keys,
        }
    }
}

/// The format of a file with metadata keys and a text body. `Toml` and `Json` hold the key of the
/// body.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Format {
    Markdown,
    Toml(&'static str),
    Json(&'static str),
}

#[derive(Debug)]
pub struct AgentsConfig {
    pub directories: SearchPaths,
    pub extension: &'static str,
    pub format: Format,
    /// Whether the name is stored in a key in addition to the file name.
    pub has_name_key: bool,
    /// The key and value that make an agent a subagent.
    pub subagent_marker: Option<(&'static str, &'static str)>,
    pub models: ModelsConfig,
    /// The key for reasoning effort.
    pub effort_key: Option<&'static str>,
    pub tool_restrictions: ToolRestrictions,
    /// Additional keys that are copied unchanged.
    pub passthrough_keys: &'static [&'static str],
    /// A limitation of these subagents to report to the user.
    pub caveat: Option<&'static str>,
}

impl AgentsConfig {
    pub(super) const fn markdown(directories: SearchPaths) -> Self {
        Self {
            directories,
            extension: ".md",
            format: Format::Markdown,
            has_name_key: true,
            subagent_marker: None,
            models: ModelsConfig::from_patterns(&[]),
            effort_key: None,
            tool_restrictions: ToolRestrictions::Unsupported,
            passthrough_keys: &[],
            caveat: None,
        }
    }
}

#[derive(Debug)]
pub struct ModelsConfig {
    pub key: &'static str,
    /// The model names for the fast, standard and deep tiers.
    pub tiers: [Option<&'static str>; 3],
    /// Globs for the other model names that the tool accepts.
    pub name_patterns: &'static [&'static str],
}

impl ModelsConfig {
    pub(super) const fn from_patterns(name_patterns: &'static [&'static str]) -> Self {
        Self { key: "model", tiers: [None; 3], name_patterns }
    }

    pub(super) const fn from_tiers(
        tiers: [&'static str; 3],
        name_patterns: &'static [&'static str],
    ) -> Self {
        Self {
            tiers: [Some(tiers[0]), Some(tiers[1]), Some(tiers[2])],
            ..Self::from_patterns(name_patterns)
        }
    }
}

/// How to restrict the tools that a subagent may use.
#[derive(Debug)]
pub enum ToolRestrictions {
    /// `tools` is a comma-separated string of allowed names, and `disallowedTools` of denied names.
    /// A shared subagent definition may use this format.
    CommaSeparated(ToolsByCapability),
    /// This key lists the allowed names.
    AllowList(&'static str, ToolsByCapability),
    /// This key maps the forbidden names to `deny`.
    DenyMap(&'static str, ToolsByCapability),
    /// This front matter line denies all writes. Finer-grained restrictions are unsupported.
    ReadOnly(&'static str),
    Unsupported,
}

/// The names of the tools that read, edit, run commands and use the web, in that order.
pub type ToolsByCapability = [&'static [&'static str]; 4];

#[derive(Debug)]
pub struct McpConfig {
    pub setting: SettingLocation,
    pub format: ServerFormat,
    pub variable_syntax: VariableSyntax,
    /// Whether a local server is known to inherit the tool's environment.
    pub inherits_environment: bool,
    /// Additional settings from which the tool loads servers. They are only imported.
    pub import_locations: &'static [SettingLocation],
}

#[derive(Debug)]
pub enum ServerFormat {
    /// A map from name to `{command, args, env}` or `{url, headers}`.
    Common {
        local: Option<(&'static str, &'static str)>,
        http: RemoteTransport,
        sse: Option<RemoteTransport>,
    },
    /// A map from name to `{type: local, command: [..], environment}` or `{type: remote, ..}`.
    CommandList,
    /// A map in which each server lists its forwarded variables: `env_vars`, `env_http_headers`.
    ForwardedVariables,
    /// A list of `{name, transport, ..}`, where only an `auth` table can name a variable.
    List,
}

#[derive(Clone, Copy, Debug)]
pub struct RemoteTransport {
    /// The key for the server URL.
    pub url_key: &'static str,
    /// The key and value that name the transport.
    pub transport_tag: Option<(&'static str, &'static str)>,
}

impl RemoteTransport {
    pub(super) const fn untagged(url_key: &'static str) -> Self {
        Self { url_key, transport_tag: None }
    }

    pub(super) const fn typed(kind: &'static str) -> Self {
        Self { url_key: "url", transport_tag: Some(("type", kind)) }
    }
}

impl ServerFormat {
    pub(super) const TYPED: Self = Self::Common {
        local: Some(("type", "stdio")),
        http: RemoteTransport::typed("http"),
        sse: Some(RemoteTransport::typed("sse")),
    };

    /// Creates the format of a tool that detects the transport automatically.
    pub(super) const fn untagged(url_key: &'static str) -> Self {
        Self::Common {
            local: None,
            http: RemoteTransport::untagged(url_key),
            sse: Some(RemoteTransport::untagged(url_key)),
        }
    }
}

/// How a server's definition refers to an environment variable.
#[derive(Debug)]
pub struct VariableSyntax {
    /// The text before the variable name; `}` follows the name. `None` if no expansion syntax is
    /// known.
    pub prefix: Option<&'static str>,
    /// Whether `:-default` may follow the name.
    pub supports_defaults: bool,
    /// Whether references expand in the command and its arguments too.
    pub expands_in_arguments: bool,
}

impl VariableSyntax {
    pub(super) const NONE: Self =
        Self { prefix: None, supports_defaults: false, expands_in_arguments: false };
    pub const SHELL: Self = Self { supports_defaults: true, ..Self::prefix("${") };

    pub(super) const fn prefix(opening: &'static str) -> Self {
        Self { prefix: Some(opening), supports_defaults: false, expands_in_arguments: true }
    }
}

impl McpConfig {
    /// Creates a configuration that stores servers under the key `mcpServers`.
    pub(super) const fn common(
        file: SearchPaths,
        format: ServerFormat,
        variable_syntax: VariableSyntax,
    ) -> Self {
        Self {
            setting: SettingLocation { file, key: &["mcpServers"] },
            format,
            variable_syntax,
            inherits_environment: false,
            import_locations: &[],
        }
    }
}
