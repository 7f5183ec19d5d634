"""One table between the canonical tools and each agent's own, read in both directions."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from turnproof.models import patches
from turnproof.models.conversation import Tool
from turnproof.settings import AgentSettings

HOST_SERVER = "turnproof"
Arguments = dict[str, Any]

# `mcp__server__Tool`, or a tool in a Responses namespace, which the dialect spells `namespace.Tool`.
_PREFIX = re.compile(r"^(?:[\w-]+\.|mcp__.+?__)")


@dataclass(frozen=True)
class ToolMapping:
    """An agent's name for a tool, and its name for each canonical argument.

    With `listed`, every argument but the path travels as the one entry of that list.
    """

    tool: str
    name: str
    keys: dict[str, str]
    listed: str | None = None

    @property
    def mark(self) -> str:
        """The argument that tells this mapping from others of the same name."""
        return self.listed or next(iter(self.keys.values()))

    def to_native(self, arguments: Arguments) -> Arguments:
        renamed = {self.keys.get(key, key): value for key, value in arguments.items()}
        if not self.listed:
            return renamed
        return {"path": renamed.pop("path", None), self.listed: [renamed]}

    def to_canonical(self, arguments: Arguments) -> Arguments:
        if self.listed:
            match arguments[self.listed]:
                case [dict() as entry]:
                    arguments = entry | {key: arguments[key] for key in arguments if key != self.listed}
        keys = {theirs: ours for ours, theirs in self.keys.items()}
        return {keys.get(key, key): value for key, value in arguments.items()}


# An agent's tool that already has the canonical name and arguments needs no row.
MAPPINGS = (
    # pi
    ToolMapping("edit", "edit", {"path": "path", "old": "oldText", "new": "newText"}, listed="edits"),
    # Claude Code
    ToolMapping("bash", "Bash", {"command": "command", "background": "run_in_background"}),
    ToolMapping("read", "Read", {"path": "file_path"}),
    ToolMapping("write", "Write", {"path": "file_path"}),
    ToolMapping("edit", "Edit", {"path": "file_path", "old": "old_string", "new": "new_string"}),
    # Codex, whose files go through patches and the shell
    ToolMapping("bash", "exec_command", {"command": "cmd"}),
    # OpenCode
    ToolMapping("read", "read", {"path": "filePath"}),
    ToolMapping("write", "write", {"path": "filePath"}),
    ToolMapping("edit", "edit", {"path": "filePath", "old": "oldString", "new": "newString"}),
)
# The canonical arguments of each work tool, and then those that some agent adds and that keep their names.
ARGUMENTS = {
    "bash": (
        *("command", "background", "timeout", "description", "workdir", "dangerouslyDisableSandbox", "login"),
        *("justification", "max_output_tokens", "prefix_rule", "sandbox_permissions", "shell", "tty"),
        "yield_time_ms",
    ),
    "read": ("path", "offset", "limit", "pages", "allow_large"),
    "write": ("path", "content"),
    "edit": ("path", "old", "new", "edits", "replace_all", "replaceAll"),
}
LISTED_ARGUMENTS = ("edits", "prefix_rule")
_NAMES = {mapping.name: mapping.tool for mapping in MAPPINGS} | {patches.TOOL: "edit"}


def unmarked_servers(agent: AgentSettings) -> tuple[str, ...]:
    """The MCP servers whose tools this agent spells `server_Tool`, with no marker, as OpenCode does."""
    return tuple(agent.mcp_servers) if agent.driver == "acp" else ()


def canonical_argument(tool: str, name: str) -> str | None:
    """The canonical name of an argument that some agent calls `name`."""
    keys = (mapping.keys for mapping in MAPPINGS if mapping.tool == tool)
    return next((ours for pairs in keys for ours, theirs in pairs.items() if theirs == name), None)


def canonical_name(name: str, servers: Iterable[str] = ()) -> str:
    """`servers` are the agent's `unmarked_servers`."""
    for server in (HOST_SERVER, *servers):
        if name.startswith(f"{server}_"):
            return name[len(server) + 1 :]
    return _NAMES.get(name) or _PREFIX.sub("", name)


def canonical(
    name: str, arguments: Arguments | str, servers: Iterable[str] = ()
) -> list[tuple[str, Arguments]]:
    """Any agent's call as canonical ones, several for a patch. Text in place of arguments is `input`."""
    if isinstance(arguments, str):
        arguments = {"input": arguments}
    if name == patches.TOOL and (changes := patches.read(str(arguments.get("input")))):
        return changes
    if name == "exec_command" and (changes := patches.read_command(str(arguments.get("cmd")))):
        return changes
    for mapping in MAPPINGS:
        if mapping.name == name and mapping.mark in arguments:
            return [(mapping.tool, mapping.to_canonical(arguments))]
    return [(canonical_name(name, servers), arguments)]


def spelling(tool: str, names: Iterable[str]) -> str | None:
    """The one among an agent's tool names that stands for a canonical tool."""
    prefixed = None
    for name in names:
        if canonical_name(name) == tool:
            return name
        if name.endswith(f"_{tool}"):
            prefixed = name
    return prefixed


def native(tool: str, arguments: Arguments, offered: Sequence[Tool]) -> tuple[str, Arguments | str]:
    """A canonical call as the agent that offers these tools takes it. Text is a freeform tool's input."""
    schemas = {each.name: each.parameters for each in offered}
    for mapping in MAPPINGS:
        if mapping.tool == tool and mapping.mark in schemas.get(mapping.name, {}).get("properties", ()):
            return mapping.name, mapping.to_native(arguments)
    if tool in schemas:
        return tool, arguments
    if tool in ("write", "edit") and patches.TOOL in schemas:
        return patches.TOOL, patches.write(tool, arguments)
    if tool in ("write", "edit") and "exec_command" in schemas:
        return "exec_command", {"cmd": patches.write_command(tool, arguments)}
    if tool == "read" and "exec_command" in schemas:
        return "exec_command", {"cmd": shlex.join(["cat", "--", str(arguments.get("path"))])}
    return spelling(tool, schemas) or tool, arguments
