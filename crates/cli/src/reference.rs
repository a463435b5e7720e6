//! Generates shell completions, the manual page and the settings schema.

use std::process::ExitCode;

use anyhow::Result;
use clap_mangen::Man;
use spine_core::tools;
use spine_setup::packs;
use spine_system::ui;

use crate::project::config::Config;

/// The width of an 80-column terminal, minus the indentation that `man` adds.
const MANUAL_WIDTH: usize = 70;

#[derive(clap::Subcommand)]
pub(crate) enum ReferenceCommand {
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Print the JSON Schema of spine.toml
    Schema,
}

impl ReferenceCommand {
    pub(crate) fn run(self, root_command: clap::Command) -> Result<ExitCode> {
        let mut output = Vec::new();
        match self {
            Self::Completions { shell } => {
                let mut root_command = with_suggestions(root_command);
                clap_complete::generate(shell, &mut root_command, "spine", &mut output)
            }
            Self::Man => write_manual(&root_command, &mut output)?,
            Self::Schema => {
                serde_json::to_writer_pretty(&mut output, &schemars::schema_for!(Config))?
            }
        }
        ui::print(String::from_utf8(output)?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Adds tool and pack names as completion values. The real parser accepts any value, because it
/// also handles aliases and typos.
fn with_suggestions(command: clap::Command) -> clap::Command {
    let add_value_suggestions = |argument: clap::Arg| {
        let names: Vec<_> = match argument.get_value_names().unwrap_or_default() {
            [name] if name.starts_with("TOOL") => tools::ALL.iter().map(|tool| tool.id).collect(),
            [name] if name.starts_with("PACK") => {
                packs::list_packs().iter().map(|pack| pack.name).collect()
            }
            _ => return argument,
        };
        argument.value_parser(names)
    };
    command.mut_args(add_value_suggestions).mut_subcommands(with_suggestions)
}

/// Writes one manual page for all commands, so that there is one file to install.
fn write_manual(root_command: &clap::Command, page: &mut Vec<u8>) -> Result<()> {
    let man = Man::new(root_command.clone());
    man.render_title(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_description_section(page)?;
    man.render_options_section(page)?;
    let mut roff = clap_mangen::roff::Roff::new();
    roff.control("SH", ["COMMANDS"]);
    for (name, help) in render_help_pages(root_command, MANUAL_WIDTH) {
        roff.control("SS", [name.as_str()])
            .control("nf", [])
            .text([clap_mangen::roff::roman(help)])
            .control("fi", []);
    }
    Ok(roff.to_writer(page)?)
}

/// Returns each command's full name and help text, wrapped to `width`, without the global options.
pub fn render_help_pages(root_command: &clap::Command, width: usize) -> Vec<(String, String)> {
    render_subcommand_pages(root_command, root_command, "spine", width)
}

fn render_subcommand_pages(
    root_command: &clap::Command,
    parent: &clap::Command,
    parent_name: &str,
    width: usize,
) -> Vec<(String, String)> {
    let mut pages = Vec::new();
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let name = format!("{parent_name} {}", command.get_name());
        let mut page = command
            .clone()
            .bin_name(&name)
            .args(
                root_command
                    .get_arguments()
                    .map(|global_argument| global_argument.clone().hide(true)),
            )
            .term_width(width)
            .disable_help_flag(true)
            .disable_help_subcommand(true);
        pages.push((name.clone(), page.render_help().to_string().trim_end().to_owned()));
        pages.extend(render_subcommand_pages(root_command, command, &name, width));
    }
    pages
}
