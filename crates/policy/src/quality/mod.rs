//! `.agents/quality.toml`: commands that changed files have to pass.

pub mod guesses;
pub mod seed;

use std::borrow::Cow;

use regex::Regex;
use serde::{Deserialize, Serialize};
use spine_core::format::{self, VersionHeader};
use spine_core::text;
use toml::Spanned;

/// Relative to the project.
pub const PATH: &str = ".agents/quality.toml";

const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// Runs first, with the files as arguments. Its failure does not fail the gate.
    LintFix,
    /// Takes the files as arguments.
    Lint,
    /// Takes no arguments.
    Typecheck,
}

impl Step {
    pub const ALL: [Self; 3] = [Self::LintFix, Self::Lint, Self::Typecheck];

    pub fn key(self) -> &'static str {
        match self {
            Self::LintFix => "lint_fix",
            Self::Lint => "lint",
            Self::Typecheck => "typecheck",
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{PATH}:{line}: {cause}")]
pub struct Error {
    line: usize,
    cause: String,
}

#[derive(Debug)]
pub struct Gate {
    paths: Regex,
    files: Regex,
    /// The commands' working directory, relative to the project: empty, or with a trailing slash.
    pub dir: String,
    /// Only the steps that have a command.
    pub steps: Vec<(Step, String)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QualityFile {
    #[serde(
        default,
        rename = "version",
        deserialize_with = "format::deserialize_version::<VERSION, _>"
    )]
    _version: Option<u32>,
    #[serde(default)]
    gate: Vec<GateTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct GateTable {
    paths: Option<Spanned<String>>,
    files: Option<Spanned<String>>,
    dir: Option<Spanned<String>>,
    lint_fix: String,
    lint: String,
    typecheck: String,
}

/// Parses `source` and returns the gates that have at least one command.
pub fn parse(source: &str) -> Result<Vec<Gate>, Error> {
    let source: String = source.split_inclusive('\n').map(to_valid_toml).collect();
    let make_error = |offset, cause| Error { line: text::get_line_number(&source, offset), cause };
    let file: QualityFile = toml::from_str(&source).map_err(|error| {
        let error = toml::from_str::<VersionHeader<VERSION>>(&source).err().unwrap_or(error);
        make_error(error.span().map_or(0, |span| span.start), error.message().to_owned())
    })?;
    let gates = file.gate.into_iter().filter_map(|table| Gate::new(table).transpose());
    gates.collect::<Result<_, _>>().map_err(|(offset, cause)| make_error(offset, cause))
}

/// Escapes the backslashes in `line`. agentspine does not process escapes, so its files contain
/// `"\.ts$"`, which TOML rejects.
fn to_valid_toml(line: &str) -> Cow<'_, str> {
    let Some((key, value)) = line.split_once('=') else { return line.into() };
    let (key, value) = (key.trim(), value.trim());
    let is_literal = value.contains('\\')
        && value.starts_with('"')
        && !value.starts_with("\"\"\"")
        && (["paths", "files"].contains(&key)
            || Step::ALL.map(Step::key).contains(&key) && line.parse::<toml::Table>().is_err());
    if !is_literal {
        return line.into();
    }
    let escape_backslashes = |part: &str| part.replace('\\', r"\\").replace(r#"\\""#, r#"\""#);
    line.split(r"\\").map(escape_backslashes).collect::<Vec<_>>().join(r"\\").into()
}

impl Gate {
    /// Builds a gate from `table`, or `None` if it has no command. An error includes the byte
    /// offset of the invalid value.
    fn new(table: GateTable) -> Result<Option<Self>, (usize, String)> {
        let commands = [table.lint_fix, table.lint, table.typecheck];
        let steps = Step::ALL.into_iter().zip(commands.map(|command| command.trim().to_owned()));
        let steps: Vec<_> = steps.filter(|(_, command)| !command.is_empty()).collect();
        if steps.is_empty() {
            return Ok(None);
        }
        let [paths, files, dir] = [table.paths, table.files, table.dir].map(|value| {
            value.map(|value| (value.span().start, value.into_inner())).unwrap_or_default()
        });
        let compile_pattern = |(offset, compile_pattern): (usize, String)| {
            Regex::new(&compile_pattern).map_err(|error| {
                let cause = text::format_regex_error(&error);
                (offset, format!("`{compile_pattern}` is not a regular expression: {cause}"))
            })
        };
        let make_directory_error =
            || (dir.0, format!("`{}` is not a directory in the repository", dir.1));
        let directory = spine_core::paths::to_relative("/project".as_ref(), &dir.1)
            .ok_or_else(make_directory_error)?;
        let dir = if directory.is_empty() { directory } else { directory + "/" };
        Ok(Some(Self {
            paths: compile_pattern(paths)?,
            files: compile_pattern(files)?,
            dir,
            steps,
        }))
    }

    /// Returns `true` if this gate applies to the project-relative `path`.
    pub fn covers(&self, path: &str) -> bool {
        path.starts_with(&self.dir)
            && self.paths.find(path).is_some_and(|regex_match| regex_match.start() == 0)
            && self.files.is_match(path)
    }

    /// Returns a string that is different for any two different gates.
    pub fn compute_fingerprint(&self) -> String {
        format!("{:?}", (self.paths.as_str(), self.files.as_str(), &self.dir, &self.steps))
    }

    /// Converts a covered `path` to a command argument that cannot be parsed as an option.
    pub fn to_argument(&self, path: &str) -> String {
        let path = path.strip_prefix(&self.dir).unwrap_or(path);
        if path.starts_with(['-', '@', '+']) { format!("./{path}") } else { path.to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_gate(keys: &str) -> Gate {
        parse(&format!("[[gate]]\r\nlint = 'x'\r\n{keys}")).unwrap().remove(0)
    }

    #[test]
    fn paths_pattern_is_anchored_and_files_pattern_is_not() {
        let gate = parse_gate("paths = 'web/|api/'\nfiles = 'ts$'");
        assert!(gate.covers("api/a.ts"));
        assert!(!gate.covers("old/api/a.ts") && !gate.covers("api/a.js"));
    }

    #[test]
    fn pattern_escaping_styles_are_equivalent() {
        for files in [r#""\.ts\b""#, r#""\\.ts\\b""#, r"'\.ts\b'"] {
            let gate = parse_gate(&format!("files = {files} # types"));
            assert!(gate.covers("a.ts") && !gate.covers("a_ts"), "{files}");
        }
        assert_eq!(parse_gate(r#"typecheck = "grep \"\.\"""#).steps[1].1, r#"grep "\.""#);
    }

    #[test]
    fn arguments_are_relative_to_dir_and_never_options() {
        let gate = parse_gate("dir = './web'");
        assert_eq!([gate.to_argument("web/a.ts"), gate.to_argument("web/-f")], ["a.ts", "./-f"]);
        assert!(!gate.covers("website/a.ts"));
    }

    #[test]
    fn errors_include_line_number() {
        let parse_error_message =
            |keys| parse(&format!("[[gate]]\nlint = 'x'\n{keys}")).unwrap_err().to_string();
        assert_eq!(
            parse_error_message("files = '*.ts'"),
            ".agents/quality.toml:3: `*.ts` is not a regular expression: repetition operator missing expression"
        );
        assert!(
            parse_error_message("dir = '../x'")
                .ends_with(":3: `../x` is not a directory in the repository")
        );
        assert!(parse_error_message("test = 'x'").contains(":3: unknown field `test`"));
    }
}
