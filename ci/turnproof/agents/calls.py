"""Turns an agent's own tool call into trace events, with the canonical name and arguments."""

import os
from pathlib import Path
from typing import Any

from turnproof.agents.driver import Launch
from turnproof.models.tools import ARGUMENTS, canonical, skills_read, unmarked_servers
from turnproof.toolnames import SKILL
from turnproof.trace import ToolCalled


def tools_called(launch: Launch, call: str, name: str, given: dict[str, Any] | str) -> list[ToolCalled]:
    """A call in canonical terms. Each further file of a patch is a call of its own, with a numbered id.

    So is the use of a skill, on an agent whose model only reads its file.
    """
    calls = canonical(name, given, unmarked_servers(launch.agent))
    if launch.agent.driver in ("pi", "codex"):
        calls[:0] = [(SKILL, {"name": skill}) for skill in skills_read(*calls[0])]
    events = []
    for number, (tool, arguments) in enumerate(calls, 1):
        if isinstance(path := arguments.get("path"), str):
            arguments = arguments | {"path": _relative(path, launch.workspace)}
        id = call if number == 1 else f"{call}#{number}"
        events.append(ToolCalled(call=id, tool=_as_listed(tool, launch), native=name, arguments=arguments))
    return events


def _as_listed(tool: str, launch: Launch) -> str:
    """The scenario's spelling of an MCP tool. OpenCode puts its server's name before it, unmarked."""
    for listed in (listed for listed in launch.tools if listed not in ARGUMENTS):
        prefixed = launch.agent.driver == "acp" and tool.endswith(f"_{listed}") and tool not in launch.tools
        if prefixed or tool == listed.replace("-", "_"):
            return listed
    return tool


def _relative(path: str, workspace: Path) -> str:
    """A path outside the workspace stays as it is."""
    for root in (workspace, workspace.resolve()):
        if (whole := Path(os.path.normpath(root / path))).is_relative_to(root):
            return str(whole.relative_to(root))
    return path
