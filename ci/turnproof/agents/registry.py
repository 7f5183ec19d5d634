"""Drivers by name, and the programs that they drive."""

import pkgutil
import shutil
from pathlib import Path

from turnproof.agents.driver import Driver
from turnproof.errors import Fault, UsageError
from turnproof.settings import AgentSettings, Dialect

DRIVERS = {
    "builtin": "turnproof.agents.builtin:Builtin",
    "pi": "turnproof.agents.pi:Pi",
    "claude": "turnproof.agents.claude:Claude",
    "codex": "turnproof.agents.codex:Codex",
    "acp": "turnproof.agents.acp:Acp",
}
_NPM_PACKAGES = {
    "pi": "@earendil-works/pi-coding-agent",
    "claude": "@anthropic-ai/claude-code",
    "codex": "@openai/codex",
    "opencode": "opencode-ai",
}


def driver_for(name: str) -> type[Driver]:
    driver: type[Driver] = pkgutil.resolve_name(DRIVERS[name]) if name in DRIVERS else _installed(name)
    return driver


def locate(agent: AgentSettings) -> Path | None:
    """The agent's program. None for an agent that runs in this process."""
    command = agent.command or driver_for(agent.driver).program
    if command is None:
        return None
    if found := shutil.which(Path(command).expanduser() if command.startswith("~") else command):
        return Path(found).absolute()
    if "/" in command:
        raise Fault("agent", f"{command} is not an executable file. Correct the agent's `command`.")
    package = _NPM_PACKAGES.get(command)
    install = f"Install it with `npm install -g {package}`" if package else "Install it"
    raise Fault("agent", f"{command} is not on PATH. {install}, or give its path as the agent's `command`.")


def require_dialect(agent: AgentSettings, model: str, dialect: Dialect) -> None:
    """The endpoint never translates."""
    if dialect not in (spoken := driver_for(agent.driver).dialects):
        raise Fault(
            "unsupported", f"{model} speaks {dialect}, and {agent.driver} only {' or '.join(spoken)}."
        )


def _installed(name: str) -> type[Driver]:
    from importlib.metadata import entry_points

    plugins = entry_points(group="turnproof.drivers")
    if name not in plugins.names:
        known = ", ".join([*DRIVERS, *sorted(plugins.names)])
        raise UsageError(f"There is no agent {name!r}. Choose from {known}, or define it in the settings.")
    try:
        driver: type[Driver] = plugins[name].load()
    except Exception as error:
        raise UsageError(f"The driver {name!r} ({plugins[name].value}) did not load: {error!r}") from error
    return driver
