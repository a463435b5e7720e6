//! Runs the user's policy executables in `.agents/hooks/policies/`, with agentspine's interface.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use spine_core::hook::{Stage, Trigger, Verdict};
use spine_core::{hash, paths, text};
use spine_system::{env, error, files, process};
use walkdir::{DirEntry, WalkDir};

use crate::hook::{HookContext, Policy, enable_if};
use crate::project::Project;
use crate::project::config::POLICY_DIRECTORY;
use crate::trust::{self, ConfiguredCommand, TrustStore};

/// Linux's size limit for one environment variable, minus 64 bytes for its name.
pub(super) const MAX_COMMAND_BYTES: usize = 128 * 1024 - 64;
const DENY_EXIT_CODE: i32 = 2;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) const POLICY: Policy = Policy {
    is_essential: true,
    ..Policy::new(
        "executables",
        |config| {
            let triggers = &[Trigger::BeforeShell, Trigger::AfterChange, Trigger::TurnEnd];
            enable_if(config.policies.executables && config.has_executables, triggers)
        },
        evaluate_event,
    )
};

struct PolicyExecutable {
    path: PathBuf,
    configured_command: ConfiguredCommand,
    has_shebang: bool,
    /// The reason that it cannot be started, if any.
    launch_error: Option<&'static str>,
}

fn evaluate_event(context: &HookContext) -> Result<Verdict> {
    // The timeout is shared by all executables, and is shorter than the tool's hook timeout.
    let (event, timeout) = match context.event.stage {
        Stage::PreTool => ("pre-tool:bash", Duration::from_secs(30)),
        _ if env::is_enabled(env::NESTED_VARIABLE) => return Ok(Verdict::allow()),
        Stage::PostTool => ("post-edit", Duration::from_secs(45)),
        _ => ("turn-end", Duration::from_secs(150)),
    };
    let trust = TrustStore::for_hook(context)?;
    let (approved_programs, unapproved_programs): (Vec<_>, Vec<_>) =
        list_executables(context.command_source_project())?
            .into_iter()
            .partition(|program| trust.allows(&program.configured_command));
    let unapproved_commands: Vec<_> =
        unapproved_programs.into_iter().map(|program| program.configured_command).collect();
    let mut verdict = trust::notify_unapproved(context, &unapproved_commands)?;
    let start_time = Instant::now();
    for program in approved_programs {
        let mut command = build_command_with_env(context, &program, event)?;
        verdict.merge(program.evaluate(&mut command, timeout.saturating_sub(start_time.elapsed())));
    }
    Ok(verdict)
}

fn build_command_with_env(
    context: &HookContext,
    program: &PolicyExecutable,
    event: &str,
) -> Result<Command> {
    let command_line = context.event.command().unwrap_or_default();
    ensure!(
        command_line.len() <= MAX_COMMAND_BYTES && !command_line.contains('\0'),
        "a command of over 127 KiB, or with a NUL byte, cannot be passed to {POLICY_DIRECTORY}; split it"
    );
    let changed_paths =
        context.event.changes().iter().map(|change| context.resolve_path(change.destination()));
    let changed_paths: Vec<_> = changed_paths.map(|path| path.display().to_string()).collect();
    let mut command = program.build_command();
    command
        .current_dir(if context.cwd.is_dir() { &context.cwd } else { &context.project.root })
        .envs([
            ("AGENT_EVENT", event),
            ("AGENT_TOOL", context.tool.id),
            ("AGENT_COMMAND", command_line),
        ])
        .env("AGENT_FILES", changed_paths.join("\n"))
        .envs([("AGENT_PROJECT_DIR", &context.project.root), ("AGENT_CWD", &context.cwd)])
        .envs(context.project.config.trunk.iter().map(|trunk| ("GIT_TRUNK", trunk)));
    Ok(command)
}

