//! Checks removals inside a container that affect bind mounts and volumes.

use spine_shell::{Command, Syntax, Word};

use crate::context::GuardContext;
use crate::{GuardResult, sets};

pub(super) fn check_command(context: &mut GuardContext, docker: &Command) -> GuardResult {
    let arguments = docker.parse_arguments(Syntax::new("-v --volume"));
    for rm in docker.remote_commands.iter().filter(|command| command.program() == "rm") {
        let rm_arguments = rm.parse_arguments(Syntax::FLAGS);
        for mount in arguments.get_values("-v --volume") {
            context.consume_steps(rm.words.len())?;
            let parts: Vec<_> = mount.as_str().split(':').collect();
            let ([source, mount_point] | [source, mount_point, "rw" | "z" | "Z"]) = parts[..]
            else {
                continue;
            };
            for relative_path in rm_arguments
                .operands
                .iter()
                .filter_map(|word| to_mount_relative_path(mount_point, rm, word))
            {
                if source.starts_with(['/', '.']) {
                    let host_path = Word::unquoted(&format!("{source}/{relative_path}"));
                    super::check_removal(
                        context,
                        docker,
                        &[&host_path],
                        rm_arguments.has_option(super::RECURSIVE_OPTIONS),
                    )?;
                } else if matches!(relative_path.as_str(), "" | "*") {
                    context
                        .deny(&sets::DOCKER.rule, format!("it would empty the volume {source}"))?;
                }
            }
        }
    }
    Ok(())
}

/// Returns the path of `operand` relative to `mount_point`, or `None` if it is outside.
fn to_mount_relative_path(mount_point: &str, rm: &Command, operand: &Word) -> Option<String> {
    let path = rm.resolve_path(operand)?;
    Some(path.strip_prefix(mount_point).ok()?.to_str()?.to_owned())
}
