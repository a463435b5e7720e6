"""Mocks of the external dependencies: an agent, GitHub and third-party files."""

import json
import shutil

from harness import Bench, write_files
from suites.sync import generate_skills
from wide.github import REPOSITORY, GitHub
from wide.project import Project

LEARNED_DECISIONS = [
    {"label": "weakens", "existingId": "REJ-001", "description": f"Module m1 may use h1 {condition}"}
    for condition in ("in tests", "while it starts", "behind a flag")
]
NO_FINDINGS = {"type": "result", "structured_output": {"findings": [], "unfinished": None}}

AGENT = """#!/bin/sh
cat >/dev/null
case $PWD in */.worktrees/*) date >done.txt && git add done.txt && git commit -qm Done ;; esac
case $* in *--json-schema*) answer=review ;; *) answer=lessons ;; esac
cat "$(dirname "$0")/../home/$answer.json"
"""

QUALITY = '[[gate]]\npaths = "packages/"\nlint = "true"\n'
SKILL = "---\nname: borrowed\ndescription: Use for a release\n---\n\n"


def install_agent(bench: Bench) -> None:
    """Installs a mock agent that immediately prints one of two files in the home directory."""
    learning_response = {"type": "result", "result": json.dumps(LEARNED_DECISIONS)}
    write_files(bench.home, {"review.json": json.dumps(NO_FINDINGS), "lessons.json": json.dumps(learning_response)})
    write_files(bench.bin, {"claude": AGENT})
    (bench.bin / "claude").chmod(0o755)


def configure_github(bench: Bench, github: GitHub) -> None:
    bench.env |= {"GITHUB_API_URL": github.url, "GH_REPO": REPOSITORY, "GH_TOKEN": "none", "GITHUB_RUN_ID": "1"}
    bench.env |= {
        "GITHUB_EVENT_PATH": str(bench.temp_directory / "event.json"),
        "RUNNER_TEMP": str(bench.temp_directory),
    }


def create_inputs(project: Project) -> None:
    """Writes the scenarios' input files next to the project's checkouts."""
    directory, item_count = project.root.parent, project.scale // 10 + 1
    write_files(directory, {"quality.toml": QUALITY})
    for n in range(item_count):
        rule = f"---\nglobs: packages/p{n}/**\n---\n\nKeep habit {n}.\n"
        write_files(
            directory / "foreign", {f".cursor/rules/habit-{n}.mdc": rule, f".claude/commands/do-{n}.md": f"Do {n}.\n"}
        )
    settings = json.dumps({"model": "large", "permissions": {"allow": [f"Bash(task{n})" for n in range(item_count)]}})
    write_files(
        directory / "personal",
        generate_skills(".agents", item_count) | {".agents/settings/claude-code/settings.json": settings},
    )
    for version in ("first", "second"):
        write_files(directory / "library", {"borrowed/SKILL.md": f"{SKILL}The {version} way.\n"})
        project.run(f"cd ../library && git init -q && git add --all && git commit -qm {version} && git tag {version}")


def reset(project: Project, github: GitHub) -> None:
    github.reset(project.scale * 10, project.tip)
    event = {"action": "opened", "sender": github.pull["user"], "pull_request": github.pull}
    (project.bench.temp_directory / "event.json").write_text(json.dumps(event))
    shutil.rmtree(project.bench.home / ".claude", ignore_errors=True)
