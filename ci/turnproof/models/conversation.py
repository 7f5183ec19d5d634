"""A conversation with a model, in no dialect."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from turnproof.records import Record
from turnproof.settings import Dialect
from turnproof.verdict import Usage

USER_AGENT = "turnproof"
USUAL_OUTPUT = 16_384


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`arguments` is the model's raw text when that was not a JSON object."""

    id: str
    name: str
    arguments: dict[str, Any] | str


@dataclass(frozen=True, slots=True)
class Message:
    """A tool message answers `call`. `native` is what the dialect must send back, such as reasoning."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    call: str = ""
    failed: bool = False
    native: Any = None


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()


@dataclass(frozen=True, slots=True)
class Reply:
    """`stop` is the provider's own reason for ending it. `part` is that of a script, counted from 1."""

    message: Message
    usage: Usage = field(default_factory=Usage)
    stop: str = ""
    part: int | None = None


class Model(Protocol):
    async def complete(self, request: Request) -> Reply:
        """Raises Fault when no reply can be had."""


class Route(Record):
    """How an agent reaches its model: the endpoint's address and a token, never a provider's key.

    `url` is empty when the endpoint has no socket, and serves only its own process.
    """

    url: str
    token: str
    dialect: Dialect
    model: str
    thinking: str | None = None
    vendor: str | None = None
    context: int | None = None
    """The size of the model's context in tokens, if the settings state it."""

    @property
    def output(self) -> int:
        """The longest reply, where an agent's catalogue does not say. It leaves most of the context free."""
        return min(USUAL_OUTPUT, self.context // 4) if self.context else USUAL_OUTPUT

    @property
    def port(self) -> int:
        return int(self.url.rpartition(":")[2])

    def base_url(self, thread: str) -> str:
        """The address tells the endpoint which thread is asking."""
        return f"{self.url}/{thread}/v1"

    def sdk_url(self, thread: str) -> str:
        """The same address as the vendor's own client takes it. Anthropic's adds the version itself."""
        return f"{self.url}/{thread}" if self.dialect == "messages" else self.base_url(thread)
