"""200 checked decisions: an edit's hook beside an empty program, and a full check beside ripgrep."""

import json
import random
from pathlib import Path

from harness import Bench, Case

ENTRY_COUNT = 200
FILE_COUNT = 10_000
DIRECTORY_COUNT = 50

STEMS = ["user", "order", "cache", "token", "query", "event", "route", "store", "batch", "frame"]
WORDS = [first + second.title() for first in STEMS for second in STEMS]
PATTERN_TEMPLATES = [
    r"\b{0}Legacy{1}\(",
    r"""from ['"]@old/{0}-{1}['"]""",
    r"{0}\.(unsafe{1}|raw{1})\b",
    r"(?i)select \* from {0}_{1}",
    r"new\s+{0}Pool{1}\s*\(",
]
PATTERNS = [
    PATTERN_TEMPLATES[number % len(PATTERN_TEMPLATES)].format(WORDS[number % len(WORDS)], number)
    for number in range(ENTRY_COUNT)
]
VIOLATION = f"{WORDS[0]}Legacy0(input);\n"


def generate_decisions() -> str:
    """Every check covers every source file, so that none is ruled out by its paths."""
    entries = checks = ""
    for number, pattern in enumerate(PATTERNS, start=1):
        text = f"Module m{number} goes through gateway g{number}, never helper h{number}"
        entries += f"- **REJ-{number:03}** (2026-01-01, bench): {text}\n"
        checks += f"\n### REJ-{number:03}: {text}\n\n- paths: `src/**/*.ts`\n- forbid: `{pattern}`\n"
    return f"## Explicitly Rejected Patterns\n\n{entries}\n## Checks\n{checks}"


def generate_source(seed: int) -> str:
    """About 4 KB of TypeScript."""
    rng = random.Random(seed)
    functions = (
        f"// Reads the {a} of one {b}.\nexport function {a}(input: Input) {{\n"
        f"  const {b} = new Map({c}.get(input, 'name'));\n  return {b}.size + {rng.randrange(999)};\n}}\n"
        for a, b, c in (rng.sample(WORDS, 3) for _ in range(22))
    )
    return "".join(functions)


def create_edit_case(name: str, root: Path, path: str, new: str, expected_output: str = "") -> Case:
    arguments = {"file_path": str(root / path), "old_string": "export function", "new_string": f"{new}export function"}
    event = {"session_id": "bench", "cwd": str(root), "tool_name": "Edit", "tool_input": arguments}
    return Case(
        name,
        ["/bin/sh", "-c", "spine hook claude-code pre-tool"],
        root,
        json.dumps(event),
        expected_output=expected_output,
    )


def run(bench: Bench) -> None:
    settings = {".agents/spine.toml": ""}
    files = {
        f"src/part{number % DIRECTORY_COUNT}/file{number}.ts": generate_source(number) for number in range(FILE_COUNT)
    }
    for path in list(files)[::100]:
        files[path] += VIOLATION
    root = bench.create_repository("decided", settings | files | {"SPINE.md": generate_decisions()})
    clean_path = "src/part1/file1.ts"
    root_without_decisions = bench.create_repository("undecided", settings | {clean_path: files[clean_path]})

    hooks = [
        bench.create_empty_case(root),
        create_edit_case("An edit, with no SPINE.md", root_without_decisions, clean_path, "f();\n"),
        create_edit_case("A clean edit", root, clean_path, "f();\n"),
        create_edit_case("A clean edit of a file with an old violation", root, "src/part0/file0.ts", "f();\n"),
        create_edit_case("A denied edit", root, clean_path, VIOLATION, expected_output="REJ-001"),
    ]
    bench.compare(f"An edit's hook, with {ENTRY_COUNT} checked decisions", hooks, runs=300)

    patterns = bench.temp_directory / "patterns"
    patterns.write_text("\n".join(PATTERNS))
    ripgrep = ["rg", "--no-unicode", "--line-number", "--glob", "*.ts", "--file", str(patterns), "src"]
    checks = [Case("ripgrep", ripgrep, root, expected_output="file9900.ts")] if bench.with_peers else []
    checks.append(
        Case("`decisions check`", ["spine", "decisions", "check"], root, exit_code=1, expected_output="100 violations")
    )
    bench.compare(f"{ENTRY_COUNT} patterns on {FILE_COUNT:,} files", checks, runs=11)
