//! `spine decisions add`.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use spine_core::text::to_single_line;
use spine_core::{paths, secrets};
use spine_decisions::{Check, Document, Field, Keywords, Kind, MAX_TEXT_LENGTH, lint};
use spine_system::error::CommandError;
use spine_system::{env, ui};

use super::ChangeReport;
use crate::decisions::{audit, store};
use crate::project::{CommandContext, Project};

#[derive(clap::Args)]
pub(crate) struct AddArgs {
    /// invariant, rejected or taste
    #[arg(value_parser = parse_kind)]
    kind: Kind,
    /// The decision, in one line
    text: String,
    /// The files that it applies to, relative to the project root. Defaults to all files
    #[arg(long, value_name = "GLOB")]
    paths: Vec<String>,
    /// Files to which it does not apply
    #[arg(long, value_name = "GLOB")]
    except: Vec<String>,
    /// A pattern that no line may match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    forbid: Vec<String>,
    /// A pattern that each file must match
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    require: Vec<String>,
    /// Also search comments for the forbidden patterns
    #[arg(long)]
    comments: bool,
    /// A command that agents may not run, such as `npm` or `git commit --amend`
    #[arg(long, value_name = "COMMAND")]
    forbid_command: Vec<String>,
    /// Files that must change together, or with --paths whenever those change
    #[arg(long, value_name = "GLOB")]
    together: Vec<String>,
    /// A command that must succeed, with the changed files as "$@". Requires approval with `spine
    /// trust`
    #[arg(long, value_name = "COMMAND")]
    run: Vec<String>,
    /// A line or command that the check must accept
    #[arg(long, value_name = "EXAMPLE", allow_hyphen_values = true)]
    passes: Vec<String>,
    /// A line or command that the check must reject
    #[arg(long, value_name = "EXAMPLE", allow_hyphen_values = true)]
    fails: Vec<String>,
}

fn parse_kind(name: &str) -> Result<Kind, &'static str> {
    Kind::from_name(name).ok_or("the kinds are invariant, rejected and taste")
}

impl AddArgs {
    pub(super) fn run(mut self, context: &CommandContext) -> Result<()> {
        let project = context.open_project()?;
        for globs in [&mut self.paths, &mut self.except, &mut self.together] {
            globs.iter_mut().for_each(|glob| relativize_glob(&project, glob));
        }
        let (text, check) = (to_single_line(&self.text), self.build_check()?);
        if let Some(error_message) =
            find_text_error(&text).or_else(|| lint::find_check_error(&check))
        {
            return Err(CommandError::usage(error_message).into());
        }
        let origin = env::detect_running_tool().map_or("manual", |tool| tool.id);
        let id = store::edit_decisions(&project, |draft, _| {
            reject_duplicate(&draft.parse_document(), &text)?;
            let id = draft.add(self.kind, origin, &text);
            draft.add_check(&id, &check);
            Ok(id)
        })?;
        context.print_report(&ChangeReport {
            message: format!("Added {id}: {text}"),
            details: json!({ "id": id }),
        })?;
        warn_unmatched_globs(&project, &check);
        if check.has(Field::Run) {
            ui::print_hint("its command runs once the user has approved it with `spine trust`");
        }
        Ok(())
    }

    fn build_check(&self) -> Result<Check<'_>> {
        let field_arguments = [
            (Field::Paths, &self.paths),
            (Field::Except, &self.except),
            (Field::Forbid, &self.forbid),
            (Field::Require, &self.require),
            (Field::ForbidCommand, &self.forbid_command),
            (Field::Together, &self.together),
            (Field::Run, &self.run),
            (Field::Passes, &self.passes),
            (Field::Fails, &self.fails),
        ];
        let mut values = Vec::from_iter(self.comments.then_some((Field::Comments, "yes")));
        for (field, text) in field_arguments
            .iter()
            .flat_map(|(field, arguments)| arguments.iter().map(|argument| (*field, argument)))
        {
            if field.split(text).next().is_none() {
                return Err(CommandError::usage(format!("--{} is empty", field.name())).into());
            }
            values.extend(field.split(text).map(|value| (field, value)));
        }
        Ok(values.into_iter().collect())
    }
}

/// Makes an absolute `glob` relative to the project root. Agents often pass absolute paths, which
/// would match nothing.
fn relativize_glob(project: &Project, glob: &mut String) {
    let path = Path::new(glob);
    if let Some(relative_path) =
        path.is_absolute().then(|| project.to_relative_path(path)).flatten()
    {
        *glob = if relative_path.is_empty() { ".".to_owned() } else { format!("/{relative_path}") };
    }
}

/// Warns about each `paths` glob of `check` that matches no file. This is not an error, because the
/// files may be created later.
fn warn_unmatched_globs(project: &Project, check: &Check) {
    let files = check.has(Field::Paths).then(|| audit::list_project_files(project).ok()).flatten();
    for glob in check.get(Field::Paths) {
        if files
            .as_ref()
            .is_some_and(|files| !files.iter().any(|file| paths::matches_pattern(glob, file)))
        {
            ui::print_warning(format_args!(
                "`{glob}` matches no file; paths start at the project's root"
            ));
        }
    }
}

fn find_text_error(text: &str) -> Option<String> {
    match text.chars().count() {
        0 => Some("the decision has no text".to_owned()),
        length if length > MAX_TEXT_LENGTH => Some(format!(
            "the decision has {length} characters; shorten it to {MAX_TEXT_LENGTH} or fewer"
        )),
        _ => secrets::find_secrets(text.as_bytes()).first().map(|secret| {
            format!("the decision text contains a possible secret ({}); remove it", secret.kind)
        }),
    }
}

fn reject_duplicate(document: &Document, text: &str) -> Result<()> {
    let mut entries = document.entries.iter();
    if let Some(duplicate) =
        entries.clone().find(|entry| entry.statement().eq_ignore_ascii_case(text))
    {
        let hint = "to change its check, edit it under `## Checks` in SPINE.md";
        return Err(CommandError::new(format!("the decision duplicates {}", duplicate.id))
            .hint(hint)
            .into());
    }
    let keywords = Keywords::from_text(text);
    if let Some(near_duplicate) =
        entries.find(|entry| Keywords::from_text(entry.statement()).is_similar_to(&keywords))
    {
        ui::print_warning(format_args!(
            "{} is a near-duplicate: {}",
            near_duplicate.id,
            near_duplicate.statement()
        ));
    }
    Ok(())
}
