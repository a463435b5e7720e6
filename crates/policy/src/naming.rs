//! Naming rules for new files and branches.

use schemars::JsonSchema;
use serde::Deserialize;
use spine_core::paths;

use crate::FileNames;
use crate::commit::TYPES;

#[derive(Clone, Copy, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
pub enum Style {
    #[serde(rename = "kebab-case")]
    Kebab,
    #[serde(rename = "snake_case")]
    Snake,
    #[serde(rename = "camelCase")]
    Camel,
    #[serde(rename = "PascalCase")]
    Pascal,
    #[serde(rename = "any")]
    Any,
}

/// File stems that other programs require, regardless of the project's naming style.
const RESERVED_STEMS: &[&str] = &[
    "Cargo",
    "CMakeLists",
    "Containerfile",
    "Dockerfile",
    "Gemfile",
    "Jenkinsfile",
    "Justfile",
    "Makefile",
    "Pipfile",
    "Podfile",
    "Procfile",
    "Rakefile",
    "docker-compose",
    "package-lock",
    "pnpm-lock",
    "pnpm-workspace",
];

impl Style {
    fn name(self) -> &'static str {
        match self {
            Self::Kebab => "kebab-case",
            Self::Snake => "snake_case",
            Self::Camel => "camelCase",
            Self::Pascal => "PascalCase",
            Self::Any => "any style",
        }
    }

    fn matches(self, stem: &str) -> bool {
        let is_joined_by = |separator| {
            stem.chars()
                .all(|character| character == separator || is_lowercase_alphanumeric(character))
        };
        let is_one_word = stem.chars().all(char::is_alphanumeric);
        match self {
            Self::Kebab => is_joined_by('-'),
            Self::Snake => is_joined_by('_'),
            Self::Camel => is_one_word && !stem.starts_with(char::is_uppercase),
            Self::Pascal => is_one_word && !stem.starts_with(char::is_lowercase),
            Self::Any => true,
        }
    }

    fn convert_case(self, stem: &str) -> String {
        match self {
            Self::Kebab => heck::AsKebabCase(stem).to_string(),
            Self::Snake => heck::AsSnakeCase(stem).to_string(),
            Self::Camel => heck::AsLowerCamelCase(stem).to_string(),
            Self::Pascal => heck::AsUpperCamelCase(stem).to_string(),
            Self::Any => stem.to_owned(),
        }
    }
}

fn is_lowercase_alphanumeric(character: char) -> bool {
    character.is_alphanumeric() && !character.is_uppercase()
}

/// Returns an error message if the name of a new file at the repository-relative `path` violates
/// `rules`.
pub fn find_file_name_error(rules: &FileNames, path: &str) -> Option<String> {
    let name = paths::file_name(path);
    // Frameworks assign meaning to punctuation around a name: `__init__`, `[id]`, `+page`, `$slug`.
    let stem = name.split('.').next()?.trim_matches(|character| "_[]()+$@".contains(character));
    let style = match rules {
        FileNames::Everywhere(_) if path.starts_with('.') => return None,
        FileNames::Everywhere(style) => *style,
        FileNames::ByPath(styles) => {
            let matching_styles =
                styles.iter().filter(|(pattern, _)| paths::matches_pattern(pattern, path));
            *matching_styles.max_by_key(|(pattern, _)| pattern.len())?.1
        }
    };
    let is_document = !name.contains('.') || name.ends_with(".md") || name.ends_with(".txt");
    let is_reserved =
        RESERVED_STEMS.contains(&stem) || is_document && !stem.contains(char::is_lowercase);
    (!is_reserved && !style.matches(stem)).then(|| {
        let suggested_name = name.replacen(stem, &style.convert_case(stem), 1);
        format!("New file names must be in {}: rename {path} to `{suggested_name}`.", style.name())
    })
}

/// Returns an error message if the branch `name` matches none of `patterns`. If `patterns` is
/// empty, `name` must have the form `type/short-name`.
pub fn find_branch_name_error(patterns: &[String], name: &str) -> Option<String> {
    if !patterns.is_empty() {
        let is_valid = patterns.iter().any(|pattern| fast_glob::glob_match(pattern.trim(), name));
        return (!is_valid).then(|| {
            format!("The branch name `{name}` must match one of: {}.", patterns.join(", "))
        });
    }
    let types = [TYPES, &["feature", "bugfix", "hotfix", "release"]].concat();
    let is_valid = name.split_once('/').is_some_and(|(branch_type, rest)| {
        types.contains(&branch_type)
            && !rest.is_empty()
            && rest
                .chars()
                .all(|character| is_lowercase_alphanumeric(character) || "-.".contains(character))
    });
    (!is_valid).then(|| {
        format!(
            "The branch name `{name}` must be `type/short-name` in lower case, such as \
             `fix/login-timeout`. The types are {}.",
            types.join(", ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn file_name_error_suggests_valid_name() {
        assert_eq!(
            find_file_name_error(&FileNames::Everywhere(Style::Kebab), "src/UserCard.test.tsx")
                .unwrap(),
            "New file names must be in kebab-case: rename src/UserCard.test.tsx to `user-card.test.tsx`."
        );
    }

    #[test]
    fn reserved_file_names_are_accepted() {
        for path in [
            "README.md",
            "LICENSE",
            "api/Dockerfile.dev",
            "a/__init__.py",
            "app/[id].tsx",
            "a/.eslintrc.json",
            ".github/pull_request_template.md",
            "größe-2.rs",
        ] {
            assert_eq!(find_file_name_error(&FileNames::Everywhere(Style::Kebab), path), None);
        }
    }

    #[test]
    fn longest_pattern_takes_precedence() {
        let styles = [("src", Style::Snake), ("src/ui/*.tsx", Style::Pascal)];
        let rules =
            FileNames::ByPath(styles.map(|(pattern, style)| (pattern.to_owned(), style)).into());
        let is_valid = |path| find_file_name_error(&rules, path).is_none();
        assert!(
            is_valid("src/ui/Card.tsx") && is_valid("src/a_b.ts") && is_valid("docs/Any Name.md")
        );
        assert!(!is_valid("src/ui/card.tsx") && !is_valid("src/aB.ts"));
    }

    #[test]
    fn branch_name_requires_type_or_matching_pattern() {
        let is_valid = |patterns: &[String], name| find_branch_name_error(patterns, name).is_none();
        assert!(is_valid(&[], "fix/0042-login") && is_valid(&[], "release/1.2"));
        assert!(!is_valid(&[], "login") && !is_valid(&[], "fix/Login") && !is_valid(&[], "fix/"));
        let custom_patterns = ["team/*".to_owned()];
        assert!(is_valid(&custom_patterns, "team/A") && !is_valid(&custom_patterns, "fix/login"));
    }
}
