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
class Form:
    """An agent's name for a tool, and its name for each canonical argument.

    With `listed`, every argument but the path travels as the one entry of that list.
    """

    tool: str
    name: str
    keys: dict[str, str]
    listed: str | None = None

    @property
    def mark(self) -> str:
        """The argument that tells this form from others of the same name."""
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
FORMS = (
    # pi
    Form("edit", "edit", {"path": "path", "old": "oldText", "new": "newText"}, listed="edits"),
    # Claude Code
    Form("bash", "Bash", {"command": "command", "background": "run_in_background"}),
    Form("read", "Read", {"path": "file_path"}),
    Form("write", "Write", {"path": "file_path"}),
    Form("edit", "Edit", {"path": "file_path", "old": "old_string", "new": "new_string"}),
    # Codex, whose files go through patches and the shell
    Form("bash", "exec_command", {"command": "cmd"}),
    # OpenCode
    Form("read", "read", {"path": "filePath"}),
    Form("write", "write", {"path": "filePath"}),
    Form("edit", "edit", {"path": "filePath", "old": "oldString", "new": "newString"}),
)
_NAMES = {form.name: form.tool for form in FORMS} | {patches.TOOL: "edit"}


def unmarked_servers(agent: AgentSettings) -> tuple[str, ...]:
    """The MCP servers whose tools this agent spells `server_Tool`, with no marker, as OpenCode does."""
    return tuple(agent.mcp_servers) if agent.driver == "acp" else ()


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
    for form in FORMS:
        if form.name == name and form.mark in arguments:
            return [(form.tool, form.to_canonical(arguments))]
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
    for form in FORMS:
        if form.tool == tool and form.mark in schemas.get(form.name, {}).get("properties", ()):
            return form.name, form.to_native(arguments)
    if tool in schemas:
        return tool, arguments
    if tool in ("write", "edit") and patches.TOOL in schemas:
        return patches.TOOL, patches.write(tool, arguments)
    if tool in ("write", "edit") and "exec_command" in schemas:
        return "exec_command", {"cmd": patches.write_command(tool, arguments)}
    if tool == "read" and "exec_command" in schemas:
        return "exec_command", {"cmd": shlex.join(["cat", "--", str(arguments.get("path"))])}
    return spelling(tool, schemas) or tool, arguments
