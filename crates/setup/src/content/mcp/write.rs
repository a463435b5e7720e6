//! Renders a server definition in each tool's schema.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use spine_core::tools::AgentTool;
use spine_core::tools::content::{McpConfig, ServerFormat, VariableSyntax};
use spine_splice::front_matter::Fields;

use super::{InterpolatedString, Server, is_tool};

const VARIABLES_UNSUPPORTED: &str = "cannot refer to a variable as this server does";
const SSE_UNSUPPORTED: &str = "has no SSE transport";

/// Renders `server` in the schema `spec` of `tool`. The error names the feature that the tool does
/// not support.
pub(crate) fn render_definition(
    tool: &AgentTool,
    spec: &McpConfig,
    name: &str,
    server: &Server,
) -> Result<Fields, &'static str> {
    let mut fields = Fields::new();
    if matches!(spec.format, ServerFormat::List) {
        fields.insert("name".into(), name.into());
    }
    match &server.url {
        Some(url) => add_remote_fields(spec, server, url, &mut fields)?,
        None => add_local_fields(spec, LaunchCommand::new(spec, server)?, &mut fields),
    }
    fields.retain(|_, value| *value != json!([]) && *value != json!({}));
    let options = server.options.iter().filter(|(tool_name, _)| is_tool(tool_name, tool));
    fields.extend(options.flat_map(|(_, options)| options.clone()));
    Ok(fields)
}

#[derive(Default)]
struct LaunchCommand {
    argv: Vec<String>,
    env: BTreeMap<String, String>,
    /// The environment variables that the tool must be configured to forward.
    forwarded_variables: BTreeSet<String>,
}

impl LaunchCommand {
    /// Builds the command line of `server`. If the tool forwards a variable but cannot expand it,
    /// the command is wrapped in `sh`.
    fn new(spec: &McpConfig, server: &Server) -> Result<Self, &'static str> {
        let forwards_variables = matches!(spec.format, ServerFormat::ForwardedVariables);
        let syntax = &spec.variable_syntax;
        let argument_syntax = VariableSyntax {
            prefix: syntax.prefix.filter(|_| syntax.expands_in_arguments),
            ..*syntax
        };
        let argv: Vec<_> = server
            .command
            .iter()
            .chain(&server.args)
            .map(|argument| InterpolatedString::parse_shared(argument))
            .collect();
        let (mut launch, mut exports) = (Self::default(), String::new());
        for (key, value) in &server.env {
            let text = InterpolatedString::parse_shared(value);
            launch.forwarded_variables.extend(text.variables().map(str::to_owned));
            match text.to_tool_syntax(syntax) {
                Some(value) => drop(launch.env.insert(key.clone(), value)),
                None if forwards_variables && text.as_prefixed_variable() == Some(("", key)) => {}
                None => {
                    exports += &format!(
                        "export {}={}; ",
                        InterpolatedString::parse_shared(key).to_shell_word(),
                        text.to_shell_word()
                    )
                }
            }
        }
        launch
            .forwarded_variables
            .extend(argv.iter().flat_map(InterpolatedString::variables).map(str::to_owned));
        let native_argv: Option<Vec<_>> =
            argv.iter().map(|argument| argument.to_tool_syntax(&argument_syntax)).collect();
        launch.argv = match native_argv.filter(|_| exports.is_empty()) {
            Some(argv) => argv,
            None if forwards_variables || spec.inherits_environment => {
                let shell_words: Vec<_> =
                    argv.iter().map(InterpolatedString::to_shell_word).collect();
                vec!["sh".into(), "-c".into(), format!("{exports}exec {}", shell_words.join(" "))]
            }
            None => return Err(VARIABLES_UNSUPPORTED),
        };
        Ok(launch)
    }
}

fn add_local_fields(
    spec: &McpConfig,
    LaunchCommand { argv, env, forwarded_variables }: LaunchCommand,
    fields: &mut Fields,
) {
    let tag = match spec.format {
        ServerFormat::Common { local: local_tag, .. } => local_tag,
        ServerFormat::CommandList => Some(("type", "local")),
        ServerFormat::ForwardedVariables => None,
        ServerFormat::List => Some(("transport", "stdio")),
    };
    let mut set_field = |key: &str, value: Value| drop(fields.insert(key.into(), value));
    tag.into_iter().for_each(|(key, value)| set_field(key, value.into()));
    if matches!(spec.format, ServerFormat::CommandList) {
        set_field("command", json!(argv));
        set_field("environment", json!(env));
    } else {
        set_field("command", json!(argv.first()));
        set_field("args", json!(argv.get(1..)));
        set_field("env", json!(env));
    }
    if matches!(spec.format, ServerFormat::ForwardedVariables) {
        set_field("env_vars", json!(forwarded_variables));
    }
}

fn add_remote_fields(
    spec: &McpConfig,
    server: &Server,
    url: &str,
    fields: &mut Fields,
) -> Result<(), &'static str> {
    let (tag, url_key) = match spec.format {
        ServerFormat::Common { http, sse, .. } => {
            let transport = if server.sse { sse.ok_or(SSE_UNSUPPORTED)? } else { http };
            (transport.transport_tag, transport.url_key)
        }
        ServerFormat::CommandList => (Some(("type", "remote")), "url"),
        _ if server.sse => return Err(SSE_UNSUPPORTED),
        ServerFormat::ForwardedVariables => (None, "url"),
        ServerFormat::List => (Some(("transport", "streamable-http")), "url"),
    };
    let mut set_field = |key: &str, value: Value| drop(fields.insert(key.into(), value));
    tag.into_iter().for_each(|(key, value)| set_field(key, value.into()));
    set_field(
        url_key,
        InterpolatedString::parse_shared(url)
            .to_tool_syntax(&spec.variable_syntax)
            .ok_or(VARIABLES_UNSUPPORTED)?
            .into(),
    );
    let (mut headers, mut variable_headers) = (Fields::new(), Vec::new());
    for (header, value) in &server.headers {
        let text = InterpolatedString::parse_shared(value);
        match text.to_tool_syntax(&spec.variable_syntax) {
            Some(value) => drop(headers.insert(header.clone(), value.into())),
            None => {
                let (prefix, variable) =
                    text.as_prefixed_variable().ok_or(VARIABLES_UNSUPPORTED)?;
                variable_headers.push((header.as_str(), prefix.to_owned(), variable.to_owned()));
            }
        }
    }
    match (&spec.format, &variable_headers[..]) {
        (ServerFormat::ForwardedVariables, _) => {
            let mut env_headers = Fields::new();
            for (header, prefix, variable) in variable_headers {
                match prefix.as_str() {
                    "" => drop(env_headers.insert(header.into(), variable.into())),
                    "Bearer " if header.eq_ignore_ascii_case("authorization") => {
                        set_field("bearer_token_env_var", variable.into())
                    }
                    _ => return Err(VARIABLES_UNSUPPORTED),
                }
            }
            set_field("http_headers", headers.into());
            set_field("env_http_headers", env_headers.into());
        }
        (ServerFormat::List, []) if headers.is_empty() => {}
        (ServerFormat::List, []) => {
            set_field("auth", json!({ "type": "static", "headers": headers }))
        }
        (ServerFormat::List, [(header, prefix, variable)]) => set_field(
            "auth",
            json!({
                "type": "static",
                "headers": headers,
                "api_key_env": variable,
                "api_key_header": header,
                "api_key_format": format!("{prefix}{{token}}"),
            }),
        ),
        (_, []) => set_field("headers", headers.into()),
        _ => return Err(VARIABLES_UNSUPPORTED),
    }
    Ok(())
}
