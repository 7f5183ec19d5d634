"""One table between the canonical tools and each agent's own, read in both directions."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from turnproof.models import patches
from turnproof.models.conversation import Request
from turnproof.settings import AgentSettings
from turnproof.toolnames import NAMING_ARGUMENTS, SKILL, SUBAGENT, tool_key, without_plugin

HOST_SERVER = "turnproof"
Arguments = dict[str, Any]

# `mcp__server__Tool`, or a tool in a Responses namespace, which the dialect spells `namespace.Tool`.
_PREFIX = re.compile(r"^(?:[\w-]+\.|mcp__.+?__)")
_DEFAULT_SUBAGENT = "general-purpose"
_SKILL_FILE = r"[^\s'\"<>()]*?/?([\w.-]+)/SKILL\.md"
_READS_A_SKILL = re.compile(rf"\b(?:cat|sed|head|tail|nl|less|bat|awk)\b[^|;&>]*?{_SKILL_FILE}")


@dataclass(frozen=True)
class ToolMapping:
    """An agent's name for a tool, and its name for each canonical argument.

    With `listed`, every argument but the path travels as the one entry of that list. A script's call is
    given the `required` arguments that it lacks.
    """

    tool: str
    name: str
    keys: dict[str, str]
    listed: str | None = None
    required: Arguments = field(default_factory=dict)

    @property
    def mark(self) -> str:
        """The argument that tells this mapping from others of the same name."""
        return self.listed or next(iter(self.keys.values()))

    def to_native(self, arguments: Arguments) -> Arguments:
        renamed = self.required | {self.keys.get(key, key): value for key, value in arguments.items()}
        if not self.listed:
            return renamed
        return {"path": renamed.pop("path", None), self.listed: [renamed]}

    def to_canonical(self, arguments: Arguments) -> Arguments:
        if self.listed:
            match arguments[self.listed]:
                case [dict() as entry]:
                    arguments = entry | {key: arguments[key] for key in arguments if key != self.listed}
        keys = {theirs: ours for ours, theirs in self.keys.items()}
        renamed = {keys.get(key, key): value for key, value in arguments.items()}
        if self.tool not in NAMING_ARGUMENTS:
            return renamed
        naming = NAMING_ARGUMENTS[self.tool]
        return arguments | renamed | {naming: without_plugin(str(renamed.get(naming, _DEFAULT_SUBAGENT)))}


_DESCRIBED = {"description": "A task", "prompt": "Say that it is done."}
# An agent's tool that already has the canonical name and arguments needs no row.
MAPPINGS = (
    # pi
    ToolMapping("edit", "edit", {"path": "path", "old": "oldText", "new": "newText"}, listed="edits"),
    # Claude Code
    ToolMapping("bash", "Bash", {"command": "command", "background": "run_in_background"}),
    ToolMapping("read", "Read", {"path": "file_path"}),
    ToolMapping("write", "Write", {"path": "file_path"}),
    ToolMapping("edit", "Edit", {"path": "file_path", "old": "old_string", "new": "new_string"}),
    ToolMapping(SKILL, "Skill", {"name": "skill"}),
    ToolMapping(SUBAGENT, "Agent", {"prompt": "prompt", "type": "subagent_type"}, required=_DESCRIBED),
    # Codex, whose files go through patches and the shell
    ToolMapping("bash", "exec_command", {"command": "cmd"}),
    ToolMapping(SUBAGENT, "multi_agent_v1.spawn_agent", {"prompt": "message", "type": "agent_type"}),
    ToolMapping(
        SUBAGENT,
        "collaboration.spawn_agent",
        {"prompt": "message", "type": "agent_type"},
        required={"task_name": "task"},
    ),
    # OpenCode
    ToolMapping(
        SUBAGENT,
        "task",
        {"prompt": "prompt", "type": "subagent_type"},
        required=_DESCRIBED | {"subagent_type": "general"},
    ),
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
    SKILL: ("name", "skill", "args"),
    SUBAGENT: (
        *(
            "type",
            "prompt",
            "description",
            "model",
            "subagent_type",
            "run_in_background",
            "isolation",
            "name",
        ),
        *("agent_type", "message", "task_name", "reasoning_effort", "fork_turns", "fork_context", "task_id"),
    ),
}
LISTED_ARGUMENTS = ("edits", "prefix_rule")
_NAMES = {mapping.name: mapping.tool for mapping in MAPPINGS if mapping.name != "task"} | {
    patches.TOOL: "edit"
}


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
    if name == patches.TOOL and (
        changes := patches.read(str(arguments.get("input") or arguments.get("patchText")))
    ):
        return changes
    if name == "exec_command" and (changes := patches.read_command(str(arguments.get("cmd")))):
        return changes
    for mapping in MAPPINGS:
        if mapping.name == name and mapping.mark in arguments:
            return [(mapping.tool, mapping.to_canonical(arguments))]
    return [(canonical_name(name, servers), arguments)]


def skills_read(tool: str, arguments: Arguments) -> list[str]:
    """pi and Codex have no tool for skills. Their model uses one by reading its SKILL.md."""
    if "SKILL.md" not in str(arguments.get("command" if tool == "bash" else "path")):
        return []
    if tool == "bash":
        command = str(arguments.get("command"))
        folders = [arguments.get("workdir", ""), *re.findall(r"\bcd +['\"]?([^\s;&'\"]+)", command)]
        whole = re.sub(
            r"(?<![\w/.-])(\./)?SKILL\.md", lambda _: f"{str(folders[-1]).rstrip('/')}/SKILL.md", command
        )
        return _READS_A_SKILL.findall(whole)
    found = re.search(f"{_SKILL_FILE}$", str(arguments.get("path"))) if tool == "read" else None
    return [found[1]] if found else []


def spelling(tool: str, names: Iterable[str]) -> str | None:
    """The one among an agent's tool names that stands for a canonical tool."""
    prefixed = None
    for name in names:
        if tool_key(canonical_name(name)) == tool_key(tool):
            return name
        if tool_key(name).endswith(f"_{tool_key(tool)}"):
            prefixed = name
    return prefixed


