"""The overhead of the policies on a hook call that they allow."""

import json
from collections.abc import Mapping
from pathlib import Path

from harness import Bench, Case
from wide.scenarios import wrap_in_agent_call

SETTINGS = {
    "The guard alone": "protect = false",
    "The defaults": "",
    "Every policy that starts no program": """
        conventional_commits = true
        branch_names = true
        file_names = "kebab-case"
        no_trunk_commits = true
        branch_in_worktree = true
        read_guard = true
    """,
}
CALLS = {
    "A simple command": ("Bash", {"command": "npm test"}),
    "A 5 KB heredoc": ("Bash", {"command": "cat > src/new.ts <<'END'\n" + "const a = 1;\n" * 400 + "END"}),
    "An edit": ("Edit", {"file_path": "src/a.ts", "old_string": "a", "new_string": "b"}),
}


def create_hook_case(name: str, root: Path, event: str, fields: Mapping[str, object]) -> Case:
    payload = json.dumps({"session_id": "bench", "cwd": str(root), **fields})
    return Case(name, ["/bin/sh", "-c", f"spine hook claude-code {event}"], root, payload)


def create_repository(bench: Bench, name: str, policies: str, gates: str = "") -> Path:
    settings = f"tools = ['claude-code', 'codex']\n[policies]\n{policies}"
    return bench.create_repository(
        name, {".agents/spine.toml": settings, ".agents/quality.toml": gates, "src/a.ts": "a"}
    )


def run(bench: Bench) -> None:
    roots = {name: create_repository(bench, name, policies) for name, policies in SETTINGS.items()}
    for title, (tool, arguments) in CALLS.items():
        tool_call = {"tool_name": tool, "tool_input": arguments}
        bench.compare(
            title, [create_hook_case(name, root, "pre-tool", tool_call) for name, root in roots.items()], runs=300
        )

    gated_root = create_repository(bench, "gated", "", "[[gate]]\nfiles = '\\.ts$'\nlint = 'true'")
    write_files = "for n in $(seq 100); do yes 'const a = 1;' | head -n 400 > src/changed-$n.ts; done"
    bench.run_command(gated_root, "/bin/sh", "-c", wrap_in_agent_call(write_files))
    turn_end_cases = [
        create_hook_case("No gate", roots["The defaults"], "turn-end", {}),
        create_hook_case("100 files that passed", gated_root, "turn-end", {}),
    ]
    bench.compare("The end of a turn", turn_end_cases, runs=50)
