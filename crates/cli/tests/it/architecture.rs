//! Checks the rules in `docs/architecture.md` that neither the compiler nor clippy enforces.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;
use spine_core::tools;

fn get_crates_directory() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Returns each source file's path relative to `crates/`, and its text without the test module.
fn read_sources() -> Vec<(PathBuf, String)> {
    let paths = walkdir::WalkDir::new(get_crates_directory())
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let paths = paths.map(|path| path.strip_prefix(get_crates_directory()).unwrap().to_owned());
    let is_source = |path: &PathBuf| {
        path.iter().nth(1).is_some_and(|directory| directory == "src")
            && path.extension().is_some_and(|extension| extension == "rs")
            && !path.iter().any(|component| component == "tests.rs" || component == "tests")
    };
    let read_source = |path: PathBuf| {
        let text = fs_err::read_to_string(get_crates_directory().join(&path)).unwrap();
        (path, text.split("\nmod tests {").next().unwrap().to_owned())
    };
    let sources: Vec<_> = paths.filter(is_source).map(read_source).collect();
    assert!(sources.iter().any(|(path, _)| path == "core/src/lib.rs"));
    sources
}

fn read_architecture_page() -> String {
    fs_err::read_to_string(get_crates_directory().join("../docs/architecture.md")).unwrap()
}

/// Parses the layer diagram, and returns the modules that each module of `cli` may import.
fn parse_allowed_imports(markdown: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let row_pattern = Regex::new(r"(?m)^│ \d+ │(.*)│$").unwrap();
    let rows: Vec<_> =
        row_pattern.captures_iter(markdown).map(|row| row.get(1).unwrap().as_str()).collect();
    let mut allowed_imports = BTreeMap::new();
    for row in rows.iter().rev() {
        let lower_modules: BTreeSet<_> = allowed_imports.keys().copied().collect();
        for chain in row.split(',') {
            let mut importable_modules = lower_modules.clone();
            for module in chain.split('←').map(str::trim) {
                allowed_imports.insert(module, importable_modules.clone());
                importable_modules.insert(module);
            }
        }
    }
    allowed_imports
}

/// Returns the top-level modules that `text` refers to. `depth` is the length of its module path,
/// and so the number of `super::` prefixes that reach the crate root.
fn find_imported_modules(text: &str, depth: usize) -> BTreeSet<String> {
    let root_pattern = format!(r"(?:\bcrate::|(?:super::){{{depth}}})(\w+|\{{[^;]*)");
    let name_pattern = Regex::new(r"(?:^\{?|,)\s*(\w+)").unwrap();
    let mut modules = BTreeSet::new();
    for captures in Regex::new(&root_pattern).unwrap().captures_iter(text) {
        let mut brace_depth = 0;
        let mut outer_list = captures[1].to_owned();
        outer_list.retain(|character| {
            brace_depth += i32::from(character == '{') - i32::from(character == '}');
            brace_depth <= 1
        });
        modules.extend(name_pattern.captures_iter(&outer_list).map(|name| name[1].to_owned()));
    }
    modules
}

#[test]
fn import_scanner_finds_grouped_and_relative_paths() {
    let text = "use crate::{a::{x, y}, b}; use super::z; use super::super::c; crate::d::run(e, f);";
    assert_eq!(Vec::from_iter(find_imported_modules(text, 2)), ["a", "b", "c", "d"]);
}

#[test]
fn cli_imports_follow_layer_diagram() {
    let markdown = read_architecture_page();
    let allowed_imports = parse_allowed_imports(&markdown);
    let (mut modules, mut violations) = (BTreeSet::new(), Vec::new());
    for (path, text) in read_sources() {
        let Ok(relative_path) = path.strip_prefix("cli/src") else { continue };
        let module_path = relative_path.with_extension("");
        let module = module_path.iter().next().unwrap().to_str().unwrap();
        if ["lib", "main"].contains(&module) {
            continue;
        }
        let allowed_modules =
            allowed_imports.get(module).unwrap_or_else(|| panic!("add `{module}` to the diagram"));
        let depth = module_path.iter().filter(|component| *component != "mod").count();
        for import in find_imported_modules(&text, depth) {
            if import != module && !allowed_modules.contains(&*import) {
                violations.push(format!("{} imports {import}", path.display()));
            }
        }
        modules.insert(module.to_owned());
    }
    assert_eq!(violations, [""; 0]);
    assert_eq!(Vec::from_iter(modules), Vec::from_iter(allowed_imports.into_keys()));
}

#[test]
fn crate_table_matches_manifest_dependencies() {
    let markdown = read_architecture_page();
    for directory in fs_err::read_dir(get_crates_directory()).unwrap().map(Result::unwrap) {
        let name = directory.file_name().into_string().unwrap();
        let row = markdown.lines().find(|line| line.starts_with(&format!("| `{name}` |"))).unwrap();
        let documented_dependencies = row.split('|').nth(3).unwrap().split('`').skip(1).step_by(2);
        let manifest = fs_err::read_to_string(directory.path().join("Cargo.toml")).unwrap();
        let manifest: toml::Table = manifest.parse().unwrap();
        let dependencies =
            manifest.get("dependencies").and_then(toml::Value::as_table).into_iter().flatten();
        let actual_dependencies: BTreeSet<_> =
            dependencies.filter_map(|(name, _)| name.strip_prefix("spine-")).collect();
        if name != "cli" {
            assert_eq!(BTreeSet::from_iter(documented_dependencies), actual_dependencies, "{name}");
        }
    }
}

#[test]
fn tool_names_appear_only_in_tool_definitions() {
    // Skip ids of one or two letters, which also match ordinary options and words.
    let tools = tools::ALL.iter().filter(|tool| tool.id.len() > 2);
    let names: Vec<_> = tools
        .flat_map(|tool| {
            [tool.id, tool.name]
                .map(|name| format!("\"{name}\""))
                .into_iter()
                .chain([format!("\"{}/", tool.home.default)])
        })
        .collect();
    let mut violations = Vec::new();
    for (path, text) in
        read_sources().iter().filter(|(path, _)| !path.starts_with("core/src/tools"))
    {
        violations.extend(
            names
                .iter()
                .filter(|name| text.contains(*name))
                .map(|name| format!("{}: {name}", path.display())),
        );
    }
    assert_eq!(violations, [""; 0]);
}

#[test]
fn modules_start_with_doc_comment() {
    let mut undocumented = read_sources();
    undocumented.retain(|(path, text)| {
        // A tool definition file holds a single constant whose first fields describe it.
        !text.starts_with("//! ")
            && !path.starts_with("core/src/tools/definitions")
            && !path.ends_with("main.rs")
    });
    assert_eq!(
        undocumented.iter().map(|(path, _)| path.display().to_string()).collect::<Vec<_>>(),
        [""; 0]
    );
}