def native(tool: str, arguments: Arguments, request: Request) -> tuple[str, Arguments | str]:
    """A canonical call as the agent that made this request takes it. Text is a freeform tool's input."""
    schemas = {each.name: each.parameters for each in request.tools}
    for mapping in MAPPINGS:
        if mapping.tool == tool_key(tool) and mapping.mark in schemas.get(mapping.name, {}).get(
            "properties", ()
        ):
            return mapping.name, mapping.to_native(arguments)
    if tool in schemas:
        return tool, _typed(arguments, schemas[tool].get("properties", {}))
    if tool in ("write", "edit") and patches.TOOL in schemas:
        patch = patches.write(tool, arguments)
        return patches.TOOL, {"patchText": patch} if schemas[patches.TOOL].get("properties") else patch
    if tool in ("write", "edit") and "exec_command" in schemas:
        return "exec_command", {"cmd": patches.write_command(tool, arguments)}
    if tool == "read" and "exec_command" in schemas:
        return "exec_command", {"cmd": shlex.join(["cat", "--", str(arguments.get("path"))])}
    told = "\n".join([request.system, *(message.text for message in request.messages)])
    if tool_key(tool) == SKILL and schemas.keys() & {"read", "bash", "exec_command"}:
        for root, folder in re.findall(
            r"^- `(r\d+)` = `(.+)`$", told, re.MULTILINE
        ):  # as Codex shortens paths
            told = told.replace(f"file: {root}/", f"{folder}/")
        files = {found[1]: found[0] for found in re.finditer(f"(?=/){_SKILL_FILE}", told)}
        skill = without_plugin(str(arguments.get("name") or arguments.get("skill")))
        path = files.get(skill, f"{skill}/SKILL.md")
        if "read" in schemas:
            return native("read", {"path": path}, request)
        return native("bash", {"command": shlex.join(["cat", path])}, request)
    # Claude Code only names the MCP tools that it defers.
    return spelling(tool, schemas) or spelling(tool, re.findall(r"mcp__[\w-]+", told)) or tool, arguments


def _typed(arguments: Arguments, properties: Arguments) -> Arguments:
    """A template gives text, where the tool may want a number."""

    def is_a_number(name: str, value: Any) -> bool:
        return (
            (properties.get(name) or {}).get("type") in ("number", "integer")
            and isinstance(value, str)
            and value.isdecimal()
        )

    return {name: int(value) if is_a_number(name, value) else value for name, value in arguments.items()}
