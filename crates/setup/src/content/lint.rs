//! Validates skills against the Agent Skills specification, without modifying any file.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;
use spine_splice::front_matter::MarkdownDocument;

use super::item::MAX_NAME_LENGTH;
use super::*;
use crate::tree::Node;

pub(super) const MAX_DESCRIPTION_LENGTH: usize = 1024;
const MAX_COMPATIBILITY_LENGTH: usize = 500;
const MAX_LINE_COUNT: usize = 500;
const STANDARD_KEYS: [&str; 6] =
    ["name", "description", "license", "compatibility", "metadata", "allowed-tools"];
/// Keys that tools have added to the specification.
const EXTENSION_KEYS: [&str; 13] = [
    source::MANUAL_INVOCATION_KEY,
    "user-invocable",
    "argument-hint",
    "arguments",
    "when_to_use",
    "paths",
    "model",
    "effort",
    "context",
    "agent",
    "hooks",
    "icon",
    "color",
];

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// A violation of the specification, which prevents some tool from loading the skill.
    Error,
    Warning,
}

#[derive(Debug, Serialize)]
pub struct LintFinding {
    pub file: String,
    pub line: usize,
    pub severity: Severity,
    pub message: String,
}

#[derive(Debug, Default, Serialize)]
pub struct LintReport {
    #[serde(rename = "skills")]
    pub skill_count: usize,
    pub findings: Vec<LintFinding>,
}

impl LintReport {
    /// Validates the skill in `directory`, or every skill under it if it is not itself a skill.
    pub fn check_directory(&mut self, tree: &Tree, directory: &BasedPath) -> Result<()> {
        let view = TreeView { tree, is_user_scope: false };
        let is_skill = view.is_file(&directory.join(SKILL_FILE))?;
        let skills = if is_skill { vec![directory.clone()] } else { view.find_skills(directory)? };
        let mut skills_by_name = BTreeMap::new();
        for skill in &skills {
            let file = skill.join(SKILL_FILE);
            let real_path = tree.bases.to_absolute_path(skill);
            let directory_name =
                real_path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.skill_count += 1;
            if view.is_link(&file)? {
                self.add_finding(
                    &file,
                    1,
                    Severity::Warning,
                    "some tools skip a SKILL.md that is a link; link its directory".into(),
                );
            }
            match view.read_text(&file) {
                Ok(text) => self.check_text(&file, &directory_name, &text.unwrap_or_default()),
                Err(_) => self.add_finding(
                    &file,
                    1,
                    Severity::Error,
                    "it is not UTF-8 text; save it as UTF-8".into(),
                ),
            }
            if let Some(duplicate_skill) = skills_by_name.insert(directory_name, skill) {
                self.add_finding(
                    &file,
                    1,
                    Severity::Error,
                    format!("{duplicate_skill} has the same name; rename one"),
                );
            }
        }
        if !is_skill {
            self.check_non_skill_entries(view, directory, &skills)?;
        }
        Ok(())
    }

    fn check_non_skill_entries(
        &mut self,
        view: TreeView,
        directory: &BasedPath,
        skills: &[BasedPath],
    ) -> Result<()> {
        let prefix_length = directory.join("").path.len();
        let skill_entry_names: std::collections::HashSet<_> = skills
            .iter()
            .filter_map(|skill| skill.path[prefix_length..].split('/').next())
            .collect();
        for name in view
            .tree
            .list_directory(directory)?
            .iter()
            .filter(|name| !name.starts_with('.') && !skill_entry_names.contains(name.as_str()))
        {
            let location = directory.join(name);
            let miscased_file = view
                .tree
                .list_directory(&location)?
                .into_iter()
                .find(|file| file.eq_ignore_ascii_case(SKILL_FILE));
            match (view.tree.get_resolved_node(&location)?, miscased_file) {
                (Node::File { .. }, _) => {}
                (_, Some(file)) => self.add_finding(
                    &location.join(&file),
                    1,
                    Severity::Error,
                    "rename the file to SKILL.md; the name is case-sensitive".into(),
                ),
                (Node::Directory, _) => self.add_finding(
                    &location,
                    1,
                    Severity::Warning,
                    "the directory has no SKILL.md, so it is not a skill".into(),
                ),
                _ => self.add_finding(
                    &location,
                    1,
                    Severity::Warning,
                    "the symlink's target does not exist".into(),
                ),
            }
        }
        Ok(())
    }

