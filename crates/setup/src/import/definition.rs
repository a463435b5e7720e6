//! Converts a tool's native MCP server definition to the shared format.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use spine_core::tools::content::{ServerFormat, VariableSyntax};
use spine_splice::front_matter::Fields;

use super::servers::DiscoveredServer;
use crate::content::mcp::{self, InterpolatedString, Server};

/// The keys that [`parse_server`] recognizes. The keys in one group are aliases.
const KNOWN_KEY_GROUPS: [&[&str]; 9] = [
    &["command"],
    &["args"],
    &["env", "environment"],
    &["env_vars"],
    &["httpUrl", "url", "serverUrl"],
    &["headers", "http_headers"],
    &["env_http_headers"],
    &["bearer_token_env_var"],
    &["type", "transport"],
];
const TRANSPORTS: [&str; 6] = ["stdio", "local", "http", "streamablehttp", "sse", "remote"];

/// Converts `discovered_server` to a shared definition. The error is the reason why it cannot be
/// imported.
pub(super) fn convert_server(
    name: &str,
    discovered_server: &DiscoveredServer,
) -> Result<Server, String> {
    let has_flag = |key: &str, value: bool| {
        discovered_server.definition.get(key).is_some_and(|actual| *actual == value)
    };
    if has_flag("disabled", true) || has_flag("enabled", false) {
        return Err("it is disabled".into());
    }
    let mut server =
        parse_server(discovered_server).ok_or("its definition has an unsupported schema")?;
    if uses_tool_placeholders(&server, discovered_server) {
        return Err("it uses a tool-specific placeholder".into());
    }
    preserve_unknown_keys(&mut server, name, discovered_server)?;
    if server.may_contain_secret() {
        return Err(
            "it may contain a secret; replace that with a variable reference, and import again"
                .into(),
        );
    }
    server.validate(name)?;
    if let Some((tool, spec)) = discovered_server.origin {
        mcp::render_definition(tool, spec, name, &server)
            .map_err(|reason| format!("{} {reason}", tool.name))?;
    }
    Ok(server)
}

/// Returns `true` if `server` uses a tool-specific placeholder, such as `${workspaceFolder}`,
/// `${input:key}` or `{file:path}`.
fn uses_tool_placeholders(server: &Server, discovered_server: &DiscoveredServer) -> bool {
    let start_variable = discovered_server
        .origin
        .and_then(|(tool, _)| tool.hooks.as_ref()?.start_directory_variable);
    let is_tool_variable = |name: &str| {
        name.starts_with(char::is_lowercase) && name.contains(char::is_uppercase)
            || Some(name) == start_variable
    };
    let arguments = server.command.iter().chain(&server.args).chain(&server.url);
    let texts = arguments.chain(server.env.values()).chain(server.headers.values());
    texts.map(|text| InterpolatedString::parse_shared(text)).any(|text| {
        text.variables().any(is_tool_variable)
            || ["${", "{file:"]
                .iter()
                .any(|opening_delimiter| text.to_literal_text().contains(opening_delimiter))
    })
}

/// Stores the keys that [`parse_server`] does not recognize in `server`, as options for the
/// originating tool.
fn preserve_unknown_keys(
    server: &mut Server,
    name: &str,
    discovered_server: &DiscoveredServer,
) -> Result<(), &'static str> {
    let mut unknown_fields = discovered_server.definition.clone();
    unknown_fields.retain(|key, value| {
        let is_default = key == "enabled" || key == "disabled" || value.is_null();
        let is_server_name = key == "name" && value == name;
        !KNOWN_KEY_GROUPS.concat().contains(&key.as_str()) && !is_default && !is_server_name
    });
    match discovered_server.origin {
        _ if unknown_fields.is_empty() => {}
        Some((tool, _)) => drop(server.options.insert(tool.id.to_owned(), unknown_fields)),
        None if unknown_fields.keys().all(|key| key == "description" || key == "targets")
            && unknown_fields.get("targets").is_none_or(|targets| *targets == json!(["*"])) =>
        {
            server.description =
                unknown_fields.get("description").and_then(Value::as_str).map(str::to_owned);
        }
        None => return Err("it has unknown keys"),
    }
    Ok(())
}

