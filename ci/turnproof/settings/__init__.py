"""What a project may set in `turnproof.toml` or `[tool.turnproof]`. `loading` finds and reads the file."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import unquote

from pydantic import Field, PlainValidator, model_validator

from turnproof.records import Authored
from turnproof.verdict import Usage

Dialect = Literal["chat", "responses", "messages"]
# Strict, so that `true` is not read as 1.
Natural = Annotated[int, Field(gt=0, strict=True)]
Amount = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
JudgeHistory = Annotated[Natural, Field(le=200)]
PassRate = Annotated[Amount, Field(le=1)]


class Vendor(Authored):
    """Where the models named `VENDOR/NAME` are served, and the variable that holds the key."""

    dialect: Dialect = "chat"
    base_url: str | None = None
    key_variable: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    key_required: bool = True
    max_requests: Natural | None = None

    @property
    def keys_in_url(self) -> frozenset[str]:
        """Some gateways take a key in the query, under any name. Only a version is surely not one."""
        query = (self.base_url or "").strip().partition("#")[0].partition("?")[2]
        pairs = (pair.partition("=") for pair in query.split("&"))
        written = (value or name * (not sign) for name, sign, value in pairs if "version" not in name.lower())
        return frozenset(form for value in written for form in (value, unquote(value)) if len(form) >= 8)


COMPATIBLE = "compatible"
VENDORS = {
    "anthropic": Vendor(
        dialect="messages", base_url="https://api.anthropic.com/v1", key_variable="ANTHROPIC_API_KEY"
    ),
    "openai": Vendor(
        dialect="responses", base_url="https://api.openai.com/v1", key_variable="OPENAI_API_KEY"
    ),
    COMPATIBLE: Vendor(key_variable="TURNPROOF_API_KEY", key_required=False),
}


CACHE_WRITE_FACTOR = 1.25  # as Anthropic and OpenAI charge


class Price(Authored):
    """US dollars for a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached: Annotated[float, Field(ge=0)] | None = None
    cache_write: Annotated[float, Field(ge=0)] | None = None

    def of(self, usage: Usage) -> float:
        cached = self.input if self.cached is None else self.cached
        written = CACHE_WRITE_FACTOR * self.input if self.cache_write is None else self.cache_write
        fresh = max(0, usage.input - usage.cached - usage.cache_writes)
        read = fresh * self.input + usage.cached * cached + usage.cache_writes * written
        return (read + usage.output * self.output) / 1e6


class McpServer(Authored):
    """An MCP server that the agent starts, and speaks to over its standard streams."""

    command: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)


class Readiness(Authored):
    """What must be true of a started agent before it is prompted."""

    command: str | None = Field(None, description="A slash command that the agent must list")
    tools: tuple[str, ...] = Field((), description="Tools that the agent must have registered")
    timeout: Amount = 60


class _Start(Authored):
    """How an agent's program is started. An arm may override any of it."""

    command: str | None = None
    args: tuple[str, ...] | None = None
    extensions: tuple[Path, ...] = ()
    mcp_servers: dict[str, McpServer] = Field(default_factory=dict)
    env: dict[str, str] = Field(default_factory=dict)
    pass_env: tuple[str, ...] = ()
    readable: tuple[Path, ...] = ()
    ready: Readiness = Readiness()


class AgentSettings(_Start):
    """An agent by name: a driver, and how its program is started."""

    driver: str

    @property
    def passed(self) -> dict[str, str]:
        """The variables of `pass_env` that are set."""
        return {name: os.environ[name] for name in self.pass_env if name in os.environ}


class ArmSource(Authored):
    """A `file`, or that file at the Git revision `git`. Under `files` it is by default the same path."""

    file: Path | None = None
    git: Annotated[str, Field(pattern=r"^[^-\s][^\n]*$")] | None = None

    @model_validator(mode="after")
    def _has_an_origin(self) -> Self:
        if self.file is None and self.git is None:
            raise ValueError("give `file`, `git` or both")
        return self


def _text_or_source(written: Any) -> str | ArmSource:
    if isinstance(written, str | ArmSource):
        return written
    if isinstance(written, dict):
        return ArmSource.model_validate(written)
    raise ValueError("give text in quotes, `{ file = PATH }` or `{ git = REVISION }`")


ArmText = Annotated[str | ArmSource, PlainValidator(_text_or_source, str | ArmSource)]
ArmFile = Annotated[
    str | ArmSource | Literal[False],
    PlainValidator(lambda written: written is not False and _text_or_source(written), str | ArmSource | bool),
]


class Arm(_Start):
    """One side of a comparison. A file that is `false` is removed. The other keys are the agent's."""

    files: dict[str, ArmFile] = Field(default_factory=dict)
    values: dict[str, ArmText] = Field(default_factory=dict)

    @property
    def agent_keys(self) -> dict[str, Any]:
        """Those that it sets."""
        return {key: getattr(self, key) for key in self.model_fields_set & _Start.model_fields.keys()}


class Exclusion(Authored):
    """Leaves out the attempts that match every field that is given."""

    agent: str | None = None
    model: str | None = None
    suite: str | None = None
    scenario: str | None = None
    case: str | None = None
    arm: str | None = None


class MatrixEntry(Authored):
    """Agents by models by suites. By default, the settings' agent and the project's own scenarios."""

    agents: tuple[str, ...] = ()
    models: Annotated[tuple[str, ...], Field(min_length=1)]
    suites: tuple[str, ...] = ()
    arms: tuple[str, ...] = ()
    repeat: Natural = 1
    max_repeat: Natural | None = None
    min_pass_rate: PassRate | None = None
    exclude: tuple[Exclusion, ...] = ()

    @model_validator(mode="after")
    def _can_grow(self) -> Self:
        if self.max_repeat and self.max_repeat < self.repeat:
            raise ValueError("`max_repeat` is below `repeat`. Raise it")
        return self


class Limits(Authored):
    """What one invocation may spend."""

    tokens: Natural | None = None
    cost: Amount | None = None


class Settings(Authored):
    scenarios: tuple[Path, ...] = (Path("scenarios"),)
    prompts: Path | None = None
    agent: str = "builtin"
    models: tuple[str, ...] = ()
    jobs: Natural | None = None
    timeout: Amount | None = None
    judge_history: JudgeHistory = 20
    vendors: dict[str, Vendor] = Field(default_factory=dict)
    prices: dict[str, Price] = Field(default_factory=dict)
    context: dict[str, Annotated[Natural, Field(ge=1024)]] = Field(
        default_factory=dict, description="The size of each model's context, in tokens"
    )
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
    arms: dict[Annotated[str, Field(pattern=r"^\w[\w.-]*$")], Arm] = Field(default_factory=dict)
    matrix: tuple[MatrixEntry, ...] = ()
    limits: Limits = Limits()

    @property
    def all_vendors(self) -> dict[str, Vendor]:
        vendors = VENDORS | self.vendors
        if url := os.environ.get("TURNPROOF_BASE_URL"):
            vendors[COMPATIBLE] = vendors[COMPATIBLE].model_copy(update={"base_url": url})
        return vendors

    @property
    def default_agent(self) -> str:
        return os.environ.get("TURNPROOF_AGENT") or self.agent

    def agent_named(self, name: str) -> AgentSettings:
        """One of the project's own, or else a driver as it comes."""
        return self.agents.get(name) or AgentSettings(driver=name)
