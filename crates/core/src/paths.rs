//! Lexical path operations. They do not access the file system, so symlinks are not followed.

use std::ops::Range;
use std::path::{Path, PathBuf};

use normalize_path::NormalizePath;

/// Contains the work state that agents write. Relative to the project root.
pub const SPINE_DIRECTORY: &str = ".spine";
/// Replaces [`SPINE_DIRECTORY`] in a project that SpecWeave set up.
pub const SPECWEAVE_DIRECTORY: &str = ".specweave";

/// Matches the names of lock files, minified bundles and source maps, which are too long for a
/// prompt.
pub const GENERATED_FILE_GLOBS: &[&str] =
    &["*.lock", "*-lock.{json,yaml}", "go.sum", "*.min.{js,css}", "*.js.map"];

/// Joins `path` to `base` and removes `.` and `..` components.
pub fn resolve_path(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    base.join(path).normalize()
}

/// Returns `path` relative to `root` with forward slashes, or `None` if it is outside `root`. The
/// root itself is the empty string.
pub fn to_relative(root: &Path, path: impl AsRef<Path>) -> Option<String> {
    resolve_path(root, path).strip_prefix(root).ok().map(to_portable)
}

/// Returns `path` with forward slashes on every platform, as in git and in Spine's shared files.
pub fn to_portable(path: &Path) -> String {
    path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

/// Returns the relative path from `directory` to `path`, both absolute, with `..` where needed.
pub fn diff_paths(directory: &Path, path: &Path) -> PathBuf {
    pathdiff::diff_paths(path, directory).unwrap_or_else(|| path.to_owned())
}

/// Returns the last component of the slash-separated `path`.
pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the ancestors of the slash-separated `path`, outermost first: `a` and `a/b` for `a/b/c`.
pub fn list_ancestors(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end])
}

/// Returns `true` if `path` equals `ancestor` or is a descendant of it. Both are slash-separated,
/// as in git.
pub fn is_within(path: &str, ancestor: &str) -> bool {
    path.strip_prefix(ancestor).is_some_and(|suffix| suffix.is_empty() || suffix.starts_with('/'))
}

/// Returns `true` if the user-supplied `pattern` matches the repository-relative `path`.
///
/// Patterns follow `.gitignore` semantics: one without an inner slash matches at any depth, and a
/// directory matches all of its descendants. Braces list alternatives.
pub fn matches_pattern(pattern: &str, path: &str) -> bool {
    let pattern = pattern.trim_end_matches('/');
    if pattern == "." {
        return true;
    }
    let is_anchored = pattern.contains('/');
    let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
    if !is_anchored {
        return path.split('/').any(|name| fast_glob::glob_match(pattern, name));
    }
    // Fast path: most patterns start with a literal directory name that most paths do not.
    let mut byte_pairs = pattern.bytes().zip(path.bytes());
    if byte_pairs
        .find(|(pattern_byte, path_byte)| {
            pattern_byte != path_byte || is_glob_metacharacter(*pattern_byte)
        })
        .is_some_and(|pair| !is_glob_metacharacter(pair.0))
    {
        return false;
    }
    list_ancestors(path).chain([path]).any(|prefix| fast_glob::glob_match(pattern, prefix))
}

/// Returns the prefix of every path that `pattern` matches. See [`matches_pattern`].
pub fn get_literal_prefix(pattern: &str) -> &str {
    let pattern = pattern.trim_end_matches('/');
    let anchored_pattern = if pattern.contains('/') { pattern } else { "" };
    let anchored_pattern = anchored_pattern.trim_start_matches("./").trim_start_matches('/');
    // `src/**` may match `src` itself.
    anchored_pattern[..anchored_pattern
        .bytes()
        .position(is_glob_metacharacter)
        .unwrap_or(anchored_pattern.len())]
        .trim_end_matches('/')
}

/// Returns the index range of the `sorted_paths` that start with `prefix`.
pub fn find_prefix_range(prefix: &str, sorted_paths: &[String]) -> Range<usize> {
    let start_index = sorted_paths.partition_point(|path| path.as_str() < prefix);
    start_index
        ..start_index + sorted_paths[start_index..].partition_point(|path| path.starts_with(prefix))
}

fn is_glob_metacharacter(byte: u8) -> bool {
    matches!(byte, b'*' | b'?' | b'[' | b'{' | b'\\' | b'!')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn to_relative_returns_none_outside_root() {
        let root = Path::new("/repo");
        assert_eq!(to_relative(root, "src/../a.rs").as_deref(), Some("a.rs"));
        assert_eq!(to_relative(root, "/repo/src/a.rs").as_deref(), Some("src/a.rs"));
        assert_eq!(to_relative(root, "../repo2/a.rs"), None);
    }

    #[test]
    fn literal_prefix_selects_range_of_sorted_paths() {
        let sorted_paths = ["a.md", "src/a.rs", "src/b/c.rs", "tests/a.rs"].map(String::from);
        let find_range = |pattern| find_prefix_range(get_literal_prefix(pattern), &sorted_paths);
        assert_eq!(
            ["./src/*.rs", "/src/b/", "src", "z/a"].map(find_range),
            [1..3, 2..3, 0..4, 4..4]
        );
    }

    #[test]
    fn patterns_follow_gitignore_semantics() {
        for pattern in
            ["*.ts", "src", "src/", "./src", "/src", "src/**", "src/*/*.{js,ts}", "api", "."]
        {
            assert!(matches_pattern(pattern, "src/api/a.ts"), "{pattern}");
            assert!("src/api/a.ts".starts_with(get_literal_prefix(pattern)), "{pattern}");
        }
        for pattern in ["*.js", "/api", "src/*.ts", "sr", ""] {
            assert!(!matches_pattern(pattern, "src/api/a.ts"), "{pattern}");
        }
    }
}
