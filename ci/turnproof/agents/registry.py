"""Drivers by name, and the programs that they drive."""

import os
import pkgutil
import shutil
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path

from turnproof.agents.driver import Driver, Login
from turnproof.errors import Fault, UsageError
from turnproof.models.conversation import Route
from turnproof.settings import AgentSettings

DRIVERS = {
    "builtin": "turnproof.agents.builtin.agent:Builtin",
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


@cache
def driver_for(name: str) -> type[Driver]:
    driver: type[Driver] = pkgutil.resolve_name(DRIVERS[name]) if name in DRIVERS else _installed(name)
    return driver


def locate(agent: AgentSettings) -> Path | None:
    """The agent's program. None for an agent that runs in this process."""
    command = agent.command or driver_for(agent.driver).program
    if command is None:
        return None
    if found := shutil.which(os.path.expanduser(command)):  # noqa: PTH111 (Path raises with no home)
        return Path(found).absolute()
    if "/" in command:
        raise Fault("agent", f"{command} is not an executable file. Correct the agent's `command`.")
    package = _NPM_PACKAGES.get(command)
    install = f"Install it with `npm install -g {package}`" if package else "Install it"
    raise Fault("agent", f"{command} is not on PATH. {install}, or give its path as the agent's `command`.")


def require_able(agent: AgentSettings, model: Route | Login) -> None:
    """Raises Fault unless the agent is installed and can reach this model. The endpoint never translates."""
    driver = driver_for(agent.driver)
    if isinstance(model, Login):
        if "login" not in driver.capabilities:
            raise Fault("unsupported", f"{agent.driver} has no login to use. Drop --use-login.")
    elif model.dialect not in driver.dialects:
        spoken = " or ".join(driver.dialects)
        raise Fault(
            "unsupported",
            f"{model.model} speaks {model.dialect}, and {agent.driver} only {spoken}. Those are model APIs. "
            "Name a model that the agent can use: anthropic/NAME for messages, openai/NAME for responses.",
        )
    locate(agent)


def _installed(name: str) -> type[Driver]:
    plugins = entry_points(group="turnproof.drivers")
    if name not in plugins.names:
        known = ", ".join([*DRIVERS, *sorted(plugins.names)])
        hint = " OpenCode is `acp`." * (name == "opencode")
        raise UsageError(
            f"There is no agent {name!r}.{hint} Choose from {known}, or define it in the settings."
        )
    try:
        driver: type[Driver] = plugins[name].load()
    except Exception as error:
        raise UsageError(f"The driver {name!r} ({plugins[name].value}) did not load: {error!r}") from error
    return driver
