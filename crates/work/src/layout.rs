//! Classifies the files in the work store's directory.

use spine_core::paths::{SPECWEAVE_DIRECTORY, SPINE_DIRECTORY};

/// Returns `true` if `path` is a file that Spine git-ignores, in this project or another.
pub fn is_local_only_file(path: &str) -> bool {
    const LOCAL_SUFFIXES: [&str; 5] =
        [".gitignore", "handoff.md", "reports/", "verify.json", "verify.txt"];
    let strip_store_prefix = |directory| {
        path.split_once(&format!("{directory}/")).map(|(_, relative_path)| relative_path)
    };
    let mut relative_paths =
        [SPINE_DIRECTORY, SPECWEAVE_DIRECTORY].into_iter().filter_map(strip_store_prefix);
    relative_paths.any(|relative_path| {
        relative_path.starts_with("state/")
            || LOCAL_SUFFIXES.iter().any(|suffix| relative_path.ends_with(suffix))
    })
}
