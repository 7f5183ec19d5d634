"""The one Protocol that every dialect's module fulfils."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from turnproof.models.conversation import Reply, Request
from turnproof.models.dialects import chat, messages, responses
from turnproof.models.dialects.fields import Json
from turnproof.settings import Dialect


class Wire(Protocol):
    """A decoder raises one of `records.MALFORMED` when the JSON does not have the dialect's shape."""

    PATH: str
    OWN_CLIENT: Json
    """What the built-in agent and the judge add to a request, for streaming and prompt caching."""

    def headers(self, key: str) -> dict[str, str]: ...

    def encode_request(self, request: Request, model: str, thinking: str | None) -> Json: ...

    def thinking_of(self, body: Json) -> str | None:
        """A request's thinking setting, in a few words."""

    def decode_request(self, body: Json) -> Request: ...

    def encode_reply(self, reply: Reply, model: str) -> Json: ...

    def decode_reply(self, body: Json) -> Reply: ...

    def spell(self, reply: Reply, model: str) -> Iterator[Json]:
        """The reply as the events of a stream."""

    def assemble(self, events: Sequence[Json]) -> Json | None:
        """The body that a stream's events add up to, or None when they stop short."""

    def fragment(self, event: Json) -> str | None:
        """The text that an event streams. None from the point where an agent could act on the reply."""


WIRES: dict[Dialect, Wire] = {"chat": chat, "responses": responses, "messages": messages}