impl PolicyExecutable {
    /// Builds the command that starts this executable. A file without a `#!` line is started by a
    /// shell, which handles both scripts and binaries.
    fn build_command(&self) -> Command {
        if self.has_shebang {
            return Command::new(&self.path);
        }
        let mut shell = process::build_shell_command(r#"exec "$1""#);
        shell.arg(&self.path);
        shell
    }

    /// Runs the program. If it fails to run or crashes, the call is allowed with a warning.
    fn evaluate(&self, command: &mut Command, timeout: Duration) -> Verdict {
        let name = &self.configured_command.command;
        let build_warning =
            |cause: &str| Verdict::notice(format!("Spine: {name} is not enforced: {cause}"));
        if let Some(launch_error) = self.launch_error {
            return build_warning(launch_error);
        }
        let output = match process::run(command, b"", timeout) {
            Ok(output) => output,
            Err(error) => return build_warning(&error::format_error(&error)),
        };
        let stderr_text = text::truncate(String::from_utf8_lossy(&output.stderr).trim(), 8_000);
        match output.code() {
            Some(0) => Verdict::allow(),
            Some(DENY_EXIT_CODE) if stderr_text.is_empty() => {
                Verdict::deny(format!("Blocked by {name}."))
            }
            Some(DENY_EXIT_CODE) => Verdict::deny(stderr_text),
            _ => build_warning(format!("it {}. {stderr_text}", output.describe_exit()).trim_end()),
        }
    }
}

/// Lists the policy executables, sorted by name. They may read any other file in the directory or
/// its subdirectories, so the names and contents of those files are part of the approval hash.
fn list_executables(project: &Project) -> Result<Vec<PolicyExecutable>> {
    let directory = project.root.join(POLICY_DIRECTORY);
    if !directory.is_dir() {
        return Ok(Vec::new());
    }
    let (mut executables, mut helper_digests) = (Vec::new(), Vec::new());
    let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name();
    for entry in entries.into_iter().filter_entry(|entry| !is_ignorable(entry)) {
        let entry = entry?;
        if !entry.path().is_file() {
            continue;
        }
        let name = paths::to_relative(&project.root, entry.path()).unwrap_or_default();
        let content = files::read(entry.path())?.unwrap_or_default();
        let is_script =
            content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&content).starts_with(b"#!");
        if entry.depth() == 1 && (is_script || is_executable(entry.path())) {
            executables.push((entry.into_path(), name, content));
        } else {
            helper_digests.extend(format!("\0{name}\0{}", hash::sha256(content)).bytes());
        }
    }
    let build_executable = |(path, name, content): (PathBuf, String, Vec<u8>)| PolicyExecutable {
        has_shebang: content.starts_with(b"#!"),
        launch_error: find_launch_error(project, &path, &content),
        configured_command: ConfiguredCommand::new(POLICY_DIRECTORY, "policy", name)
            .with_content([content, helper_digests.clone()].concat()),
        path,
    };
    Ok(executables.into_iter().map(build_executable).collect())
}

/// Returns `true` for documentation, and for files that editors, interpreters and package managers
/// create.
fn is_ignorable(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.')
        || name.ends_with('~')
        || name.ends_with(".md")
        || ["__pycache__", "node_modules"].contains(&&*name)
}

fn find_launch_error(project: &Project, path: &Path, content: &[u8]) -> Option<&'static str> {
    let first_line = content.split(|byte| *byte == b'\n').next().unwrap_or_default();
    if project.to_relative_path(path).is_none() {
        Some("it is a symlink to a path outside the repository.")
    } else if !is_executable(path) {
        Some("it is not executable; run `chmod +x` on it.")
    } else if content.starts_with(BYTE_ORDER_MARK) {
        Some("it starts with a byte-order mark; save it without one.")
    } else if first_line.starts_with(b"#!") && first_line.ends_with(b"\r") {
        Some("it has CRLF line endings; save it with LF.")
    } else {
        None
    }
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    use std::os::unix::fs::PermissionsExt;
    path.metadata().is_ok_and(|metadata| metadata.permissions().mode() & 0o111 != 0)
}

#[cfg(not(unix))]
fn is_executable(path: &Path) -> bool {
    which::which(path).is_ok()
}

pub(super) fn list_configured_commands(project: &Project) -> Result<Vec<ConfiguredCommand>> {
    Ok(list_executables(project)?.into_iter().map(|program| program.configured_command).collect())
}
