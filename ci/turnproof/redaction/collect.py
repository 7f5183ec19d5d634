"""What is secret. The runner, the host and every command that shows evidence collect their secrets here."""

import os
import re
from collections.abc import Collection, Container, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Self

from pydantic import Field

from turnproof.records import Record, field_values
from turnproof.redaction.redact import Redactor
from turnproof.redaction.shapes import URL_PASSWORD
from turnproof.settings import AgentSettings, Vendor
from turnproof.trace import TaskChanged, ToolReturned, Trace

_SECRET_NAME = re.compile(
    r"(?:KEYS?|TOKENS?|SECRETS?|PASS(?:WORD|WD|PHRASE)|CREDENTIALS?|COOKIE|WEBHOOK)(?:[_\d]|$)"
    r"|(?:^|_)(?:AUTH|AUTHORIZATION|PASS|PAT|DSN|JWT)(?:_|$)|_PWD$",
    re.IGNORECASE,
)
# A password, a token in the place of a user, and one in the query.
_IN_A_URL = (
    URL_PASSWORD,
    r"https?://([^\s/:@]{12,}):?@",
    r"(?i)[?&][\w-]*(?:token|key|secret|sig)\w*=([^\s&#]+)",
)
_ORIGIN = re.compile(r"^\w+://[^/@]*(?:/|$)")  # A secret URL has this part in common with harmless ones.


class Secrets(Record):
    """What must be redacted, beside the variables of this process whose names look secret. `|` joins two.

    Variables are only named, so that saving this puts none of their values on disk.
    """

    values: frozenset[str] = frozenset()
    patterns: frozenset[str] = frozenset()
    variables: frozenset[str] = frozenset()
    key_variables: frozenset[str] = frozenset()
    """The variables that hold provider keys. These are masked in the evidence too."""
    keys: frozenset[str] = Field(frozenset(), exclude=True, repr=False)
    """The provider keys that are in no variable. They are masked too, and so are never saved."""
    fields: dict[str, str | None] = Field(default_factory=dict)
    """Fields of tool results, each with the pattern that finds it, or None for a JSON key."""

    @classmethod
    def of_values(cls, values: Iterable[str]) -> Self:
        return cls(values=frozenset(values))

    @classmethod
    def of_vendors(cls, vendors: Collection[Vendor]) -> Self:
        variables = frozenset(vendor.key_variable for vendor in vendors if vendor.key_variable)
        return cls(
            key_variables=variables, keys=frozenset(key for vendor in vendors for key in vendor.keys_in_url)
        )

    @classmethod
    def of_agent(cls, agent: AgentSettings) -> Self:
        """Those that are written in its settings, and the variables that it is passed."""
        environs = [agent.env, *(server.env for server in agent.mcp_servers.values())]
        written = frozenset(value for environ in environs for value in secrets_in(environ))
        return cls(values=written, variables=frozenset(agent.pass_env))

    def __or__(self, other: Secrets) -> Secrets:
        return self.model_copy(update={name: own | getattr(other, name) for name, own in self})

    def with_trace(self, trace: Trace) -> Secrets:
        """With the claimIds in a trace, and the values that `fields` have in its tool results."""
        found = {event.claim_id for event in trace if isinstance(event, TaskChanged) and event.claim_id}
        for name, pattern in self.fields.items():
            outputs = (event.output for event in trace if isinstance(event, ToolReturned))
            found |= {value for output in outputs for value in field_values(name, pattern, output)}
        return self | Secrets.of_values(found)

    def provider_keys(self) -> list[str]:
        """The provider keys that are set."""
        return [*self.keys, *filter(None, (os.environ.get(name, "").strip() for name in self.key_variables))]

    def without_provider_keys(self) -> dict[str, str]:
        """This process's variables, without any that holds a provider's key."""
        keys = self.provider_keys()
        holds = Redactor(keys).reveals
        return {
            name: value
            for name, value in os.environ.items()
            if value.strip() not in keys and not holds(value)
        }

    def environment(self, keep: Container[str] = ()) -> dict[str, str]:
        """This process's variables, without those that hold a secret, unless they are named in `keep`."""
        redactor = self.redactor()
        return {
            name: value for name, value in os.environ.items() if name in keep or not redactor.leaks(value)
        }

    def redactor(self) -> Redactor:
        in_environment = _in_environment(tuple(os.environ.items()), self.variables)
        return Redactor(self.values, self.patterns, shared=(*in_environment, *self.provider_keys()))


def secrets_in(environ: Mapping[str, str], also: Container[str] = ()) -> list[str]:
    """The values of secret-looking variables and of those named in `also`, and the login in any URL."""
    named = [
        _ORIGIN.sub("", value) for name, value in environ.items() if name in also or _SECRET_NAME.search(name)
    ]
    passwords = [
        found for value in environ.values() for shape in _IN_A_URL for found in re.findall(shape, value)
    ]
    return [value for value in named + passwords if not _is_setting(value)]


@lru_cache(maxsize=16)
def _in_environment(environ: tuple[tuple[str, str], ...], also: frozenset[str]) -> list[str]:
    return secrets_in(dict(environ), also)


def _is_setting(value: str) -> bool:
    """A switch, a count or a path, such as MAX_TOKENS or SSH_AUTH_SOCK holds."""
    top = re.match(r"/\w{1,32}(?=/|$)", value)
    is_path = value.startswith(("~/", "./")) or bool(top and Path(top[0]).is_dir())
    return is_path or len(value) < (8 if value.isdigit() else 6)
