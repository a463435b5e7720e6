//! Evidence that a tool can regenerate a directory, so that its files need no saving.

/// All that `venv`, `virtualenv` and `uv` create at the top of an environment.
const VIRTUAL_ENVIRONMENT_ENTRIES: &[&str] = &[
    ".gitignore",
    ".lock",
    "Include",
    "Lib",
    "Scripts",
    "bin",
    "etc",
    "include",
    "lib",
    "lib64",
    "man",
    "pyvenv.cfg",
    "share",
];

/// Directories that a package manager fills from a manifest in their parent directory.
const DEPENDENCY_DIRECTORIES: &[(&str, &str)] = &[
    ("node_modules", "package.json"),
    ("bower_components", "bower.json"),
    ("Pods", "Podfile.lock"),
    (".dart_tool", "pubspec.yaml"),
];

const MANIFEST_NAMES: &[&str] = &[
    "BUILD",
    "BUILD.bazel",
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Makefile",
    "Package.swift",
    "Podfile",
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "build.zig",
    "composer.json",
    "deno.json",
    "go.mod",
    "meson.build",
    "mix.exs",
    "package.json",
    "pom.xml",
    "pubspec.yaml",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
    "stack.yaml",
];
const MANIFEST_EXTENSIONS: &[&str] =
    &["cabal", "csproj", "fsproj", "sln", "tf", "vbproj", "vcxproj", "xcodeproj"];

/// Returns `true` if the directory `name`, which contains `entry_names`, can be regenerated.
/// `has_sibling` tells whether its parent directory contains a name.
pub fn is_rebuildable(
    name: &[u8],
    entry_names: &[impl AsRef<[u8]>],
    has_sibling: impl Fn(&str) -> bool,
) -> bool {
    let iter_names = || entry_names.iter().map(AsRef::as_ref);
    let has_entry =
        |expected: &str| iter_names().any(|entry_name| entry_name == expected.as_bytes());
    // `python -m venv .` puts `pyvenv.cfg` next to source files.
    let is_environment_entry = |entry_name: &[u8]| {
        VIRTUAL_ENVIRONMENT_ENTRIES.iter().any(|known| known.as_bytes() == entry_name)
    };
    has_entry("CACHEDIR.TAG")
        || has_entry("pyvenv.cfg") && iter_names().all(is_environment_entry)
        || name == b"__pycache__" && iter_names().all(|entry_name| entry_name.ends_with(b".pyc"))
        || DEPENDENCY_DIRECTORIES
            .iter()
            .any(|(directory, manifest)| directory.as_bytes() == name && has_sibling(manifest))
}

/// Returns `true` if `file_name` is the manifest of a build system or a package manager.
pub fn is_manifest(file_name: &str) -> bool {
    MANIFEST_NAMES.contains(&file_name)
        || file_name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| MANIFEST_EXTENSIONS.contains(&extension))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn directory_is_rebuildable_only_with_evidence() {
        for (name, entry_names, sibling, expected) in [
            ("target", &["CACHEDIR.TAG", "debug"][..], "", true),
            ("target", &["debug"], "Cargo.toml", false),
            ("build", &["notes.md"], "package.json", false),
            ("env", &["bin", "lib", "pyvenv.cfg"], "", true),
            ("app", &["bin", "main.py", "pyvenv.cfg"], "", false),
            ("node_modules", &["a"], "package.json", true),
            ("node_modules", &["a"], "", false),
            ("__pycache__", &["a.pyc"], "", true),
            ("__pycache__", &["a.pyc", "notes.md"], "", false),
        ] {
            let actual =
                is_rebuildable(name.as_bytes(), entry_names, |manifest| manifest == sibling);
            assert_eq!(actual, expected, "{name}: {entry_names:?}");
        }
    }
}
