"""When two spellings name one tool."""

from typing import Any

SKILL, SUBAGENT = "skill", "subagent"
NAMING_ARGUMENTS = {SKILL: "name", SUBAGENT: "type"}
# The agents' own names, which a scenario may use too.
_SPELLINGS = {"Skill": SKILL, "Task": SUBAGENT, "Agent": SUBAGENT, "task": SUBAGENT, "spawn_agent": SUBAGENT}


def tool_key(name: str) -> str:
    """Equal for all spellings of a tool. Codex and pi turn an MCP tool's hyphens into underscores."""
    return _SPELLINGS.get(name, name).replace("-", "_")


def without_plugin(name: str) -> str:
    """Claude Code's model calls a plugin's skill either `PLUGIN:NAME` or `NAME`."""
    return name.rpartition(":")[2].removeprefix("/")


def with_canonical_names(tool: str, patterns: dict[str, Any]) -> dict[str, Any]:
    """Patterns for a call's arguments, as the trace spells a skill's name and a subagent's type."""
    naming = NAMING_ARGUMENTS.get(tool_key(tool))
    return {
        key: without_plugin(want) if key == naming and isinstance(want, str) else want
        for key, want in patterns.items()
    }
