//! Warnings about shared content that no tool loads because it is misnamed, misplaced or malformed.

use std::collections::BTreeSet;

use spine_splice::front_matter::MarkdownDocument;

use super::mcp::Server;
use super::*;
use crate::entry::Note;

/// Common incorrect names for the content directories of `.agents/`, each with the expected path.
const MISNAMED_DIRECTORIES: &[(&str, &str)] = &[
    ("skill", SKILLS_DIRECTORY),
    ("rule", RULES_DIRECTORY),
    ("command", COMMANDS_DIRECTORY),
    ("agent", AGENTS_DIRECTORY),
    ("subagents", AGENTS_DIRECTORY),
];

pub(super) fn collect_warnings(
    request: &RenderRequest,
    source: &ContentSource,
) -> Result<Vec<Note>> {
    let create_note = |topic| move |text| Note { tool: None, topic, text };
    let server_warnings =
        request.servers.iter().flat_map(|(name, server)| check_server(name, server));
    let file_warnings =
        [find_misnamed_directories(request.tree)?, find_misplaced_skills(request.tree, source)?]
            .concat();
    let file_warnings = file_warnings.into_iter().map(create_note(Topic::Project));
    Ok(file_warnings.chain(server_warnings.map(create_note(Topic::Servers))).collect())
}

fn find_misnamed_directories(tree: &Tree) -> Result<Vec<String>> {
    let names = tree.list_directory(&BasedPath::root(".agents"))?;
    let misnamed_directories = MISNAMED_DIRECTORIES
        .iter()
        .filter(|(incorrect_name, _)| names.iter().any(|name| name == incorrect_name));
    Ok(misnamed_directories
        .map(|(incorrect_name, expected_path)| {
            format!("No tool loads .agents/{incorrect_name}; rename it to {expected_path}.")
        })
        .collect())
}

fn find_misplaced_skills(tree: &Tree, source: &ContentSource) -> Result<Vec<String>> {
    let skills: BTreeSet<_> = source.skills.iter().map(|skill| &skill.directory.path).collect();
    let mut warnings = Vec::new();
    for name in tree.list_directory(&BasedPath::root(SKILLS_DIRECTORY))? {
        let location = BasedPath::root(SKILLS_DIRECTORY).join(&name);
        if skills.contains(&location.path) {
            continue;
        }
        let is_miscased =
            |file: &&String| file.eq_ignore_ascii_case(SKILL_FILE) && *file != SKILL_FILE;
        if let Some(file) = tree.list_directory(&location)?.iter().find(is_miscased) {
            warnings.push(format!("No tool loads {location}/{file}; rename it to {SKILL_FILE}."));
        } else if let Some(stem) = name.strip_suffix(".md")
            && tree.read_file(&location)?.is_some_and(|bytes| has_front_matter(&bytes))
        {
            warnings.push(format!(
                "No tool loads {location}; move it to {SKILLS_DIRECTORY}/{stem}/{SKILL_FILE}."
            ));
        }
    }
    Ok(warnings)
}

fn has_front_matter(bytes: &[u8]) -> bool {
    MarkdownDocument::parse(&String::from_utf8_lossy(bytes))
        .is_ok_and(|page| !page.fields.is_empty())
}

/// Returns warnings about shell syntax in `server`. A tool starts a server without a shell, so it
/// neither splits arguments nor expands `$NAME`.
fn check_server(name: &str, server: &Server) -> Vec<String> {
    let has_arguments = |command: &&String| {
        command.split_once(' ').is_some_and(|(program, _)| !program.contains(['/', '\\', '$']))
    };
    let command_warnings =
        server.command.iter().filter(has_arguments).map(|_| {
            format!("[mcp.{name}]: `command` is one program; put its arguments in `args`.")
        });
    let values = server.env.values().chain(server.headers.values());
    let is_variable = |name: &&str| {
        name.starts_with(|character: char| character.is_ascii_uppercase())
            && name.chars().all(|character| {
                character.is_ascii_uppercase() || character.is_ascii_digit() || character == '_'
            })
    };
    let last_tokens = values.filter_map(|value| value.rsplit(' ').next());
    let variable_warnings = last_tokens.filter_map(|token| token.strip_prefix('$')).filter(is_variable).map(|variable_name| {
        format!("[mcp.{name}]: most tools pass `${variable_name}` on as plain text; write `${{{variable_name}}}`.")
    });
    command_warnings.chain(variable_warnings).collect()
}
