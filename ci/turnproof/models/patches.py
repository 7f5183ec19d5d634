"""Codex's patches, which stand for `write` and `edit`. They deal in whole lines only."""

import re
from typing import Any

TOOL = "apply_patch"
Change = tuple[str, dict[str, Any]]

_FILE = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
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


def read(patch: str) -> Change | None:
    """A patch that does more than add or update one file is an `edit` of its first, with `patch` whole."""

    def marked(*marks: str) -> list[str]:
        return [line[1:] for line in patch.split("\n") if line.startswith(marks)]

    match _FILE.findall(patch):
        case [("Add", path)]:
            return "write", {"path": path, "content": "".join(f"{line}\n" for line in marked("+"))}
        case [("Update", path)]:
            old, new = "\n".join(marked("-", " ")), "\n".join(marked("+", " "))
            return "edit", {"path": path, "old": old, "new": new}
        case [(_, path), *_]:
            return "edit", {"path": path, "patch": patch}
    return None


def read_command(command: str) -> Change | None:
    heredoc = _HEREDOC.fullmatch(command)
    return read(heredoc[3]) if heredoc else None
