//! Recognises reads of a whole file, which can fill a model's context.

use std::path::{Path, PathBuf};

use spine_shell::{Command, Syntax};

pub const DEFAULT_MAX_BYTES: usize = 100_000;

/// Returns the files that `command` prints in full directly to the model.
pub fn list_printed_files(command: &Command) -> Vec<PathBuf> {
    if command.is_captured
        || !matches!(command.program(), "cat" | "tac" | "nl" | "less" | "more" | "bat")
    {
        return Vec::new();
    }
    let parsed_args = command.parse_arguments(Syntax::FLAGS);
    if parsed_args.has_option("-r --line-range") {
        return Vec::new();
    }
    let is_read =
        |redirect: &&spine_shell::Redirect| redirect.kind == spine_shell::RedirectKind::Read;
    let redirect_targets =
        command.redirects.iter().filter(is_read).map(|redirect| &redirect.target);
    parsed_args
        .operands
        .into_iter()
        .chain(redirect_targets)
        .filter_map(|word| command.resolve_path(word))
        .collect()
}

/// Returns `true` if tools display `path` as an image, which has no line ranges and costs the same
/// at any file size.
pub fn is_image(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    matches!(extension.as_str(), "png" | "jpg" | "jpeg" | "gif" | "webp" | "pdf")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_printed_files_ignores_captured_and_partial_output() {
        let collect_printed_files = |text| {
            crate::parse_commands(text).iter().flat_map(list_printed_files).collect::<Vec<_>>()
        };
        assert_eq!(
            collect_printed_files("cd a && cat -n b; nl < /top"),
            [Path::new("/repo/a/b"), Path::new("/top")]
        );
        assert!(
            collect_printed_files("cat a | head; cat a > b; x=$(cat a); head a; bat -r 1:9 a")
                .is_empty()
        );
    }
}
