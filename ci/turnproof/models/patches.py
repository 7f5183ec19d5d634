"""Codex's patches, which stand for `write` and `edit`. They deal in whole lines only."""

import re
from collections.abc import Iterator
from typing import Any

TOOL = "apply_patch"
PatchedFile = tuple[str, dict[str, Any]]

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_MOVE = re.compile(r"^\*\*\* Move to: (.+)$", re.MULTILINE)
_HEREDOC = re.compile(rf"\s*{TOOL}\s*<<\s*(['\"]?)(\w+)\1\n(.*?)\n\2\s*", re.DOTALL)


def write(tool: str, arguments: dict[str, Any]) -> str:
    def marked(mark: str, key: str) -> list[str]:
        text = str(arguments.get(key, ""))
        return [mark + line for line in text.removesuffix("\n").split("\n")] if text else []

    if tool == "write":
        lines = [f"*** Add File: {arguments.get('path')}", *marked("+", "content")]
    else:
        lines = [f"*** Update File: {arguments.get('path')}", "@@", *marked("-", "old"), *marked("+", "new")]
    return "\n".join(["*** Begin Patch", *lines, "*** End Patch"])


def write_command(tool: str, arguments: dict[str, Any]) -> str:
    """Codex 0.177 takes this heredoc out of a shell call and applies it itself."""
    return f"{TOOL} <<'EOF'\n{write(tool, arguments)}\nEOF"


def read(patch: str) -> list[PatchedFile]:
    """A change for each file. A removal is an `edit`, and a move also a `write` of its target."""
    _, *sections = _FILE.split(patch)
    files = zip(sections[::3], sections[1::3], sections[2::3], strict=True)
    return [change for kind, path, body in files for change in _changes(kind, path, body)]


def read_command(command: str) -> list[PatchedFile]:
    heredoc = _HEREDOC.fullmatch(command)
    return read(heredoc[3]) if heredoc else []


def _changes(kind: str, path: str, body: str) -> Iterator[PatchedFile]:
    def marked(*marks: str) -> list[str]:
        return [line[1:] for line in body.split("\n") if line.startswith(marks)]

    if kind == "Add":
        yield "write", {"path": path, "content": "".join(f"{line}\n" for line in marked("+"))}
    elif kind == "Delete":
        yield "edit", {"path": path}
    else:
        yield "edit", {"path": path, "old": "\n".join(marked("-", " ")), "new": "\n".join(marked("+", " "))}
        yield from (("write", {"path": target}) for target in _MOVE.findall(body))
