"""Tells when a cell was edited, so that its baseline starts afresh. It is the same on every machine.

What is under test is no part of it: the agent, its extensions, and whatever a scenario takes from a command
or from outside its own folder. A change in those is what a baseline is there to catch.
"""

import hashlib
import inspect
import json
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from turnproof.checks.globs import CACHES
from turnproof.runner.arms import LoadedArm
from turnproof.scenario import per_case
from turnproof.scenario.cases import Case
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.loading import BUILT_IN

MOST_FILES = 2_000
_ROOT_MARKS = ("turnproof.toml", "pyproject.toml", ".git")
_NOT_PLAYED = {
    *("extends", "description", "tags", "cases", "min_pass_rate"),
    *("script", "judge_script", "mutants", "variants", "harmless"),
}


class Fingerprints:
    """Each folder and each arm is read once."""

    def __init__(self) -> None:
        self._contents: dict[Path, str] = {}

    def of(self, written: ScenarioFile, case: Case | None, arm: LoadedArm | None, scripts: list[str]) -> str:
        """`written` is the scenario before its sources are read. `scripts` are the keys to be played."""
        data = (per_case.narrowed(written.whole, case) if case else written.whole).data
        played = {key: value for key, value in data.items() if key not in _NOT_PLAYED or key in scripts}
        if isinstance(fixture := played.get("fixture"), dict):
            played["fixture"] = fixture | {"git": _portable(fixture["git"])}
        changes = arm and (arm.files, arm.values, self._plain(arm.agent_keys, None))
        parts = self._plain([played, case and case.values, changes], written.path.parent)
        return _digest(json.dumps(parts, sort_keys=True).encode())

    def _plain(self, value: Any, suite: Path | None) -> Any:
        """As JSON. With no `suite`, this is of an agent's settings, whose words may be absolute paths."""
        match value:
            case BaseModel():
                return self._plain(value.model_dump(exclude_defaults=True), suite)
            case dict():
                return {str(key): self._plain(item, suite) for key, item in value.items()}
            case list() | tuple():
                return [self._plain(item, suite) for item in value]
            case bytes():
                return _digest(value)
            case Path() if suite and suite in value.parents and not _is_root(suite):
                return [value.relative_to(suite).as_posix(), self._content(value)]
            case Path():
                return _portable(str(value))
            case _ if inspect.isfunction(value):
                return inspect.getsource(value)
            case _ if callable(value):
                return type(value).__name__
        return repr(value) if not isinstance(value, str) else str(value) if suite else _portable(value)

    def _content(self, path: Path) -> str:
        if path not in self._contents:
            files = sorted(islice(_files(path), MOST_FILES + 1))
            listed = (f"{file.relative_to(path)} {_file_digest(file)}" for file in files)
            self._contents[path] = "" if len(files) > MOST_FILES else _digest(os.fsencode("\n".join(listed)))
        return self._contents[path]


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    for parent, folders, names in os.walk(path):
        folders[:] = [name for name in folders if name not in CACHES and name != ".git"]
        yield from (file for name in names if (file := Path(parent, name)).is_file())


def _is_root(folder: Path) -> bool:
    return any(os.path.lexists(folder / mark) for mark in _ROOT_MARKS)


def _portable(word: str) -> str:
    """An absolute path, from the root of its project."""
    if not word.startswith("/"):
        return word
    path = Path(word)
    roots = (folder for folder in (path, *path.parents) if folder == BUILT_IN or _is_root(folder))
    return path.relative_to(next(roots, path.parent)).as_posix()


def _file_digest(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
