"""Turns an agent's own tool call into trace events, with the canonical name and arguments."""

import os
from pathlib import Path
from typing import Any

from turnproof.agents.driver import Launch
from turnproof.models.tools import canonical, unmarked_servers
from turnproof.trace import ToolCalled


def tools_called(launch: Launch, call: str, name: str, given: dict[str, Any] | str) -> list[ToolCalled]:
    """A call in canonical terms. Each further file of a patch is a call of its own, with a numbered id."""
    events = []
    for number, (tool, arguments) in enumerate(canonical(name, given, unmarked_servers(launch.agent)), 1):
        if isinstance(path := arguments.get("path"), str):
            arguments = arguments | {"path": _relative(path, launch.workspace)}
        id = call if number == 1 else f"{call}#{number}"
        events.append(ToolCalled(call=id, tool=tool, native=name, arguments=arguments))
    return events


def _relative(path: str, workspace: Path) -> str:
    """A path outside the workspace stays as it is."""
    for root in (workspace, workspace.resolve()):
        if (whole := Path(os.path.normpath(root / path))).is_relative_to(root):
            return str(whole.relative_to(root))
    return path
