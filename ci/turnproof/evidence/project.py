"""The state of the project that is under test."""

import subprocess
from pathlib import Path
from typing import Literal

from turnproof.records import Record

PROJECT_FILE = "project.json"
STATUS = ("git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "--no-renames", "-z")
FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}


class ProjectState(Record):
    """`revision` is None where Git gave none: outside a repository, or when it was absent or slow."""

    format: Literal[1] = 1
    path: str
    revision: str | None = None
    dirty: tuple[str, ...] = ()


def commit_of(evidence: Path) -> str | None:
    """The commit that an invocation ran on, with `-dirty` if there were changes beside it."""
    try:
        state = ProjectState.model_validate_json((evidence / PROJECT_FILE).read_bytes())
    except OSError, ValueError:
        return None
    if not state.revision or not state.revision.isalnum():  # Git says "(initial)" before the first commit.
        return None
    return state.revision + "-dirty" * any(not path.startswith(".artifacts/") for path in state.dirty)


def describe(folder: Path) -> ProjectState:
    try:
        status = subprocess.run(STATUS, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=3)
    except OSError, subprocess.TimeoutExpired:
        return ProjectState(path=str(folder))
    lines = status.stdout.decode(errors="replace").split("\0")[:-1]
    return ProjectState(
        path=str(folder),
        revision=next((line.split()[2] for line in lines if line.startswith("# branch.oid ")), None),
        dirty=tuple(line.split(" ", FIELDS_BEFORE_PATH[line[0]])[-1] for line in lines if line[0] != "#"),
    )
