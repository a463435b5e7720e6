"""The hooks that take snapshots, beside shadow git, jj and `git status`, and the growth of the store."""

import json
import os
import time
from collections.abc import Mapping
from pathlib import Path

from harness import Bench, Case, write_files
from wide.project import generate_sources

FILE_COUNTS = [1_000, 50_000]
CALL_COUNT = 1_000
REPOSITORY_VARIABLE = "SPINE_BENCH_REPOSITORY"
"""Names a git repository to clone and measure as well as the generated ones."""


def build_payload(root: Path, tool: str, arguments: Mapping[str, object]) -> str:
    return json.dumps({"session_id": "bench", "cwd": str(root), "tool_name": tool, "tool_input": arguments})


def set_up(bench: Bench, root: Path) -> None:
    bench.run_command(root, "spine", "init", "--yes", "--force", "--no-machine", "--tools", "claude-code")
    bench.commit(root)
    write_files(root, {".env": "PORT=3000\n", "draft.md": "text\n"})
    # Git and Spine both read a file again if it was written in the same tick as their last scan.
    time.sleep(1)
    bench.run_command(root, "git", "status")


def compare_hooks(bench: Bench, root: Path, title: str, runs: int) -> None:
    def change_file() -> None:
        (root / "draft.md").write_text(f"{time.time_ns()}\n")

    def send_event(event: str, payload: str) -> None:
        bench.run_command(root, "spine", "hook", "claude-code", event, stdin=payload)

    def create_case(name: str, event: str, payload: str, *, is_changed: bool = False) -> Case:
        def prepare() -> None:
            if event == "post-tool":
                send_event("pre-tool", payload)
            else:
                send_event("turn-end", payload)
            if is_changed:
                change_file()

        return Case(name, ["/bin/sh", "-c", f"spine hook claude-code {event}"], root, payload, prepare=prepare)

    command = build_payload(root, "Bash", {"command": "npm test"})
    directory = next(path for path in sorted(root.glob("[!.]*/[!.]*")) if path.is_dir()).relative_to(root)
    removal = build_payload(root, "Bash", {"command": f"rm -r {directory}"})
    edit = build_payload(root, "Edit", {"file_path": str(root / "draft.md"), "old_string": "1", "new_string": "2"})
    shadow = f"export GIT_DIR={bench.temp_directory}/shadow-{root.name} GIT_WORK_TREE=.; "
    bench.run_command(root, "sh", "-c", f"{shadow} git init -q && git add -A")
    shadow_git = ["/bin/sh", "-c", f"{shadow} git add -A && git write-tree"]
    cases = [
        Case("Shadow git", shadow_git, root),
        create_case("Before a command", "pre-tool", command),
        create_case("After it, with no change", "post-tool", command),
        Case("Shadow git, with one change", shadow_git, root, prepare=change_file),
        create_case("After it, with one change", "post-tool", command, is_changed=True),
    ]
    bench.compare(f"A command that may write anything, {title}", cases, runs)

    cases = [Case("`git status`", ["/bin/sh", "-c", "git --no-optional-locks status"], root)]
    cases += [create_case(f"`{event}`", event, command) for event in ("session-start", "turn-end")]
    bench.compare(f"Other events, {title}", [*cases, create_case("Before `rm -r`", "pre-tool", removal)], runs)

    send_event("turn-end", command)
    cases = [create_case(f"`{event}`", event, edit, is_changed=True) for event in ("pre-tool", "post-tool")]
    bench.compare(f"An edit of one file, {title}", [bench.create_empty_case(root), *cases], runs=200)

    if jj := bench.install_conda_peer("jujutsu=0.40.0", "jj"):
        bench.run_command(root, jj, "git", "init")
        jj_case = Case("jj", [jj, "util", "snapshot"], root)
        bench.compare(f"Beside jj, {title}", [jj_case, create_case("Before a command", "pre-tool", command)], runs)


def measure_store(bench: Bench) -> None:
    files = generate_sources(1_000)
    root = bench.create_repository("growing", files)
    set_up(bench, root)
    payload, paths = build_payload(root, "Bash", {"command": "./edit"}), list(files)
    for number in range(CALL_COUNT):
        bench.run_command(root, "spine", "hook", "claude-code", "pre-tool", stdin=payload)
        with (root / paths[number * 7 % 200]).open("a") as file:
            file.write(f"// edit {number}\n")
        bench.run_command(root, "spine", "hook", "claude-code", "post-tool", stdin=payload)
    kibibytes = int(bench.run_command(root, "du", "-sk", ".git/spine/history").split()[0])
    print(f"\nThe history takes {kibibytes / 1024:.1f} MiB after {CALL_COUNT:,} calls that each edit a file.")


def run(bench: Bench) -> None:
    for count in filter(lambda count: bench.is_selected(f"{count} files"), FILE_COUNTS):
        root = bench.create_repository(f"files-{count}", generate_sources(count))
        set_up(bench, root)
        compare_hooks(bench, root, f"{count:,} files", runs=101 if count < 10_000 else 15)
    if source := os.environ.get(REPOSITORY_VARIABLE):
        root = bench.home / "code/clone"
        bench.run_command(bench.home, "git", "clone", "--quiet", source, root)
        set_up(bench, root)
        file_count = len(bench.run_command(root, "git", "ls-files").splitlines())
        compare_hooks(bench, root, f"a clone with {file_count:,} files", runs=15)
    if bench.is_selected("store"):
        measure_store(bench)
