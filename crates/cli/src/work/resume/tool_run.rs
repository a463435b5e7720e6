//! Runs one agent tool in the foreground, and detects that it has reached its usage limit.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use spine_core::tools::protocol::describes_rate_limit;
use spine_system::{files, process};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// An interactive tool's journal is read once per this many polls.
const POLLS_PER_JOURNAL_CHECK: u32 = 10;
const MAX_TAIL_BYTES: usize = 8 << 10;
/// The number of final lines of a stream in which a tool reports why it failed.
const ERROR_LINE_COUNT: usize = 4;
/// The exit code of a tool that exits with HTTP status 429.
const RATE_LIMIT_EXIT_CODE: i32 = 429 % 256;

pub(super) struct ToolExit {
    pub(super) status: ExitStatus,
    /// Whether the exit code or the output reports a limit. Some tools send no hook event for it.
    pub(super) reports_limit: bool,
}

/// Runs `command` on this terminal. An interactive tool stays open at its limit, so it is terminated
/// once `is_rate_limited` returns `true`.
pub(super) fn run_interactive(
    mut command: Command,
    is_rate_limited: impl Fn() -> bool,
) -> Result<ToolExit> {
    let mut child = command.spawn().with_context(|| describe_spawn_failure(&command))?;
    let mut poll_count = 0;
    loop {
        if let Some(status) = child.try_wait()? {
            return Ok(ToolExit { status, reports_limit: false });
        }
        poll_count = (poll_count + 1) % POLLS_PER_JOURNAL_CHECK;
        if poll_count == 0 && is_rate_limited() {
            return Ok(ToolExit {
                status: process::terminate_child(&mut child)?,
                reports_limit: true,
            });
        }
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// Runs `command` without input, and forwards its output. With `is_json`, all of it goes to standard
/// error. A tool may echo `prompt`, whose lines are not evidence of a limit.
pub(super) fn run_headless(mut command: Command, prompt: &str, is_json: bool) -> Result<ToolExit> {
    // Files, unlike pipes, never wait for a background process that holds them open.
    let directory = files::create_private_directory()?;
    let (stdout_file, mut stdout) = OutputStream::create(&directory.path().join("stdout"))?;
    let (stderr_file, mut stderr) = OutputStream::create(&directory.path().join("stderr"))?;
    command.stdin(Stdio::null()).stdout(stdout_file).stderr(stderr_file);
    let mut child = command.spawn().with_context(|| describe_spawn_failure(&command))?;
    let status = loop {
        let status = child.try_wait()?;
        stderr.forward(std::io::stderr())?;
        if is_json {
            stdout.forward(std::io::stderr())?
        } else {
            stdout.forward(std::io::stdout())?
        }
        match status {
            Some(status) => break status,
            None => std::thread::sleep(POLL_INTERVAL),
        }
    };
    let reports_limit = status.code() == Some(RATE_LIMIT_EXIT_CODE)
        || !status.success() && [stdout, stderr].iter().any(|stream| stream.reports_limit(prompt));
    Ok(ToolExit { status, reports_limit })
}

fn describe_spawn_failure(command: &Command) -> String {
    format!("cannot start `{}`", command.get_program().display())
}

/// Reads a file while a tool writes to it, and retains the end.
struct OutputStream {
    reader: fs_err::File,
    tail: Vec<u8>,
}

impl OutputStream {
    /// Creates the file at `path`. Returns the handle for the tool, and the stream that reads it.
    fn create(path: &Path) -> Result<(std::fs::File, Self)> {
        let writer = fs_err::OpenOptions::new().append(true).create(true).open(path)?;
        Ok((writer.into(), Self { reader: fs_err::File::open(path)?, tail: Vec::new() }))
    }

    fn forward(&mut self, mut destination: impl Write) -> Result<()> {
        let start_index = self.tail.len();
        self.reader.read_to_end(&mut self.tail)?;
        // The tool keeps working if the reader of Spine's output has exited.
        let _ = destination.write_all(&self.tail[start_index..]).and_then(|()| destination.flush());
        self.tail.drain(..self.tail.len().saturating_sub(MAX_TAIL_BYTES));
        Ok(())
    }

    fn reports_limit(&self, prompt: &str) -> bool {
        let tail = String::from_utf8_lossy(&self.tail);
        spine_core::text::take_last_lines(&tail, ERROR_LINE_COUNT)
            .any(|line| describes_rate_limit(line) && !prompt.contains(line.trim()))
    }
}
