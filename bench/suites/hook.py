"""The hook before a shell call, through the command that `init` registers, beside an empty program and two peers."""

import json
from pathlib import Path

from harness import Bench, Case

HEREDOC = "cat > notes.md <<'EOF'\n" + "A line of prose that mentions `code`, $names and (brackets).\n" * 84 + "EOF"
COMMANDS = {
    "A simple command": ("ls -la src", ""),
    "A git command": ("git add -A && git commit -m 'fix: handle empty input'", ""),
    "A denial": ("git push --force origin main", "deny"),
    "A 5 KB heredoc": (HEREDOC, ""),
}
LONG_LINES = ["make test && ", "rm -rf build/part; ", "git status | cat\n"]


def build_payload(root: Path, command: str) -> str:
    tool_call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return json.dumps({"hook_event_name": "PreToolUse", "session_id": "bench", "cwd": str(root), **tool_call})


def run(bench: Bench) -> None:
    root = bench.create_repository("guarded", {"src/app.js": "export {};\n"})
    bench.run_command(root, "spine", "init", "--yes", "--no-machine", "--tools", "claude-code")
    bench.commit(root)
    settings = json.loads((root / ".claude/settings.json").read_text())
    hook_command = ["/bin/sh", "-c", settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]]
    shellfirm = bench.install_cargo_peer("shellfirm@0.4.1", "shellfirm")
    safety_net = bench.install_npm_peer("cc-safety-net@2.4.5", "cc-safety-net")

    for title, (command, expected_output) in COMMANDS.items():
        payload = build_payload(root, command)
        cases = [
            bench.create_empty_case(root),
            Case("Spine", hook_command, root, payload, expected_output=expected_output),
        ]
        bench.compare(title, cases, runs=400)
        if shellfirm and safety_net:
            peers = [
                Case("shellfirm 0.4.1", ["/bin/sh", "-c", f"'{shellfirm}' check --hook claude-code"], root, payload),
                Case("cc-safety-net 2.4.5", ["/bin/sh", "-c", f"'{safety_net}' hook --claude-code"], root, payload),
            ]
            bench.compare(f"{title}, beside peers", [cases[1], *peers], runs=25)

    for line in LONG_LINES:
        texts = {f"{size} MB": line * (size * 1_000_000 // len(line)) + "git commit -n" for size in (1, 2, 4)}
        cases = [
            Case(name, hook_command, root, build_payload(root, text), expected_output="no-verify")
            for name, text in texts.items()
        ]
        bench.compare(f"Repeating `{line.strip()}`", cases, runs=3)
