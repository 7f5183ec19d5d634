"""Copies the short-lived part of one subscription login into an agent's configuration.

The model's shell can read and change the copy. So the copy has no refresh token, and nothing is written back.
"""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnproof.errors import Fault, UsageError
from turnproof.models.names import ModelName
from turnproof.records import MALFORMED, load_json
from turnproof.settings import AgentSettings, Vendor

REFRESH_MARGIN = 5 * 60  # An agent tries to refresh this long before the expiry.
SECRET_FIELDS = ("access", "token", "key")


@dataclass(frozen=True)
class LoginFile:
    """Where an agent keeps its logins. `expiry` is the field that has the time in milliseconds."""

    variable: str
    folder: str
    name: str
    expiry: str
    keys: dict[str, str] | None = None
    """The entry of each provider, unless entries go by the provider's name."""

    @property
    def path(self) -> Path:
        return Path(os.path.expanduser(os.environ.get(self.variable) or self.folder), self.name)  # noqa: PTH111

    def entry(self, model: str) -> tuple[str, dict[str, Any]]:
        """The key of the model's provider, and its login without the refresh token, or else nothing."""
        provider = model_name(model)[0]
        key = (self.keys or {}).get(provider, provider)
        with suppress(FileNotFoundError, *MALFORMED):
            fields = load_json(self.path.read_bytes())[key]
            return key, {name: "" if "refresh" in name.lower() else value for name, value in fields.items()}
        return key, {}


LOGIN_FILES = {
    "pi": LoginFile("PI_CODING_AGENT_DIR", "~/.pi/agent", "auth.json", "expires"),
    "claude": LoginFile(
        "CLAUDE_CONFIG_DIR", "~/.claude", ".credentials.json", "expiresAt", {"anthropic": "claudeAiOauth"}
    ),
}


def model_name(model: str) -> tuple[str, str, str | None]:
    """The provider, the model and the thinking level. The agent, not turnproof, knows the providers."""
    name = ModelName.parse(model, {model.partition("/")[0]: Vendor()})
    return name.vendor, name.name, name.thinking


def secrets(agent: AgentSettings, model: str) -> list[str]:
    """The tokens that the copy would hold now."""
    fields = _login_file(agent).entry(model)[1].items()
    return [
        value
        for name, value in fields
        if value and isinstance(value, str) and name.lower().endswith(SECRET_FIELDS)
    ]


def lendable(agent: AgentSettings, model: str, seconds: float = 0) -> tuple[str, dict[str, object]]:
    """The name and content of the agent's login file. Raises Fault unless the login lasts so many seconds."""
    file = _login_file(agent)
    key, entry = file.entry(model)
    if not entry:
        raise Fault("auth", f"{file.path} has no login for {key}. Start {agent.driver} and use /login.")
    expiry = entry.get(file.expiry)
    if isinstance(expiry, int | float) and 0 < expiry < (time.time() + seconds + REFRESH_MARGIN) * 1000:
        raise Fault(
            "auth",
            f"The login in {file.path} would expire before the attempt's timeout, and turnproof never "
            f"refreshes one. Start {agent.driver} and log in again with /login.",
        )
    return file.name, {key: entry}


def _login_file(agent: AgentSettings) -> LoginFile:
    if agent.driver not in LOGIN_FILES:
        raise UsageError(f"--use-login works with {' and '.join(LOGIN_FILES)}, not with {agent.driver}.")
    return LOGIN_FILES[agent.driver]
