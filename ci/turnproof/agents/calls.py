"""Turns an agent's own tool call into trace events, with the canonical name and arguments."""

import ntpath
import posixpath
from collections.abc import Iterable, Iterator, Sequence

from turnproof.agents.driver import Launch
from turnproof.models.tools import ARGUMENTS, Arguments, canonical, skills_read, unmarked_servers
from turnproof.toolnames import SKILL
from turnproof.trace import ToolCalled

CanonicalCall = tuple[str, str, Arguments]
"""An id, a tool and its arguments."""


def tools_called(launch: Launch, call: str, name: str, given: Arguments | str) -> list[ToolCalled]:
    roots = str(launch.workspace), str(launch.workspace.resolve())
    calls = canonical_calls(launch.agent.driver, call, name, given, roots, unmarked_servers(launch.agent))
    return [
        ToolCalled(call=id, tool=_as_listed(tool, launch), native=name, arguments=arguments)
        for id, tool, arguments in calls
    ]


def canonical_calls(
    agent: str,
    call: str,
    name: str,
    given: Arguments | str,
    roots: Sequence[str],
    servers: Iterable[str] = (),
) -> Iterator[CanonicalCall]:
    """For drivers and for the readers of sessions. `roots` are the names of the workspace.

    Each further file of a patch is a call of its own, with a numbered id. So is the use of a skill, on an
    agent whose model only reads its file.
    """
    calls = canonical(name, given, servers)
    if agent in ("pi", "codex"):
        calls[:0] = [(SKILL, {"name": skill}) for skill in skills_read(*calls[0])]
    for number, (tool, arguments) in enumerate(calls, 1):
        if isinstance(path := arguments.get("path"), str):
            arguments = arguments | {"path": _relative(path, roots)}
        yield call if number == 1 else f"{call}#{number}", tool, arguments


def _as_listed(tool: str, launch: Launch) -> str:
    """The scenario's spelling of an MCP tool. OpenCode puts its server's name before it, unmarked."""
    for listed in (listed for listed in launch.tools if listed not in ARGUMENTS):
        prefixed = launch.agent.driver == "acp" and tool.endswith(f"_{listed}") and tool not in launch.tools
        if prefixed or tool == listed.replace("-", "_"):
            return listed
    return tool


def _relative(path: str, roots: Sequence[str]) -> str:
    """A path outside the workspace stays as it is. A session may have been written on Windows."""
    for root in roots:
        paths = ntpath if root[1:3] == ":\\" else posixpath
        whole, start = paths.normpath(paths.join(root, path)) + paths.sep, paths.join(root, "")
        if paths.normcase(whole).startswith(paths.normcase(start)):
            return whole[len(start) : -1].replace(paths.sep, "/") or "."
    return path
