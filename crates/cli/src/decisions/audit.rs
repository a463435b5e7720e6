//! Runs the checks over many files: all of them, or those that changed since a checkpoint.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use rayon::prelude::*;
use spine_core::text::to_single_line;
use spine_decisions::enforce::{self, Change, Rules};
use spine_decisions::file::FILE_NAME;
use spine_decisions::{Document, Entry, Field, Violation};
use spine_system::{files, list_files, process};

use super::checkpoint::{self, Checkpoint};
use crate::project::Project;
use crate::trust::ConfiguredCommand;

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

pub(super) struct Audit<'a> {
    project: &'a Project,
    entries: Vec<&'a Entry<'a>>,
}

#[derive(Default)]
pub(super) struct AuditResult {
    pub(super) violations: Vec<Violation>,
    /// The `run` commands that applied but were skipped because they are not approved.
    pub(super) unapproved_commands: Vec<ConfiguredCommand>,
}

impl<'a> Audit<'a> {
    /// Creates an audit of the checks in both `previous_document` and `current_document`, so that a
    /// change cannot pass by removing the check that it violates.
    pub(super) fn new(
        project: &'a Project,
        previous_document: &'a Document,
        current_document: &'a Document,
    ) -> Self {
        let previous: BTreeSet<_> =
            previous_document.enforced_entries().map(|previous| previous.check.values()).collect();
        let is_new = |entry: &&Entry| !previous.contains(entry.check.values());
        Self {
            project,
            entries: previous_document
                .enforced_entries()
                .chain(current_document.enforced_entries().filter(is_new))
                .collect(),
        }
    }

    pub(super) fn check_since(
        &self,
        checkpoint: &Checkpoint,
        is_approved: impl Fn(&ConfiguredCommand) -> bool,
    ) -> Result<AuditResult> {
        self.check_between(checkpoint, None, is_approved)
    }

    /// Checks the changes from `checkpoint` to `end_checkpoint`, or to the work tree if that is
    /// `None`.
    pub(super) fn check_between(
        &self,
        checkpoint: &Checkpoint,
        end_checkpoint: Option<Checkpoint>,
        is_approved: impl Fn(&ConfiguredCommand) -> bool,
    ) -> Result<AuditResult> {
        let list_changes = |is_in_scope: &dyn Fn(&str) -> bool| {
            let end_checkpoint =
                end_checkpoint.map_or_else(|| Checkpoint::from_worktree(self.project), Ok)?;
            checkpoint.list_changes(self.project, &end_checkpoint, is_in_scope)
        };
        self.check_changes(list_changes, is_approved)
    }

    /// Checks the result of `list_changes`, which receives a filter for the paths that matter. It is
    /// not called if no check applies to files.
    pub(super) fn check_changes(
        &self,
        list_changes: impl FnOnce(&dyn Fn(&str) -> bool) -> Result<Vec<Change>>,
        is_approved: impl Fn(&ConfiguredCommand) -> bool,
    ) -> Result<AuditResult> {
        let is_file_check = |entry: &&&Entry| {
            entry
                .check
                .values()
                .iter()
                .any(|(field, _)| field.is_requirement() && *field != Field::ForbidCommand)
        };
        let entries: Vec<_> = self.entries.iter().filter(is_file_check).copied().collect();
        if entries.is_empty() {
            return Ok(AuditResult::default());
        }
        let is_in_scope = |path: &str| {
            entries.iter().any(|entry| entry.check.has(Field::Together) || entry.check.covers(path))
        };
        let changes = list_changes(&is_in_scope)?;
        let paths: Vec<_> = changes.iter().map(|change| change.path.as_str()).collect();
        let rules = Rules::new(entries.iter().copied()).optimize_for_file_count(changes.len());
        let mut violations = enforce::find_added_violations(&rules, &changes);
        violations.extend(
            entries.iter().filter_map(|entry| enforce::find_missing_companion(entry, &paths)),
        );
        self.run_command_checks(violations, &paths, is_approved)
    }

