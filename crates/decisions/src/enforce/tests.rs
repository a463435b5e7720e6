use super::*;
use crate::{Check, Document};

fn build_document(fields: &str) -> String {
    format!("- **REJ-001** (2026-01-01, a): No\n## Checks\n### REJ-001\n{fields}\n")
}

/// Returns the locations of the violations that `changes` add. Each change is a path, its old text
/// and its new text.
fn find_violation_locations(fields: &str, changes: &[(&str, &str, &str)]) -> Vec<String> {
    let source = build_document(fields);
    let document = Document::parse(&source);
    let to_change = |(path, before, after): &(&str, &str, &str)| Change {
        path: (*path).into(),
        before: (*before).into(),
        after: (*after).into(),
    };
    let changes: Vec<_> = changes.iter().map(to_change).collect();
    let violations = find_added_violations(&Rules::new(&document.entries), &changes);
    assert_eq!(
        violations,
        find_added_violations(
            &Rules::new(&document.entries).optimize_for_file_count(usize::MAX),
            &changes
        )
    );
    violations.iter().map(Violation::format_location).collect()
}

fn has_violation(fields: &str, path: &str, text: &str) -> bool {
    !find_violation_locations(fields, &[(path, "", text)]).is_empty()
}

const ENV_CHECK: &str = "- paths: `src`\n- except: `src/env.ts`\n- forbid: `process\\.env`";

#[test]
fn pattern_respects_paths_and_except() {
    let results = ["src/a.ts", "src/env.ts", "test/a.ts", "src/SPINE.md"]
        .map(|path| has_violation(ENV_CHECK, path, "process.env.A"));
    assert_eq!(results, [true, false, false, false]);
    assert!(!has_violation(ENV_CHECK, "src/a.bin", "\0process.env"));
}

#[test]
fn generated_and_instruction_files_are_exempt() {
    for path in [
        ".spine/increments/1/reports/verify.json",
        ".opencode/plugins/spine.js",
        "AGENTS.md",
        "web/CLAUDE.md",
        ".cursor/rules/style.mdc",
        ".claude/skills/ship/run.sh",
    ] {
        assert!(!has_violation("- forbid: `evil`", path, "evil"), "{path}");
    }
    for path in [".github/workflows/ci.yml", "README.md", "skills/a.md"] {
        assert!(has_violation("- forbid: `evil`", path, "evil"), "{path}");
    }
    assert!(has_violation("- paths: AGENTS.md\n- forbid: `evil`", "AGENTS.md", "evil"));
}

#[test]
fn only_added_violations_are_reported() {
    let original_text = "const port = process.env.PORT;\n";
    let find_added =
        |after: &str| find_violation_locations(ENV_CHECK, &[("src/a.ts", original_text, after)]);
    for equivalent_text in
        ["\n\n  const port = process.env.PORT;\r\n", "let port = process.env.PORT ?? 80;"]
    {
        assert!(find_added(equivalent_text).is_empty(), "{equivalent_text}");
    }
    assert!(find_added("const port =\n  process.env.PORT;\n").is_empty());
    assert_eq!(find_added(&original_text.repeat(2)), ["src/a.ts:2"]);
    assert_eq!(find_added("const port = process.env.PORT ?? process.env.P;"), ["src/a.ts:1"]);
    assert_eq!(find_added("const port = 80;\nlogin(process.env.SECRET_KEY);"), ["src/a.ts:2"]);
}

#[test]
fn moved_match_is_reported_only_if_source_was_exempt() {
    let line = "process.env.A\n";
    assert!(
        find_violation_locations(ENV_CHECK, &[("src/a.ts", line, ""), ("src/b.ts", "", line)])
            .is_empty()
    );
    assert_eq!(
        find_violation_locations(ENV_CHECK, &[("src/env.ts", line, ""), ("src/b.ts", "", line)]),
        ["src/b.ts:1"]
    );
}

#[test]
fn patterns_ignore_comments_but_not_strings() {
    for (path, text, is_code) in [
        ("a.ts", "f() // no evil", false),
        ("a.ts", "/*\n * evil\n */", false),
        ("a.ts", "/* fine */ evil()", true),
        ("a.ts", "get('http://x', evil)", true),
        ("a.ts", "glob(\"/*\"); evil()", true),
        ("a.ts", "`\n// ${evil}`", true),
        ("a.ts", "/a\\//.test(evil)", true),
        ("a.rs", "fn f<'a>(c: &'a u8) { g('\"') } // evil", false),
        ("a.ts", "s.split(/[ /*]/)\nevil()", true),
        ("a.ts", "s.replace(/`/g, '')\n// evil", false),
        ("a.ts", "f([/* evil */], a / b) // evil / 2", false),
        ("a.ts", "`a ${f(/[`]/, { b })} c`\n// evil", false),
        ("a.ts", "`${a ? `//` : { b }} // ${evil}`", true),
        ("a.tsx", "<a b={c} /> {/* evil */}", false),
        ("a.go", "dir := `C:\\`\n// evil", false),
        ("a.rs", "r#\"a\"b\"#;\n// evil", false),
        ("a.rs", "r\"\\\"; f(\"//\", evil)", true),
        ("a.py", "# Licence\n\"\"\"No evil.\"\"\"", false),
        ("a.py", "def f() -> int:  # why\n    '''\n    No evil.\n    '''", false),
        ("a.py", "def f():\n    '''Fine.'''\n    evil()", true),
        ("a.py", "query = '''\nevil'''", true),
        ("a.py", "queries = {key:\n    '''evil'''}", true),
        ("a.py", "x = 1  # evil", false),
        ("a.py", "x = '#' + evil", true),
        ("a.sh", "echo $# evil", true),
        ("Makefile", "# evil", false),
        ("a.sql", "-- evil", false),
        ("a.html", "<!--\nevil -->", false),
        ("a.unknown", "// evil", true),
    ] {
        assert_eq!(has_violation("- forbid: `evil`", path, text), is_code, "{path}: {text}");
    }
    assert_eq!(
        find_violation_locations("- forbid: `evil`", &[("a.c", "/*\nevil\n*/", "\nevil\n")]),
        ["a.c:2"]
    );
}

