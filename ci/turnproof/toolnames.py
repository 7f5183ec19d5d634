"""When two spellings name one tool."""

SKILL, SUBAGENT = "skill", "subagent"
# The agents' own names, which a scenario may use too.
_SPELLINGS = {"Skill": SKILL, "Task": SUBAGENT, "Agent": SUBAGENT, "task": SUBAGENT, "spawn_agent": SUBAGENT}


def tool_key(name: str) -> str:
    """Equal for all spellings of a tool. Codex and pi turn an MCP tool's hyphens into underscores."""
    return _SPELLINGS.get(name, name).replace("-", "_")


def without_plugin(name: str) -> str:
    """Claude Code's model calls a plugin's skill either `PLUGIN:NAME` or `NAME`."""
    return name.rpartition(":")[2].removeprefix("/")
