//! `spine skill lint`.

use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use serde::Serialize;
use spine_core::{paths, text};
use spine_setup::content::SKILLS_DIRECTORY;
use spine_setup::content::lint::{LintFinding, LintReport, Severity};
use spine_setup::entry::BasedPath;
use spine_system::error::CommandError;
use spine_system::ui;

use super::{disk, scope};
use crate::project::CommandContext;

#[derive(clap::Args)]
pub(crate) struct LintArgs {
    /// Skill names, skill paths, or directories of skills [default: .agents/skills]
    #[arg(value_name = "SKILL")]
    skills: Vec<PathBuf>,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Check the skills of your personal setup
    #[arg(long)]
    global: bool,
}

impl LintArgs {
    pub(super) fn run(&self, context: &CommandContext) -> Result<ExitCode> {
        let root = scope::open_project(context, scope::from_global_flag(self.global))?.root;
        let tree = disk::open_tree(&root);
        let mut report = LintReport::default();
        if self.skills.is_empty() {
            report.check_directory(&tree, &BasedPath::root(SKILLS_DIRECTORY))?;
        }
        for argument in &self.skills {
            let candidates = [
                paths::resolve_path(&context.working_directory, argument),
                root.join(SKILLS_DIRECTORY).join(argument),
            ];
            let not_found_error = || {
                CommandError::usage(format!(
                    "there is no skill or directory {}",
                    argument.display()
                ))
            };
            let mut path =
                candidates.into_iter().find(|path| path.exists()).ok_or_else(not_found_error)?;
            if path.is_file() {
                path.pop();
            }
            let relative_path =
                paths::to_relative(&root, &path).unwrap_or_else(|| path.display().to_string());
            report.check_directory(&tree, &BasedPath::root(relative_path))?;
        }
        let has_failure = report
            .findings
            .iter()
            .any(|finding| self.strict || finding.severity == Severity::Error);
        context.print_report(&LintOutput(report))?;
        Ok(if has_failure { ExitCode::FAILURE } else { ExitCode::SUCCESS })
    }
}

#[derive(Serialize)]
struct LintOutput(LintReport);

impl fmt::Display for LintOutput {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let LintReport { skill_count, findings } = &self.0;
        for LintFinding { file, line, severity, message } in findings {
            let label = match severity {
                Severity::Error => ui::paint(ui::ERROR, "error"),
                Severity::Warning => ui::paint(ui::WARNING, "warning"),
            };
            writeln!(f, "{file}:{line}: {label}: {message}")?;
        }
        let error_count =
            findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let counts = [
            (*skill_count, "skill"),
            (error_count, "error"),
            (findings.len() - error_count, "warning"),
        ];
        let [skills, errors, warnings] =
            counts.map(|(count, noun)| text::format_count(count, noun));
        writeln!(f, "Checked {skills}: {errors}, {warnings}.")
    }
}