/// Parses `definition`. Returns `None` if aliased keys have different values, or a value has an
/// unexpected type.
fn parse_server(DiscoveredServer { origin, definition, .. }: &DiscoveredServer) -> Option<Server> {
    let is_ambiguous = |keys: &&[&str]| {
        let mut values = keys.iter().filter_map(|key| definition.get(*key));
        values
            .next()
            .is_some_and(|first_value| values.any(|other_value| other_value != first_value))
    };
    if KNOWN_KEY_GROUPS.iter().any(is_ambiguous) {
        return None;
    }
    let find_first_value = |keys: &[&str]| keys.iter().find_map(|key| definition.get(*key));
    let transport = parse_string_list(find_first_value(&["type", "transport"]))?.pop();
    let transport = transport.map(|name| name.to_lowercase().replace(['-', '_'], ""));
    if transport.as_ref().is_some_and(|name| !TRANSPORTS.contains(&name.as_str())) {
        return None;
    }
    let mut arguments = parse_string_list(find_first_value(&["command"]))?.into_iter();
    let mut server = Server {
        command: arguments.next(),
        args: arguments.chain(parse_string_list(find_first_value(&["args"]))?).collect(),
        env: parse_string_map(find_first_value(&["env", "environment"]))?,
        url: parse_string_list(find_first_value(&["httpUrl", "url", "serverUrl"]))?.pop(),
        headers: parse_string_map(find_first_value(&["headers", "http_headers"]))?,
        sse: transport.is_some_and(|name| name == "sse"),
        ..Server::default()
    };
    // Some tools select SSE by the name of the URL key.
    if let Some(ServerFormat::Common { http, .. }) = origin.map(|(_, spec)| &spec.format) {
        server.sse |= server.url.is_some()
            && !definition.contains_key(http.url_key)
            && find_first_value(&["type"]).is_none();
    }
    for name in parse_string_list(find_first_value(&["env_vars"]))? {
        server.env.insert(name.clone(), format!("${{{name}}}"));
    }
    for (header, name) in parse_string_map(find_first_value(&["env_http_headers"]))? {
        server.headers.insert(header, format!("${{{name}}}"));
    }
    for name in parse_string_list(find_first_value(&["bearer_token_env_var"]))? {
        server.headers.insert("Authorization".to_owned(), format!("Bearer ${{{name}}}"));
    }
    Some(server)
}

/// Returns the string `value` with its variable references in the shared syntax.
fn parse_string(value: &Value) -> Option<String> {
    InterpolatedString::parse_shared(value.as_str()?).to_tool_syntax(&VariableSyntax::SHELL)
}

fn parse_string_list(value: Option<&Value>) -> Option<Vec<String>> {
    match value {
        Some(Value::Array(items)) => items.iter().map(parse_string).collect(),
        other_value => other_value.into_iter().map(parse_string).collect(),
    }
}

fn parse_string_map(value: Option<&Value>) -> Option<BTreeMap<String, String>> {
    let pairs = value.map_or(Some(Fields::new()), |value| value.as_object().cloned())?;
    pairs
        .into_iter()
        .map(|(key, value)| Some((key, add_variable_braces(parse_string(&value)?))))
        .collect()
}

/// Rewrites a trailing `$NAME` in `text` to `${NAME}`. Some tools accept both forms.
fn add_variable_braces(text: String) -> String {
    let is_name_char = |c: char| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_';
    match text.rsplit_once('$') {
        Some((prefix, name)) if !name.is_empty() && name.chars().all(is_name_char) => {
            format!("{prefix}${{{name}}}")
        }
        _ => text,
    }
}
