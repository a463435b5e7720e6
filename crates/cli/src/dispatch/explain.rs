//! `spine explain`: the hook's verdict on a command, without side effects.

use std::fmt;

use anyhow::Result;
use serde::Serialize;
use spine_core::hook::{Permission, ShellKind};
use spine_core::secrets;
use spine_guard::{Denial, rules};
use spine_system::ui::{self, Table};

use super::dry_run::{DryRunResult, evaluate_dry_run};
use crate::guard::{self, listing, once};
use crate::hook::HookContext;
use crate::project::CommandContext;
use crate::undo;

#[derive(clap::Args)]
pub(crate) struct ExplainArgs {
    /// The command as one quoted argument, or `-` to read it from standard input
    #[arg(required_unless_present = "rules", conflicts_with = "rules")]
    command: Option<String>,
    /// List every rule, and test the examples and suggestions of the project's custom rules
    #[arg(long)]
    rules: bool,
    /// The shell that would run the command: bash, powershell or cmd
    #[arg(long, value_enum, default_value_t, hide_possible_values = true)]
    shell: Shell,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Shell {
    #[default]
    Bash,
    #[value(alias = "pwsh")]
    Powershell,
    Cmd,
}

impl ExplainArgs {
    pub(super) fn run(self, context: &CommandContext) -> Result<()> {
        let command_text = match self.command {
            Some(argument) if argument == "-" => std::io::read_to_string(std::io::stdin())?,
            argument => argument.unwrap_or_default(),
        };
        let mut hook_context = super::context::build_dry_run_context(
            context.open_project()?,
            &context.working_directory,
            command_text,
        )?;
        hook_context.event.shell = match self.shell {
            Shell::Bash => ShellKind::Bash,
            Shell::Powershell => ShellKind::PowerShell,
            Shell::Cmd => ShellKind::Cmd,
        };
        match self.rules {
            true => listing::print_rules(context, &hook_context.project),
            false => context.print_report(&explain_command(&hook_context)),
        }
    }
}

/// Explains the verdict on the command in `context`. The guard runs first, as in the hook, and is
/// called directly to get its structured denial.
fn explain_command(context: &HookContext) -> Explanation {
    let command_text = context.event.command().unwrap_or_default();
    let guard_result = guard::evaluate_commands(&context.project, command_text, context.commands())
        .and_then(|removals| {
            context.removals.replace(removals);
            undo::preview_snapshot(context)
        });
    let mut allow_explanation = Explanation { verdict: "allow", ..Explanation::default() };
    match guard_result {
        Ok(preview) => {
            (allow_explanation.rescues, allow_explanation.skipped_files) =
                (preview.saved_paths, preview.expendable_paths)
        }
        Err(denial) if once::is_granted(&once::compute_grant_key(context)) => {
            allow_explanation.rule = Some(denial.rule);
            allow_explanation.reason = Some("you have allowed it once".into());
        }
        Err(denial) if denial.rule == rules::RESCUE.id && context.capabilities.can_ask => {
            return Explanation { verdict: "ask", ..Explanation::from(*denial) };
        }
        Err(denial) if denial.is_confirmable && context.capabilities.can_ask => {
            allow_explanation = Explanation { verdict: "ask", ..Explanation::from(*denial) };
        }
        Err(denial) => return Explanation::from(*denial),
    }
    let DryRunResult { permission, policy, unevaluated_policies } = evaluate_dry_run(context);
    let (verdict, reason, Explanation { rescues, skipped_files, .. }) = match permission {
        Permission::Allow => return Explanation { unevaluated_policies, ..allow_explanation },
        Permission::Ask(reason) => ("ask", reason, allow_explanation),
        Permission::Deny(reason) => ("deny", reason, Explanation::default()),
    };
    let (rule, reason) = (Some(policy.into()), Some(secrets::redact_secrets(&reason).into_owned()));
    Explanation {
        verdict,
        rule,
        reason,
        rescues,
        skipped_files,
        unevaluated_policies,
        ..Explanation::default()
    }
}

#[derive(Default, Serialize)]
struct Explanation {
    verdict: &'static str,
    /// The id of a guard rule, or the name of another policy.
    rule: Option<String>,
    /// The part of the command line that is denied.
    command: Option<String>,
    reason: Option<String>,
    advice: Option<String>,
    #[serde(rename = "instead")]
    alternative: Option<String>,
    /// The files that would be saved to a snapshot before the command runs.
    rescues: Vec<String>,
    /// The build output that is saved only if it fits in the snapshot.
    #[serde(rename = "not_saved")]
    skipped_files: Vec<String>,
    /// The active policies that cannot be evaluated without running the repository's commands.
    #[serde(rename = "not_asked")]
    unevaluated_policies: Vec<&'static str>,
}

impl From<Denial> for Explanation {
    fn from(Denial { rule, command, reason, advice, alternative, .. }: Denial) -> Self {
        let [rule, command, reason, advice, alternative] =
            [rule, command, reason, advice, alternative].map(|text| {
                (!text.is_empty()).then(|| secrets::redact_secrets(&text).into_owned())
            });
        Self { verdict: "deny", rule, command, reason, advice, alternative, ..Self::default() }
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut table = Table::default();
        let style = match self.verdict {
            "allow" => ui::SUCCESS,
            "ask" => ui::WARNING,
            _ => ui::ERROR,
        };
        table.add_row(["verdict".into(), ui::paint(style, self.verdict)]);
        table.add_row(["rule", self.rule.as_deref().unwrap_or("none applies")]);
        let Self { command, reason, advice, alternative, .. } = self;
        for (label, text) in
            [("command", command), ("reason", reason), ("advice", advice), ("instead", alternative)]
        {
            add_rows(&mut table, label, text.iter().flat_map(|text| text.lines()));
        }
        add_rows(&mut table, "saved first", self.rescues.iter().map(String::as_str));
        add_rows(&mut table, "not saved", self.skipped_files.iter().map(String::as_str));
        add_rows(&mut table, "not asked", self.unevaluated_policies.iter().copied());
        table.fmt(f)
    }
}

/// Adds one row to `table` for each of `lines`, with `label` on the first row only.
fn add_rows<'a>(table: &mut Table, label: &str, lines: impl Iterator<Item = &'a str>) {
    for (index, line) in lines.enumerate() {
        table.add_row([if index == 0 { label } else { "" }, line]);
    }
}
