//! Runs every command that writes against every injected fault. No fault depends on timing.

pub(crate) mod fixture_scripts;
pub(crate) mod formats;
pub(crate) mod github;
pub(crate) mod harness;
mod injection;
pub(crate) mod jobs;
mod recovery;
mod repository_layouts;

use crate::support::{CommandOutput, Sandbox};

pub(crate) fn run_shell(sandbox: &Sandbox, script: &str) -> CommandOutput {
    let script = format!("{}\n{script}", fixture_scripts::SHELL_PRELUDE);
    sandbox.run(sandbox.build_command("bash").args(["-ec", &script]), "")
}

#[track_caller]
fn assert_script_succeeds(sandbox: &Sandbox, script: &str, context: &str) {
    let output = run_shell(sandbox, &format!("set -x\n{script}"));
    assert_eq!(output.code, Some(0), "{context}\n{output}");
}
