//! The `[worktree]` section of `spine.toml`, and validation of worktree names.

use schemars::JsonSchema;
use serde::Deserialize;

/// The directory in the main checkout that contains the worktrees.
pub const DIRECTORY: &str = ".worktrees";

/// The file in which agentspine stores these settings, as shell assignments.
pub const ENV_FILE: &str = ".agents/worktree.env";

/// Settings for `spine worktree create`.
#[derive(Clone, Debug, Deserialize, Eq, JsonSchema, PartialEq)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "WorktreeSettings")]
pub struct Settings {
    /// A shell command to run in a new worktree, such as `npm ci`.
    pub install: String,
    /// The worktree NAME is on the branch PREFIX/NAME.
    pub branch_prefix: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { install: String::new(), branch_prefix: "feature".to_owned() }
    }
}

impl Settings {
    /// Parses `text`, the content of [`ENV_FILE`], without executing it.
    pub fn from_env_file(text: &str) -> Option<Self> {
        let text =
            text.replace('\r', "\n") + "\nprobe \"$WORKTREE_INSTALL\" \"$WORKTREE_BRANCH_PREFIX\"";
        let default_variables = [("WORKTREE_INSTALL", ""), ("WORKTREE_BRANCH_PREFIX", "feature")];
        let commands =
            spine_shell::extract_commands(&text, "/".as_ref(), &default_variables).ok()?;
        let probe_command = commands.last().filter(|command| command.program() == "probe")?;
        let [install, prefix] = probe_command.arguments() else { return None };
        Some(Self {
            install: install.as_known_str()?.into(),
            branch_prefix: prefix.as_known_str()?.into(),
        })
    }

    pub fn format_branch_name(&self, name: &str) -> String {
        match self.branch_prefix.trim().trim_end_matches('/') {
            "" => name.to_owned(),
            prefix => format!("{prefix}/{name}"),
        }
    }
}

/// Returns `true` if the ignored `path` is a tool-generated artifact other than build output.
pub fn is_tool_artifact(path: &str) -> bool {
    const ARTIFACT_PATTERN: &str = "{Thumbs.db,.*cache,.coverage,.pnp.*,next-env.d.ts,package-lock.json,\
                         .hypothesis,test-results,playwright-report,*.{lock,log,a,so,map}}";
    spine_core::paths::matches_pattern(ARTIFACT_PATTERN, path)
}

/// Checks that `name` is valid as a directory name and as the last component of a branch name, and
/// cannot be parsed as an option.
pub fn validate_name(name: &str) -> Result<(), String> {
    let is_valid = name.starts_with(|first_character: char| {
        first_character.is_alphanumeric() || first_character == '_'
    }) && name
        .chars()
        .all(|character| character.is_alphanumeric() || "._-".contains(character))
        && !name.contains("..")
        && !name.ends_with('.')
        && !name.ends_with(".lock");
    is_valid.then_some(()).ok_or_else(|| {
        format!(
            "`{name}` is not a valid worktree name: use letters, digits, `_`, and inside the name `-` \
             or single dots"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn name_must_be_single_path_component() {
        for name in ["login", "0042-fix_it", "v1.2", "größe"] {
            assert_eq!(validate_name(name), Ok(()));
        }
        for name in ["", "..", ".hidden", "-f", "a/b", "a b", "a..b", "a.", "a.lock"] {
            assert!(validate_name(name).is_err(), "{name}");
        }
    }

    #[test]
    fn env_file_is_parsed_with_shell_semantics() {
        let parse_env_file = |text| {
            Settings::from_env_file(text)
                .map(|settings| settings.format_branch_name("a") + " " + &settings.install)
        };
        assert_eq!(
            parse_env_file("# note\rWORKTREE_INSTALL=\"npm ci\"\r\n").unwrap(),
            "feature/a npm ci"
        );
        assert_eq!(parse_env_file("export WORKTREE_BRANCH_PREFIX='fix' # why").unwrap(), "fix/a ");
        assert_eq!(parse_env_file("WORKTREE_BRANCH_PREFIX=$(date)"), None);
    }

    #[test]
    fn branch_prefix_is_joined_with_one_slash() {
        let format_branch = |prefix: &str| {
            Settings { branch_prefix: prefix.into(), ..Settings::default() }.format_branch_name("a")
        };
        assert_eq!(
            [format_branch("fix"), format_branch("fix/"), format_branch("")],
            ["fix/a", "fix/a", "a"]
        );
    }
}