#[test]
fn pattern_targeting_comments_matches_comments() {
    assert!(has_violation("- forbid: `@ts-ignore`", "a.ts", "// @ts-ignore"));
    assert!(has_violation("- forbid: `#\\s*hush`", "a.py", "x = 1  # hush"));
    assert!(has_violation("- forbid: `evil`\n- comments: yes", "a.ts", "// evil"));
    assert!(!has_violation("- forbid: `TODO`\n- comments: no", "a.ts", "// TODO"));
}

#[test]
fn patterns_support_anchors_case_flags_and_unicode() {
    assert!(has_violation("- forbid: `^import x$`", "a.py", "\u{feff}import x\r\n"));
    assert!(has_violation("- forbid: `(?i)Select \\*`", "a.sql", "SELECT * FROM t"));
    assert!(has_violation("- forbid: `(?i)[ä]rger`", "a.txt", "Ärger"));
    assert!(!has_violation("- forbid: `a\\s+b`", "a.txt", "a\nb"));
}

#[test]
fn required_pattern_applies_to_new_and_previously_matching_files() {
    let count_added = |before, after| {
        find_violation_locations("- require: `SPDX`", &[("a.rs", before, after)]).len()
    };
    assert_eq!(count_added("", "fn f() {}"), 1);
    assert_eq!(count_added("// SPDX\nfn f() {}", "fn f() {}"), 1);
    assert_eq!(count_added("", "// SPDX\n"), 0);
    assert_eq!(count_added("fn f() {}", "fn g() {}"), 0);
    assert_eq!(count_added("// SPDX\n", ""), 0);
}

#[test]
fn together_is_bidirectional_unless_paths_is_set() {
    let describe_missing = |fields, changed_paths: &[&str]| {
        find_missing_companion(&Document::parse(&build_document(fields)).entries[0], changed_paths)
            .map(|violation| violation.excerpt)
    };
    let (bidirectional_check, unidirectional_check) =
        ("- together: a.sql, db/", "- paths: a.sql\n- together: db/");
    assert_eq!(describe_missing(bidirectional_check, &["a.sql"]).unwrap(), "changed without db/");
    assert_eq!(describe_missing(bidirectional_check, &["db/1"]).unwrap(), "changed without a.sql");
    assert_eq!(
        describe_missing(bidirectional_check, &["a.sql", "db/1"])
            .or(describe_missing(bidirectional_check, &["b"])),
        None
    );
    assert_eq!(
        (
            describe_missing(unidirectional_check, &["a.sql"]).is_some(),
            describe_missing(unidirectional_check, &["db/1"])
        ),
        (true, None)
    );
}

#[test]
fn command_matches_by_program_operands_and_options() {
    for (pattern, command, expected) in [
        ("npm", "/usr/bin/npm install", true),
        ("npm", "pnpm add npm", false),
        ("npm install", "npm --prefix web install x", true),
        ("npm install", "npm run install", false),
        ("git push", "git commit -m push", false),
        ("git commit --amend", "git commit -q --amend", true),
        ("git commit --amend", "git commit", false),
        ("npm i -g", "npm i -Dg x", true),
    ] {
        let check: Check = [(Field::ForbidCommand, pattern)].into_iter().collect();
        let words: Vec<_> = command.split(' ').collect();
        assert_eq!(find_forbidden_command(&check, &words).is_some(), expected, "{command}");
    }
}

#[test]
fn relaxing_any_field_is_reported_as_weakening() {
    let describe_weakening = |after: &str| {
        let results =
            find_weakenings(&Document::parse(&build_document(ENV_CHECK)), &Document::parse(after));
        results.first().map(|weakening| weakening.reason.clone())
    };
    let describe_edit = |old, new| describe_weakening(&build_document(ENV_CHECK).replace(old, new));
    assert_eq!(describe_weakening("").unwrap(), "the entry is removed");
    assert_eq!(describe_edit("process", "proces").unwrap(), "`forbid: process\\.env` is removed");
    assert_eq!(describe_edit("`src`", "`lib`").unwrap(), "`paths: src` is removed");
    assert_eq!(describe_edit("env.ts`", "env.ts`, `*`").unwrap(), "`except: *` is new");
    assert!(describe_edit("## Checks", "<!--\n## Checks").is_some());
    for (old, new) in [("REJ-001", "REJ-002"), (": No", ": Never"), ("- paths: `src`\n", "")] {
        assert_eq!(describe_edit(old, new), None, "{old}");
    }
}

#[test]
fn forbidden_command_matches_versioned_and_module_invocations() {
    let check: crate::Check = [(Field::ForbidCommand, "pip install")].into_iter().collect();
    let is_forbidden =
        |line: &str| find_forbidden_command(&check, &Vec::from_iter(line.split(' '))).is_some();
    assert!(["pip3 install a", "python3.12 -m pip install a"].into_iter().all(is_forbidden));
    assert!(
        !["pipx install a", "python -m pip list", "uv pip install a"].into_iter().any(is_forbidden)
    );
}
