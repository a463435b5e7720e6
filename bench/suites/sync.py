"""`spine sync` for four tools, beside ruler and rulesync, at 10 and at 1,000 skills."""

import json
from collections.abc import Callable
from pathlib import Path

from harness import Bench, Case

SIZES = [(10, 15), (1_000, 3)]
"""Skills, and the runs to take the median of."""

INSTRUCTIONS = "# Project\n\n" + "Keep functions short, and test what you change.\n" * 40
SERVER = '\ncommand = "docs-server"\nargs = ["--stdio"]\n'


def generate_skills(directory: str, count: int) -> dict[str, str]:
    body = "Read the code, make the change, and run the tests.\n" * 30
    return {
        f"{directory}/skills/skill-{n}/SKILL.md": f"---\nname: skill-{n}\ndescription: Use for task {n}\n---\n\n{body}"
        for n in range(count)
    }


def create_cases(bench: Bench, count: int) -> list[Case]:
    files = {"AGENTS.md": INSTRUCTIONS, ".agents/spine.toml": "[mcp.docs]" + SERVER}
    root = bench.create_repository(f"spine-{count}", files | generate_skills(".agents", count))
    bench.run_command(
        root, bench.spine, "init", "--yes", "--no-machine", "--tools", "claude-code,codex,cursor,opencode"
    )
    cases = [Case("spine sync", [bench.spine, "sync", "--yes"], root)]

    if ruler := bench.install_npm_peer("@intellectronica/ruler@0.3.44", "ruler"):
        settings = 'default_agents = ["claude", "codex", "cursor", "opencode"]\n\n[mcp_servers.docs]' + SERVER
        files = {".ruler/AGENTS.md": INSTRUCTIONS, ".ruler/ruler.toml": settings}
        root = bench.create_repository(f"ruler-{count}", files | generate_skills(".ruler", count))
        cases.append(Case("ruler 0.3.44 apply", [ruler, "apply"], root))

    if rulesync := bench.install_npm_peer("rulesync@17.0.0", "rulesync"):
        targets = ["claudecode", "codexcli", "cursor", "opencode"]
        servers = {"mcpServers": {"docs": {"command": "docs-server", "args": ["--stdio"]}}}
        files = {
            "rulesync.jsonc": json.dumps({"targets": targets, "features": ["rules", "skills", "mcp"]}),
            ".rulesync/rules/overview.md": f'---\nroot: true\ntargets: ["*"]\n---\n{INSTRUCTIONS}',
            ".rulesync/mcp.json": json.dumps(servers),
        }
        root = bench.create_repository(f"rulesync-{count}", files | generate_skills(".rulesync", count))
        cases.append(Case("rulesync 17.0.0 generate", [rulesync, "generate"], root))
    return cases


def create_reset_callback(bench: Bench, root: Path) -> Callable[[], object]:
    """Deletes all that was generated, and keeps the sources and the settings."""
    exclusions = ["--exclude=/.agents"] if (root / ".agents/spine.toml").exists() else []
    return lambda: bench.run_command(root, "git", "clean", "-dfxq", *exclusions)


def run(bench: Bench) -> None:
    for count, runs in SIZES:
        cases = create_cases(bench, count)
        bench.compare(f"Sync again, {count:,} skills", cases, runs)
        for case in cases:
            if not (case.cwd / ".claude/skills/skill-0/SKILL.md").exists():
                raise RuntimeError(f"{case.name} did not deliver the skills")
            case.prepare = create_reset_callback(bench, case.cwd)
        bench.compare(f"Sync into empty tool directories, {count:,} skills", cases, runs)
