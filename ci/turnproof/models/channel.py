"""One thread's channel to one model. Each request is traced, admitted, answered and traced again."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from turnproof.errors import Fault
from turnproof.models.conversation import Reply, Request
from turnproof.models.dialects import sse
from turnproof.models.dialects.fields import Json, with_distinct_ids
from turnproof.models.dialects.wire import WIRES, Wire
from turnproof.models.names import SCRIPTED
from turnproof.models.player import newest, play
from turnproof.models.provider import Provider
from turnproof.models.reading import Sink, WireReply
from turnproof.models.script import Script
from turnproof.models.tools import canonical_name
from turnproof.text import clip
from turnproof.trace import Emit, ModelFailed, ModelRequested, ModelResponded, Role

RESULT_LIMIT = 4000
REQUEST_SECONDS = 600


@dataclass(frozen=True, slots=True)
class ChannelSettings:
    """What all the channels of an endpoint share."""

    emit: Emit
    before: Callable[[ModelRequested], Awaitable[None]] | None
    max_steps: int
    time_left: Callable[[], float]


@dataclass(slots=True)
class Channel:
    settings: ChannelSettings
    source: Script | Provider
    role: Role
    servers: tuple[str, ...]
    redact: Callable[[str], str] | None
    thread: str
    steps: int = 0
    _system: str | None = None
    _tools: tuple[str, ...] | None = None

    async def complete(self, request: Request) -> Reply:
        """For a caller in this process."""
        try:
            request = await self.admit(request)
            if isinstance(source := self.source, Script):
                reply = play(source, request)
            else:
                reply = with_distinct_ids((await self._ask(source, source.encode(request))).reply, request)
        except Fault as fault:
            self.failed(fault, final=True)
            raise
        self._responded(reply)
        return reply

    async def relay(
        self, wire: Wire, body: Json, request: Request, headers: Mapping[str, str], sink: Sink | None
    ) -> WireReply:
        """Answer an agent's request, once `admit` has passed it. `body` is its JSON.

        A `sink` is given the start of the stream as it comes. The caller sends the rest, which is in `held`.
        """
        if isinstance(source := self.source, Script):
            model, reply = SCRIPTED, play(source, request)
            answer = WireReply(reply, wire.encode_reply(reply, model))
        elif WIRES[source.dialect] is wire:
            model = source.name.name
            answer = await self._ask(source, source.encode(request) if self.redact else body, headers, sink)
        else:
            needed = WIRES[source.dialect].PATH
            raise Fault(
                "unsupported", f"The agent speaks {wire.PATH}, but {source.name.text} is at {needed}."
            )
        # Only turnproof's own client asks without streaming, and it makes the ids distinct in the same way.
        self._responded(answer.reply if sink else with_distinct_ids(answer.reply, request))
        if sink and answer.held is None:
            return replace(answer, held=sse.encode(wire.spell(answer.reply, model)))
        return answer

    async def admit(self, request: Request) -> Request:
        """Trace what the request adds, and return it as the model may see it. Raises Fault to refuse it."""
        if redact := self.redact:
            messages = tuple(replace(message, text=redact(message.text)) for message in request.messages)
            request = Request(redact(request.system), messages, request.tools)
        tools = tuple(tool.name for tool in request.tools)
        canonical_tools = (canonical_name(name, self.servers) for name in tools)
        added = newest(request.messages)
        event = ModelRequested(
            thread=self.thread,
            role=self.role,
            system=None if request.system == self._system else request.system,
            tools=None if tools == self._tools else tuple(canonical_tools),
            prompts=tuple(message.text for message in added if message.role == "user"),
            results=tuple(clip(message.text, RESULT_LIMIT) for message in added if message.role == "tool"),
        )
        self._system, self._tools = request.system, tools
        self.settings.emit(event)
        if self.settings.before:
            await self.settings.before(event)
        if self.role == "agent" and self.steps >= self.settings.max_steps:
            raise Fault("timeout", f"The agent was still working after {self.steps} steps, the limit.")
        return request

    async def _ask(
        self,
        provider: Provider,
        body: Json,
        headers: Mapping[str, str] | None = None,
        sink: Sink | None = None,
    ) -> WireReply:
        seconds = min(REQUEST_SECONDS, self.settings.time_left())
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                return await provider.ask(
                    body, seconds=seconds, retrying=self.failed, headers=headers, sink=sink
                )
        except TimeoutError:
            raise Fault("provider", f"The provider gave no whole reply in {REQUEST_SECONDS:g} s.") from None

    def _responded(self, reply: Reply) -> None:
        self.steps += 1
        calls = tuple(call.id for call in reply.message.calls)
        self.settings.emit(ModelResponded(thread=self.thread, role=self.role, calls=calls, usage=reply.usage))

    def failed(self, fault: Fault, *, final: bool = False) -> None:
        self.settings.emit(
            ModelFailed(
                thread=self.thread, role=self.role, cause=fault.cause, message=str(fault), final=final
            )
        )
