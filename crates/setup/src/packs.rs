//! Packs: plain files under `packs/NAME/` that are embedded in the binary and copied into
//! `.agents/`.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use spine_core::text::format_suggestion;

use crate::entry::{BasedPath, DesiredState, EntryContent, Note, Topic};
use crate::lock::Lock;
use crate::tree::{Node, Tree};

/// The pack that is always installed.
pub const CORE_PACK: &str = "core";

const MANIFEST_FILE: &str = "pack.toml";

static EMBEDDED_FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/packs");

static ALL: LazyLock<Vec<Pack>> = LazyLock::new(|| {
    let parse_pack = |directory: &'static Dir| {
        let manifest = directory.get_file(directory.path().join(MANIFEST_FILE))?.contents_utf8()?;
        let pack = toml::from_str(manifest).expect("pack manifests are validated by a test");
        Some(Pack { name: directory.path().to_str()?, ..pack })
    };
    let mut packs: Vec<_> = EMBEDDED_FILES.dirs().filter_map(parse_pack).collect();
    packs.sort_by_key(|pack| (pack.name != CORE_PACK, pack.name));
    packs
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pack {
    #[serde(skip)]
    pub name: &'static str,
    /// A one-line description.
    pub summary: String,
    /// The packs that are installed with this pack.
    #[serde(default)]
    #[serde(rename = "needs")]
    pub dependencies: Vec<String>,
    /// Individual skills of other packs that are installed with this pack, each as `PACK/SKILL`.
    #[serde(default)]
    #[serde(rename = "borrows")]
    pub included_skills: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("unknown pack `{name}`; {}", format_suggestion(.name, "packs", list_packs().iter().map(|pack| pack.name)))]
pub struct UnknownPackError {
    name: String,
}

pub fn list_packs() -> &'static [Pack] {
    &ALL
}

/// Returns the pack called `name`, ignoring case.
pub fn find_pack(name: &str) -> Result<&'static Pack, UnknownPackError> {
    let pack = list_packs().iter().find(|pack| pack.name.eq_ignore_ascii_case(name.trim()));
    pack.ok_or_else(|| UnknownPackError { name: name.to_owned() })
}

/// Returns the packs in `selected_names`, their transitive dependencies, and the core pack.
pub fn resolve_packs(selected_names: &[String]) -> Result<Vec<&'static Pack>, UnknownPackError> {
    let mut pending_names: Vec<_> =
        selected_names.iter().map(String::as_str).chain([CORE_PACK]).collect();
    let mut packs_by_name = BTreeMap::new();
    while let Some(name) = pending_names.pop() {
        let pack = find_pack(name)?;
        if packs_by_name.insert(pack.name, pack).is_none() {
            pending_names.extend(pack.dependencies.iter().map(String::as_str));
        }
    }
    Ok(packs_by_name.into_values().collect())
}

/// Returns the text of the embedded file at `path`, such as `review/agents/validator.md`.
pub fn read_pack_file(path: &str) -> Option<&'static str> {
    EMBEDDED_FILES.get_file(path)?.contents_utf8()
}

impl Pack {
    /// Returns the files of the pack and of its included skills, by path relative to `.agents/`.
    pub fn list_files(&self) -> BTreeMap<String, &'static [u8]> {
        let included_paths =
            self.included_skills.iter().map(|skill| skill.replacen('/', "/skills/", 1));
        let mut directories: Vec<_> = included_paths
            .chain([self.name.to_owned()])
            .filter_map(|path| EMBEDDED_FILES.get_dir(path))
            .collect();
        let mut files = BTreeMap::new();
        while let Some(directory) = directories.pop() {
            directories.extend(directory.dirs());
            for file in directory.files() {
                let components: Vec<_> = file
                    .path()
                    .iter()
                    .skip(1)
                    .map(|component| component.to_string_lossy())
                    .collect();
                files.insert(components.join("/"), file.contents());
            }
        }
        files.remove(MANIFEST_FILE);
        files
    }

    pub fn list_skills(&self) -> Vec<String> {
        let parse_skill_name = |path: &String| {
            Some(path.strip_prefix("skills/")?.strip_suffix("/SKILL.md")?.to_owned())
        };
        self.list_files().keys().filter_map(parse_skill_name).collect()
    }
}

/// Returns entries for the files of `packs`, except for a skill that has the same name as one of
/// the user's skills.
pub fn build_desired_state(packs: &[&Pack], tree: &Tree, lock: &Lock) -> io::Result<DesiredState> {
    let mut desired_state = DesiredState::default();
    let mut files: BTreeMap<_, _> = packs.iter().flat_map(|pack| pack.list_files()).collect();
    for skill in packs.iter().flat_map(|pack| pack.list_skills()) {
        let directory = format!("skills/{skill}/");
        let Some(pack_bytes) = files.get(&format!("{directory}SKILL.md")) else { continue };
        let location = BasedPath::root(format!(".agents/{directory}SKILL.md"));
        let has_different_content = matches!(tree.get_resolved_node(&location)?, Node::File { bytes, .. } if *bytes != **pack_bytes);
        if has_different_content && !lock.manages_path(tree, &location)
            || lock.skills.contains_key(&skill)
        {
            files.retain(|path, _| !path.starts_with(&directory));
            let text = format!("your own skill `{skill}` overrides the pack's");
            desired_state.notes.push(Note { tool: None, topic: Topic::Pack, text });
        }
    }
    for (path, bytes) in files {
        let content =
            EntryContent::File { bytes: bytes.to_vec(), executable: bytes.starts_with(b"#!") };
        desired_state.add_shared_entry(
            Topic::Pack,
            BasedPath::root(format!(".agents/{path}")),
            content,
        );
    }
    Ok(desired_state)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pack_manifests_parse_and_references_resolve() {
        assert_eq!(list_packs().len(), EMBEDDED_FILES.dirs().count());
        for pack in list_packs() {
            resolve_packs(&[pack.name.to_owned()]).unwrap();
            for included_skill in &pack.included_skills {
                let (_, skill) = included_skill.split_once('/').unwrap();
                assert!(pack.list_skills().iter().any(|name| name == skill), "{included_skill}");
            }
        }
    }

    #[test]
    fn resolve_packs_always_includes_core() {
        let packs = resolve_packs(&[]).unwrap();
        assert_eq!(packs.iter().map(|pack| pack.name).collect::<Vec<_>>(), [CORE_PACK]);
        assert!(packs[0].list_files().contains_key("skills/adapt-to-project/SKILL.md"));
    }
}
