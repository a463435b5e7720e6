//! `spine gate list` and `spine gate enable`: listing and confirming the guessed commands.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use spine_policy::quality;
use spine_policy::quality::guesses::{self, Guess};
use spine_system::error::CommandError;
use spine_system::files;
use spine_system::ui::{self, Table};

use crate::project::Project;
use crate::trust::{self, ConfiguredCommand};

#[derive(Serialize)]
pub(super) struct GateListing {
    active: Vec<ConfiguredCommand>,
    guessed: Vec<ConfiguredCommand>,
}

fn to_configured_command(guess: &Guess) -> ConfiguredCommand {
    super::build_configured_command(&guess.dir, guess.step, &guess.command)
}

/// Activates the guesses that match `names`, or all if it is empty, after the user confirms.
pub(super) fn enable_guesses(
    project: &Project,
    names: &[String],
    should_skip_prompt: bool,
) -> Result<()> {
    let source = super::read_quality_file(project)?;
    let mut selected_guesses = guesses::find_guesses(&source);
    let active_commands = super::collect_configured_commands(&quality::parse(&source)?);
    let is_match =
        |guess: &Guess, name: &String| [guess.step.key(), &guess.command].contains(&name.trim());
    let is_known = |name: &&String| {
        selected_guesses.iter().any(|guess| is_match(guess, name))
            || active_commands.iter().any(|configured_command| configured_command.command == **name)
    };
    if let Some(unknown_name) = names.iter().find(|name| !is_known(name)) {
        let error =
            CommandError::new(format!("`{unknown_name}` is not a guess in {}", quality::PATH));
        return Err(error
            .hint("`spine gate list` shows the guesses; to add a command, edit the file")
            .into());
    }
    selected_guesses
        .retain(|guess| names.is_empty() || names.iter().any(|name| is_match(guess, name)));
    if !should_skip_prompt && !selected_guesses.is_empty() {
        ui::print_status(GateListing {
            active: Vec::new(),
            guessed: selected_guesses.iter().map(to_configured_command).collect(),
        });
        ui::confirm("Run these on changed files at the end of each agent's turn?", false)?;
    }
    activate_guesses(project, &source, &selected_guesses)
}

/// Prompts the user to select the guesses to activate.
pub(crate) fn prompt_for_guesses(project: &Project) -> Result<()> {
    let source = super::read_quality_file(project)?;
    let guesses = guesses::find_guesses(&source);
    if guesses.is_empty() {
        return Ok(());
    }
    let labels = guesses.iter().map(|guess| to_configured_command(guess).to_cells());
    let selected_indices = dialoguer::MultiSelect::new()
        .with_prompt(
            "Which of these should changed files have to pass? (space selects, enter confirms)",
        )
        .items(labels.map(|[_, purpose, command]| format!("{command} ({purpose})")))
        .interact_opt()?;
    let selected_guesses: Vec<_> =
        selected_indices.into_iter().flatten().map(|index| guesses[index].clone()).collect();
    activate_guesses(project, &source, &selected_guesses)
}

fn activate_guesses(project: &Project, source: &str, selected_guesses: &[Guess]) -> Result<()> {
    if selected_guesses.is_empty() {
        return Ok(());
    }
    let edited_source = guesses::enable_guesses(source, selected_guesses);
    let active_commands = super::collect_configured_commands(&quality::parse(source)?);
    let mut added_commands = super::collect_configured_commands(&quality::parse(&edited_source)?);
    added_commands.retain(|configured_command| !active_commands.contains(configured_command));
    trust::approve_commands(project, &added_commands)?;
    write_quality_file(project, source, &edited_source)
}

/// Writes `edited_source`, and preserves a byte-order mark. Fails if the file no longer matches
/// `source`.
fn write_quality_file(project: &Project, source: &str, edited_source: &str) -> Result<()> {
    let _lock = files::lock_directory(&project.root.join(".agents"))?;
    let path = project.root.join(quality::PATH);
    let build_error =
        |cause| CommandError::new(format!("{} {cause}, so it was not edited", quality::PATH));
    if project.to_relative_path(&path).is_none() {
        return Err(build_error("resolves to a path outside the repository").into());
    }
    let bytes = files::read(&path)?.unwrap_or_default();
    let Some(byte_order_mark) =
        bytes.strip_suffix(source.as_bytes()).filter(|byte_order_mark| byte_order_mark.len() <= 3)
    else {
        return Err(build_error("was modified concurrently, or is not UTF-8")
            .hint("try again")
            .into());
    };
    files::write(&path, [byte_order_mark, edited_source.as_bytes()].concat())
}

impl GateListing {
    pub(super) fn for_project(project: &Project) -> Result<Self> {
        let guessed = guesses::find_guesses(&super::read_quality_file(project)?)
            .iter()
            .map(to_configured_command)
            .collect();
        Ok(Self { active: super::list_configured_commands(project)?, guessed })
    }
}

impl fmt::Display for GateListing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.active.is_empty() && self.guessed.is_empty() {
            return write!(f, "{} configures no commands.", quality::PATH);
        }
        let mut table = Table::default();
        for (state, commands) in [
            (ui::paint(ui::SUCCESS, "active"), &self.active),
            (ui::paint(ui::WARNING, "guessed"), &self.guessed),
        ] {
            for [_, purpose, command] in commands.iter().map(ConfiguredCommand::to_cells) {
                table.add_row([state.clone(), purpose, command]);
            }
        }
        table.fmt(f)
    }
}