    fn check_text(&mut self, file: &BasedPath, directory: &str, text: &str) {
        let page = match MarkdownDocument::parse(text) {
            Ok(page) => page,
            Err(error) => {
                return self.add_finding(file, error.line, Severity::Error, error.to_string());
            }
        };
        for (key, message) in validate_fields(&page, directory) {
            self.add_finding(file, page.get_line_number(key), Severity::Error, message);
        }
        for raw_field in &page.raw_fields {
            let key = raw_field.key.as_str();
            let is_truncated = page.get_text(key).is_some_and(|value| {
                raw_field
                    .text
                    .strip_prefix(&value)
                    .is_some_and(|suffix| suffix.starts_with(" #") && !suffix.starts_with(" # "))
            });
            let message = if !raw_field.is_valid_yaml {
                format!(
                    "the value of `{key}` is not valid YAML, which strict parsers reject; put it in quotes"
                )
            } else if is_truncated {
                format!("` #` starts a comment, which truncates `{key}`; put the value in quotes")
            } else if STANDARD_KEYS.contains(&key) || EXTENSION_KEYS.contains(&key) {
                continue;
            } else if let Some(suggestion) = spine_core::text::find_closest_match(
                &key.to_lowercase(),
                STANDARD_KEYS.into_iter().chain(EXTENSION_KEYS),
            ) {
                format!("unknown key `{key}`; did you mean `{suggestion}`?")
            } else {
                format!("unknown key `{key}`; put custom keys under `metadata`")
            };
            self.add_finding(file, raw_field.line, Severity::Warning, message);
        }
        if page.body.lines().count() > MAX_LINE_COUNT {
            let message = format!(
                "the text is over {MAX_LINE_COUNT} lines; move detail into files that it refers to"
            );
            self.add_finding(file, 1, Severity::Warning, message);
        }
    }

    fn add_finding(&mut self, file: &BasedPath, line: usize, severity: Severity, message: String) {
        self.findings.push(LintFinding { file: file.to_string(), line, severity, message });
    }
}

fn validate_fields(page: &MarkdownDocument, directory: &str) -> Vec<(&'static str, String)> {
    let mut errors = Vec::new();
    match page.get_text("name") {
        None => errors.push(("name", format!("there is no name; add `name: {}`", slugify(directory)))),
        Some(name) if name != slugify(&name) => errors.push(("name", format!(
            "`{name}` is not a valid name; use up to {MAX_NAME_LENGTH} lower-case letters, digits and single hyphens, as in `{}`",
            slugify(&name)
        ))),
        Some(name) if name != directory => errors.push(("name", format!("the name `{name}` differs from the directory name `{directory}`"))),
        Some(_) => {}
    }
    if page.get_text("description").is_none_or(|text| text.is_empty()) {
        errors.push((
            "description",
            "there is no description; state what the skill does and when to use it".into(),
        ));
    }
    for (key, limit) in
        [("description", MAX_DESCRIPTION_LENGTH), ("compatibility", MAX_COMPATIBILITY_LENGTH)]
    {
        let length = page.get_text(key).map_or(0, |text| text.chars().count());
        if length > limit {
            errors
                .push((key, format!("`{key}` has {length} characters, and the limit is {limit}")));
        }
    }
    if page.get("metadata").is_some_and(|metadata| !Value::is_object(metadata)) {
        errors.push(("metadata", "`metadata` must map keys to strings".into()));
    }
    errors
}
