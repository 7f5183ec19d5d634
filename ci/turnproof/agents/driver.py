"""The one Protocol that every agent is driven through."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol

from pydantic import Field

from turnproof.agents.permissions import Permission
from turnproof.fakes import FakeTool
from turnproof.models.conversation import Model, Route, Tool
from turnproof.records import Record
from turnproof.redaction.mask import NO_MASK, Mask
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.protocol import Sandbox
from turnproof.settings import AgentSettings, Dialect
from turnproof.trace import Emit

Capability = Literal["steer", "background", "resume", "login", "ask"]
WORK_TOOLS = ("bash", "read", "write", "edit")
MCP_CALL_SECONDS = 3600  # An agent's own limit on a call must not come before the attempt's deadline.


class Login(Record):
    """A model that the agent reaches on its own subscription login, past the endpoint."""

    model: str


class Launch(Record):
    """All that it takes to start an agent, now or after a restart."""

    agent: AgentSettings
    model: Route | Login
    policy: Policy
    tools: tuple[str, ...] = WORK_TOOLS
    """The agent's tools that its model is offered, by canonical name. An extension's tools count too."""
    own_tools: bool = False
    """Whether the model is offered all of the agent's tools, and not only those in `tools`."""
    host_tools: tuple[str, ...] = ()
    logs: Path
    """The folder for the agent's wire log and stderr."""
    awaits_background: bool = True
    """Whether a background command that still runs keeps the thread from settling."""
    stays: bool = False
    """Whether a worker's agent and its processes live on once the backlog is done, until the host stops."""
    may_lack_tools: bool = False
    """Whether the agent may start without some of `tools`, as when an arm has removed an extension."""
    fake_tools: dict[str, FakeTool] = Field(default_factory=dict)
    """Those of `host_tools` whose answers the scenario gives."""
    permissions: tuple[Permission, ...] = ()

    @property
    def workspace(self) -> Path:
        """As the agent sees it."""
        return self.policy.inside(self.policy.workspace)

    @property
    def all_tools(self) -> tuple[str, ...]:
        return *self.tools, *self.host_tools

    @property
    def required_tools(self) -> tuple[str, ...]:
        """Those that the agent must have. With `own_tools`, the workspace may withhold a work tool."""
        if self.may_lack_tools:
            return self.host_tools
        return tuple(tool for tool in self.all_tools if not (self.own_tools and tool in WORK_TOOLS))


@dataclass(frozen=True, slots=True)
class ToolResult:
    ok: bool
    output: str


@dataclass(frozen=True, slots=True)
class McpAddress:
    url: str
    token: str
    port: int


class HostTools(Protocol):
    """The host's tools for one thread: by call in this process, or over MCP from another."""

    @property
    def offered(self) -> Sequence[Tool]: ...

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult: ...

    async def serve(self) -> McpAddress: ...


class Wake(Protocol):
    def __call__(self, text: str | None = None, /) -> None: ...


@dataclass(frozen=True, slots=True)
class Session:
    """What the host gives a driver for one thread.

    `emit` stamps each event with the thread. `wake` says that the agent has a reason of its own to run:
    a background command has ended, or an extension has sent the model `text`.
    `resumed` is true when an earlier driver has served this thread.
    Whatever the driver logs must pass through `mask`.
    """

    thread: str
    launch: Launch
    sandbox: Sandbox
    tools: HostTools
    connect: Callable[[Route], Model]
    emit: Emit
    wake: Wake
    resumed: bool = False
    mask: Mask = NO_MASK


class Driver(Protocol):
    """Turns one agent's wire protocol into events. Every method raises Fault when the agent cannot go on.

    Three more class attributes are optional. `housekeeping` has .gitignore lines for the files that the agent
    itself writes into a workspace, and `rewritten_at_start` has the paths that it changes before its first
    request. `caches` names the folders in the temporary folder that it fills as it starts, which are then
    made once and copied into each attempt. For an agent that cannot list its tools, an optional static method
    `require_offered(launch, tools)` is given those of the first request.
    """

    capabilities: ClassVar[frozenset[Capability]]
    dialects: ClassVar[tuple[Dialect, ...]]
    """The dialects that the agent speaks. A rehearsal uses the first."""
    program: ClassVar[str | None]
    """What is looked up on PATH, unless the settings name a command. None for an agent in this process."""

    def __init__(self, session: Session) -> None: ...

    async def start(self) -> None:
        """Return once the agent is ready with the right model and tools, having emitted AgentReady."""

    async def run(self, text: str | None, accepted: Callable[[], None]) -> str:
        """Work until the agent settles, and return its last words.

        `accepted` is called once the agent has the text. With no text, follow the run that `wake` announced.
        """

    async def steer(self, text: str) -> bool:
        """Add text to the run in progress. False when that run will not see it."""

    async def kill(self) -> None:
        """End the agent as a crash would, so that the run in progress raises Fault."""

    async def close(self) -> None:
        """Stop the agent. The host then closes the sandbox, which ends whatever is left."""
