//! Simulates an interactive terminal session with util-linux's `script`.

use std::io::{Read, Write};
use std::process::Stdio;

use super::Sandbox;

/// Runs `command_line` in a pseudo-terminal, and sends each input in `responses` after its prompt
/// appears. Returns the exit code and the output.
pub(crate) fn run_interactive(
    sandbox: &Sandbox,
    command_line: &str,
    responses: &[(&str, &str)],
) -> (i32, String) {
    let mut command = sandbox.with_env("TERM", "xterm").build_command("timeout");
    command.args(["60", "script", "--quiet", "--return", "--command", command_line, "/dev/null"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (mut output, mut byte) = (Vec::new(), [0]);
    for (prompt, input) in responses {
        while !output.ends_with(prompt.as_bytes()) {
            let byte_count = stdout.read(&mut byte).unwrap();
            assert!(byte_count > 0, "no `{prompt}` in {}", String::from_utf8_lossy(&output));
            output.extend(byte);
        }
        stdin.write_all(input.as_bytes()).unwrap();
    }
    stdout.read_to_end(&mut output).unwrap();
    (child.wait().unwrap().code().unwrap(), String::from_utf8_lossy(&output).into_owned())
}
