"""Tools that no driver meets: those of older versions, and of the agents that write ATIF.

Each is turned into a call that the drivers' own table, in `models/tools.py`, knows.
"""

import re
import shlex

from turnproof.models.tools import ARGUMENTS, Arguments, canonical

_SHELLS = ("shell", "shell_command", "local_shell", "container.exec")  # Codex's
_EDITORS = ("str_replace_editor", "str_replace_based_edit_tool", "file_editor")
_SIGNS = {
    "bash": ("bash|shell|term|exec|run|command|cmd", ("command",)),
    "edit": ("edit|replace|patch", ("path", "old", "new")),
    "write": ("write|create|save", ("path", "content")),
    "read": ("read", ("path",)),
}
_CODE_OR_FILES = {"command", "commands", "code", "script", "keystrokes", "path", "patch", "diff", "input"}
_SYNONYMS = {
    **dict.fromkeys(("cmd", "commandline"), "command"),
    **dict.fromkeys(("filepath", "file", "filename", "targetfile", "absolutepath"), "path"),
    **dict.fromkeys(("oldstring", "oldstr", "oldtext"), "old"),
    **dict.fromkeys(("newstring", "newstr", "newtext"), "new"),
    **dict.fromkeys(("contents", "filetext", "text"), "content"),
}


def as_known_today(name: str, arguments: Arguments | str) -> tuple[str, Arguments | str]:
    if isinstance(arguments, str):
        return name, arguments

    def renamed(**keys: str) -> Arguments:
        return {keys.get(key, key): value for key, value in dict(arguments).items()}

    match name, arguments:
        case _, {"command": ["apply_patch", str(patch)]} if name in _SHELLS:
            return "apply_patch", patch
        case _, {"command": str() | list() as command} if name in _SHELLS:
            return "exec_command", renamed(command="cmd") | {"cmd": command_line(command)}
        case "bash_command", {"keystrokes": str(keys)}:  # Terminus
            return "bash", {"command": keys.removesuffix("\n")}
        case "spawn_agent", _:
            return "multi_agent_v1.spawn_agent", arguments
        case "Task", _:
            return "Agent", arguments
        case "MultiEdit", {"edits": list(edits)}:
            listed = [
                {"oldText": edit.get("old_string"), "newText": edit.get("new_string")} for edit in edits
            ]
            return "edit", renamed(file_path="path") | {"edits": listed}
        case "edit", {"oldText": _}:  # pi, before it took a list
            return "edit", renamed(oldText="old", newText="new")
        case _, {"command": "view"} if name in _EDITORS:
            return "read", arguments
        case _, {"command": "create"} if name in _EDITORS:
            return "write", renamed(file_text="content")
        case _, {"command": "str_replace" | "insert"} if name in _EDITORS:
            return "edit", renamed(old_str="old", new_str="new")
    return name, arguments


def as_likely_meant(name: str, arguments: Arguments) -> tuple[str, Arguments]:
    """For ATIF, which any agent may write. A shell or an editor is told by its name and arguments."""
    if name.startswith("mcp") or canonical(*as_known_today(name, arguments))[0][0] in ARGUMENTS:
        return name, arguments
    given = _with_usual_names(arguments)
    for tool, (names, keys) in _SIGNS.items():
        if re.search(names, name.lower()) and all(isinstance(given.get(key), str) for key in keys):
            return tool, given
    return name, arguments


def may_run_or_edit(name: str, arguments: Arguments) -> bool:
    """For a call that `as_likely_meant` left as it was, such as `execute_ipython_cell` with its `code`."""
    usual = _with_usual_names(arguments)
    if name.startswith("mcp") or name in ARGUMENTS or (len(arguments) == 1 and "path" in usual):
        return False
    sounds_so = any(re.search(_SIGNS[tool][0], name.lower()) for tool in ("bash", "edit", "write"))
    return sounds_so and not _CODE_OR_FILES.isdisjoint(usual)


def _with_usual_names(arguments: Arguments) -> Arguments:
    return {_SYNONYMS.get(key.replace("_", "").lower(), key): value for key, value in arguments.items()}


def command_line(command: str | list[str]) -> str:
    """The model's own command, from `["bash", "-lc", COMMAND]` or any other list of words."""
    match command:
        case str():
            return command
        case [_, "-lc" | "-c", str(line)] if command[0].endswith("sh"):
            return line
    return shlex.join(command)
