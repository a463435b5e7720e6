//! Tool settings that are stored in the config repository. A file that its tool rewrites is copied
//! once, and afterwards only compared.

mod command;
mod comparison;
mod notice;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
pub(super) use command::SettingsCommand;
pub(super) use notice::POLICY;
use serde::Serialize;
use serde_json::Value;
use spine_core::tools::{self, AgentTool};
use spine_setup::entry::{BasedPath, DesiredState, EntryContent, Note, Topic};
use spine_setup::lock::Lock;
use spine_setup::plan::Planner;
use spine_setup::settings::{self, Difference};
use spine_setup::tree::{Node, Tree};
use spine_splice::{Document, Format};
use spine_system::env;

/// Contains a directory per tool, with the same layout as that tool's home directory.
const SETTINGS_DIRECTORY: &str = ".agents/settings";

/// Returns an initial copy of each file that its tool rewrites, and a symlink for every other file.
pub(super) fn build_desired_state(
    tools: &[&'static AgentTool],
    tree: &Tree,
) -> Result<DesiredState> {
    let mut desired = DesiredState::default();
    for name in tree.list_directory(&BasedPath::root(SETTINGS_DIRECTORY))? {
        let location = BasedPath::root(SETTINGS_DIRECTORY).join(&name);
        if let (Node::Directory, Err(error)) =
            (tree.get_resolved_node(&location)?, tools::find_tool(&name))
        {
            let text = format!("{location} is not used: {error}");
            desired.notes.push(Note { tool: None, topic: Topic::Settings, text });
        }
    }
    for tool in tools {
        let directory = find_tool_directory(tree, tool)?;
        let mut pending_names = tree.list_directory(&directory)?;
        while let Some(name) = pending_names.pop() {
            let (source, location) = (directory.join(&name), BasedPath::tool(tool, &name));
            let is_symlink = |path: PathBuf| matches!(tree.get_node(&path), Ok(Node::Link(_)));
            let kind = match tree.get_resolved_node(&source)? {
                Node::File { bytes, .. } if tool.settings.rewritten_files.contains(&&*name) => {
                    read_document(tree, &source)?;
                    EntryContent::Seed { bytes: bytes.to_vec() }
                }
                Node::File { .. } => EntryContent::Link { target: source },
                // A directory is never symlinked, since files that the tool writes there would end
                // up in the repository.
                Node::Directory if !tree.resolve_parent(&source)?.is_some_and(is_symlink) => {
                    pending_names.extend(
                        tree.list_directory(&source)?.iter().map(|item| format!("{name}/{item}")),
                    );
                    continue;
                }
                _ => continue,
            };
            desired.add_entry(tool, Topic::Settings, location, kind);
        }
    }
    Ok(desired)
}

/// Returns the settings directory for `tool`, which may have any name that `--tools` accepts.
fn find_tool_directory(tree: &Tree, tool: &AgentTool) -> Result<BasedPath> {
    let matches_tool =
        |name: &String| tools::find_tool(name).is_ok_and(|candidate| candidate.id == tool.id);
    let names: Vec<_> = tree
        .list_directory(&BasedPath::root(SETTINGS_DIRECTORY))?
        .into_iter()
        .filter(matches_tool)
        .collect();
    ensure!(
        names.len() < 2,
        "{SETTINGS_DIRECTORY} has {} for one tool; merge them",
        names.join(" and ")
    );
    Ok(BasedPath::root(SETTINGS_DIRECTORY).join(names.first().map_or(tool.id, String::as_str)))
}

fn read_document(tree: &Tree, location: &BasedPath) -> Result<Option<Document>> {
    let Some(bytes) = tree.read_file(location)? else { return Ok(None) };
    let path = tree.bases.to_absolute_path(location);
    let text =
        std::str::from_utf8(&bytes).map_err(|_| anyhow!("{} is not UTF-8 text", path.display()))?;
    let document = Document::parse(Format::from_file_name(&location.path), text);
    Ok(Some(document.map_err(|error| anyhow!("{}:{error}", path.display()))?))
}

/// A settings file on this machine that differs from the repository's copy.
#[derive(Serialize)]
struct DifferingFile {
    tool: &'static str,
    path: PathBuf,
    differences: Vec<Difference>,
    /// `None` if the file does not exist.
    #[serde(skip)]
    machine_document: Option<Document>,
}

fn find_differing_files(
    tools: &[&'static AgentTool],
    tree: &Tree,
    lock: &Lock,
) -> Result<Vec<DifferingFile>> {
    let mut files = Vec::new();
    for (tool, name) in tools
        .iter()
        .flat_map(|tool| tool.settings.rewritten_files.iter().map(move |name| (tool, *name)))
    {
        let location = BasedPath::tool(tool, name);
        let repository_document =
            read_document(tree, &find_tool_directory(tree, tool)?.join(name))?;
        let (Some(repository_document), Some(path)) =
            (repository_document, tree.resolve_path(&location)?)
        else {
            continue;
        };
        let machine_document = read_document(tree, &location)?;
        let empty_object = Value::Object(Default::default());
        let is_managed =
            |array: &[String], element: &Value| lock.manages_value(&path, array, element);
        let differences = settings::find_differences(
            repository_document.value(),
            machine_document.as_ref().map_or(&empty_object, Document::value),
            &is_managed,
        );
        if !differences.is_empty() {
            files.push(DifferingFile { tool: tool.id, path, differences, machine_document });
        }
    }
    Ok(files)
}

/// Plans the backups and the new values. The rest of the plan then restores Spine's entries.
fn plan_settings_update(planner: &mut Planner, tools: &[&'static AgentTool]) -> Result<()> {
    let timestamp = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ").to_string();
    for DifferingFile { tool, path, differences, machine_document } in
        find_differing_files(tools, &planner.tree, &planner.lock)?
    {
        let Some(mut machine_document) = machine_document else { continue };
        let name = path.file_name().unwrap_or_default().display();
        let backup = env::get_state_directory()?
            .join("backups")
            .join(tool)
            .join(format!("{timestamp}-{name}"));
        planner.plan_unmanaged_change(
            &BasedPath::absolute(&backup),
            planner.tree.get_node(&path)?,
            Topic::Backup,
        )?;
        for Difference { key, repository, .. } in differences {
            machine_document
                .set(&key, &repository)
                .map_err(|error| anyhow!("{}:{error}", path.display()))?;
        }
        let file =
            Node::File { bytes: machine_document.text().as_bytes().into(), executable: false };
        planner.plan_unmanaged_change(&BasedPath::absolute(&path), file, Topic::Settings)?;
    }
    Ok(())
}
