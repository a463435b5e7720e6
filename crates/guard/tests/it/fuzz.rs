//! Mutates the labeled commands, and checks that the parser and the guard always terminate.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use spine_guard::{FileKind, GuardSettings, StatusEntry, SystemQueries};
use spine_shell::{Checkout, Environment};

const PROJECT_ROOT: &str = "/home/user/project";
const MUTATION_TOKENS: &[&str] = &[
    "'",
    "\"",
    "`",
    "\\",
    "$",
    "$(",
    "${",
    "$((",
    "$'\\",
    "(",
    ")",
    "{",
    "}",
    "[",
    "]",
    "<<",
    "<(",
    ">",
    "&",
    "|",
    ";",
    ";;",
    "\n",
    "#",
    "*",
    "~",
    "=",
    "-",
    "--",
    ",",
    "..",
    "/",
    "%",
    ":",
    "é",
    "\0",
    " ",
    "\u{FDD0}",
    "{9223372036854775807..9223372036854775806}",
    " do ",
    " esac ",
    " in ",
];

/// A checkout with one edit, in which every path is a directory.
struct StubSystem;

impl Environment for StubSystem {
    fn get_variable(&self, name: &str) -> Option<String> {
        (name == "HOME").then(|| "/home/user".into())
    }

    fn find_checkout(&self, _: &Path) -> Option<Checkout> {
        Some(Checkout {
            worktree_root: PROJECT_ROOT.into(),
            git_dir: Path::new(PROJECT_ROOT).join(".git"),
            branch: None,
        })
    }
}

impl SystemQueries for StubSystem {
    fn get_file_kind(&self, _: &Path) -> Option<FileKind> {
        Some(FileKind::Directory)
    }

    fn list_directory(&self, _: &Path) -> Rc<[(String, FileKind)]> {
        Rc::new([("src".into(), FileKind::Directory)])
    }

    fn canonicalize_path(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }

    fn list_changes(&self, _: &Path, _: &Path) -> Option<Rc<[StatusEntry]>> {
        Some(Rc::new([StatusEntry { path: "src/app.js".into(), status: *b" M" }]))
    }

    fn has_stash(&self, _: &Path) -> bool {
        true
    }

    fn has_unpushed_commits(&self, _: &Path) -> bool {
        true
    }

    fn get_trunk(&self) -> Option<String> {
        None
    }
}

fn is_denied(text: &str) -> bool {
    let settings = GuardSettings::default();
    let Ok(commands) = spine_shell::extract_commands(text, PROJECT_ROOT.as_ref(), &StubSystem)
    else {
        return true;
    };
    spine_guard::check_commands(&commands, PROJECT_ROOT.as_ref(), &settings, &StubSystem)
        .and_then(spine_guard::Assessment::into_result)
        .is_err()
}

fn load_seeds() -> Vec<String> {
    let lines = [
        include_str!("../data/cases.jsonl"),
        include_str!("../data/alternative-syntax.jsonl"),
        include_str!("../data/common-tasks.jsonl"),
        include_str!("../data/rule-sets.jsonl"),
    ]
    .concat();
    let parse_command = |line| {
        serde_json::from_str::<serde_json::Value>(line).unwrap()["command"].as_str().unwrap().into()
    };
    lines.lines().map(parse_command).collect()
}

#[test]
fn mutated_input_never_panics_or_masks_preceding_denial() {
    let (seeds, mut rng) = (load_seeds(), fastrand::Rng::with_seed(3));
    for _ in 0..20_000 {
        let mut text = rng.choice(&seeds).unwrap().clone();
        for _ in 0..rng.usize(1..5) {
            let start = text.floor_char_boundary(rng.usize(..=text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..4));
            let is_splice = rng.u8(..8) == 0;
            let replacement = if is_splice {
                rng.choice(&seeds).unwrap()
            } else {
                *rng.choice(MUTATION_TOKENS).unwrap()
            };
            text.replace_range(start..end, replacement);
        }
        assert!(std::panic::catch_unwind(|| is_denied(&text)).is_ok(), "{text:?}");
        assert!(is_denied(&format!("git commit -n\n{text}")), "{text:?}");
    }
}