    /// Returns all violations in `files`, including pre-existing ones. Skips `together` checks,
    /// which need a base revision.
    pub(super) fn check_all_files(
        &self,
        files: &[String],
        is_approved: impl Fn(&ConfiguredCommand) -> bool,
    ) -> Result<AuditResult> {
        let rules = Rules::new(self.entries.iter().copied()).optimize_for_file_count(files.len());
        let scan_file = |path: &str| {
            let content = checkpoint::read_file(&self.project.resolve_listed_path(path))?;
            Ok(rules.scan(path, &content.unwrap_or_default()))
        };
        let violations_by_file: Vec<_> = rules
            .filter_covered_paths(files)
            .into_par_iter()
            .map(scan_file)
            .collect::<Result<_>>()?;
        let paths: Vec<_> = files.iter().map(String::as_str).collect();
        self.run_command_checks(
            violations_by_file.into_iter().flatten().collect(),
            &paths,
            is_approved,
        )
    }

    fn run_command_checks(
        &self,
        violations: Vec<Violation>,
        paths: &[&str],
        is_approved: impl Fn(&ConfiguredCommand) -> bool,
    ) -> Result<AuditResult> {
        let mut result = AuditResult { violations, unapproved_commands: Vec::new() };
        for entry in self.entries.iter().filter(|entry| entry.check.has(Field::Run)) {
            let paths: Vec<_> =
                paths.iter().copied().filter(|path| entry.check.covers(path)).collect();
            for command in entry.check.get(Field::Run).filter(|_| !paths.is_empty()) {
                match build_configured_command(entry, command) {
                    configured_command if is_approved(&configured_command) => {
                        result.violations.extend(self.run_command(entry, command, &paths)?)
                    }
                    configured_command => result.unapproved_commands.push(configured_command),
                }
            }
        }
        Ok(result)
    }

    /// Runs `command` and returns a violation if it fails. A command that contains `"$@"` receives
    /// the `paths` that still exist as arguments.
    fn run_command(
        &self,
        entry: &Entry,
        command: &str,
        paths: &[&str],
    ) -> Result<Option<Violation>> {
        const MAX_BATCH_FILE_COUNT: usize = 500;
        let root = &self.project.root;
        let names = paths.iter().map(|path| files::resolve_lossy_name(root, &format!("./{path}")));
        let arguments: Vec<_> = names.filter(|name| root.join(name).is_file()).collect();
        let batches = match command.contains("$@") || command.contains("${@") {
            true => arguments.chunks(MAX_BATCH_FILE_COUNT).collect(),
            false => vec![&[][..]],
        };
        for batch in batches {
            let output = process::run(
                process::build_shell_command(command).args(batch).current_dir(root),
                b"",
                COMMAND_TIMEOUT,
            )?;
            if !output.succeeded() {
                let message = format!(
                    "`{command}` {}{}",
                    output.describe_exit(),
                    format_output_tail(&output.combined_output())
                );
                return Ok(Some(Violation::new(entry, FILE_NAME, Some(entry.check.line), message)));
            }
        }
        Ok(None)
    }
}

/// Returns the last lines of `output`, redacted and truncated, each preceded by a newline.
fn format_output_tail(output: &str) -> String {
    const MAX_LINE_COUNT: usize = 20;
    spine_core::text::take_last_lines(&spine_system::ui::redact_output(output), MAX_LINE_COUNT)
        .flat_map(|line| ["\n".into(), spine_core::text::truncate(&to_single_line(line), 200)])
        .collect()
}

pub(super) fn build_configured_command(entry: &Entry, command: &str) -> ConfiguredCommand {
    ConfiguredCommand::new(FILE_NAME, format!("check of {}", entry.id), command)
        .with_explicit_approval()
}

/// Lists the project's tracked and non-ignored files, sorted.
pub(super) fn list_project_files(project: &Project) -> Result<Vec<String>> {
    project.repo()?;
    list_files(&project.root, &[])
}

/// Formats the first `MAX_VIOLATION_COUNT` of `violations`, followed by a count of the rest.
pub(super) fn format_violations(violations: &[Violation]) -> String {
    const MAX_VIOLATION_COUNT: usize = 20;
    let mut lines: Vec<_> =
        violations.iter().take(MAX_VIOLATION_COUNT).map(Violation::to_string).collect();
    lines.extend(
        (violations.len() > MAX_VIOLATION_COUNT)
            .then(|| format!("and {} more", violations.len() - MAX_VIOLATION_COUNT)),
    );
    lines.join("\n")
}
