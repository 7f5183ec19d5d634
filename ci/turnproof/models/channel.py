"""One thread's channel to one model. Each request is traced, admitted, answered and traced again."""

import math
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from turnproof.errors import Fault
from turnproof.models.conversation import USER_AGENT, Reply, Request
from turnproof.models.dialects import sse
from turnproof.models.dialects.fields import Json, with_distinct_ids
from turnproof.models.dialects.wire import WIRES, Wire
from turnproof.models.loaded import loaded_in
from turnproof.models.names import SCRIPTED
from turnproof.models.player import UNMATCHED, Cue, newest, play
from turnproof.models.provider import REQUEST_SECONDS, Provider
from turnproof.models.reading import Sink, WireReply
from turnproof.models.script import Script
from turnproof.models.tools import ARGUMENTS, canonical_name
from turnproof.text import clip
from turnproof.toolnames import tool_key
from turnproof.trace import Emit, ModelFailed, ModelRequested, ModelResponded, Noted, Role, host_thread

RESULT_LIMIT = 4000


@dataclass(frozen=True, slots=True)
class ChannelSettings:
    """What all the channels of an endpoint share. `cue` is for a script that plays a thread."""

    emit: Emit
    before: Callable[[ModelRequested], Awaitable[None]] | None
    max_steps: int
    time_left: Callable[[], float]
    cue: Callable[[str], Cue]


@dataclass(frozen=True, slots=True)
class Relayed:
    """A request that came over HTTP. Its `headers` hold no credential."""

    wire: Wire
    body: Json
    request: Request
    headers: Mapping[str, str]
    query: str

    @property
    def from_own_client(self) -> bool:
        """That of the built-in agent and the judge, which leaves its retries to the endpoint."""
        return self.headers.get("user-agent") == USER_AGENT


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
            request, source = self._redacted(request), self.source
            if isinstance(source, Script):
                await self._admit(request)
                reply = self._play(source, request)
            else:
                await self._admit(request, body := source.encode(request))
                reply = with_distinct_ids((await self._ask(source, body)).reply, request)
        except Fault as fault:
            self.failed(fault, final=True)
            raise
        self._responded(reply)
        return reply

    async def admit(self, relayed: Relayed) -> Relayed:
        """Trace what the request adds, and return it as the model may see it. Raises Fault to refuse it."""
        source = self.source
        if isinstance(source, Provider) and (wire := WIRES[source.dialect]) is not relayed.wire:
            needed = f"{source.name.text} is at {wire.PATH}"
            raise Fault("unsupported", f"The agent speaks {relayed.wire.PATH}, but {needed}.")
        if self.redact:
            request = self._redacted(relayed.request)
            body = source.encode(request) if isinstance(source, Provider) else relayed.body
            relayed = replace(relayed, request=request, body=body)
        if self._system is None and (
            loaded := loaded_in(relayed.request, relayed.headers.get("user-agent", ""))
        ):
            self.settings.emit(loaded.model_copy(update={"thread": self.thread}))
        await self._admit(relayed.request, relayed.body)
        return relayed

    async def relay(self, relayed: Relayed, sink: Sink | None) -> WireReply:
        """Answer a request that has been admitted.

        A `sink` is given the start of the stream as it comes. The caller sends the rest, which is in `held`.
        """
        wire, request, model = relayed.wire, relayed.request, str(relayed.body.get("model", SCRIPTED))
        if isinstance(source := self.source, Script):
            reply = self._play(source, request)
            answer = WireReply(reply, wire.encode_reply(reply, model))
        elif relayed.from_own_client:
            answer = await self._ask(source, relayed.body)
        else:
            answer = await source.relay(relayed.body, relayed.headers, relayed.query, sink)
        # Our own client makes the ids distinct in the same way.
        self._responded(answer.reply if sink else with_distinct_ids(answer.reply, request), model)
        if sink and answer.held is None:
            return replace(answer, held=sse.encode(wire.spell(answer.reply, model)))
        return answer

    def failed(self, fault: Fault, *, final: bool = False) -> None:
        self.settings.emit(
            ModelFailed(
                thread=self.thread, role=self.role, cause=fault.cause, message=str(fault), final=final
            )
        )

    def _redacted(self, request: Request) -> Request:
        if not (redact := self.redact):
            return request
        messages = tuple(replace(message, text=redact(message.text)) for message in request.messages)
        return Request(redact(request.system), messages, request.tools)

    async def _admit(self, request: Request, body: Json | None = None) -> None:
        tools, added = tuple(tool.name for tool in request.tools), newest(request.messages)
        is_new = tools != self._tools
        offered = {canonical_name(tool.name, self.servers): tool for tool in request.tools} if is_new else {}
        model = thinking = None
        if body and isinstance(self.source, Provider):
            model, thinking = str(body.get("model")), WIRES[self.source.dialect].thinking_of(body)
        event = ModelRequested(
            thread=self.thread,
            role=self.role,
            model=model,
            thinking=thinking,
            system=None if request.system == self._system else request.system,
            tools=tuple(offered) if is_new else None,
            parameters={
                tool_key(name): tuple(tool.parameters.get("properties") or ())
                for name, tool in offered.items()
                if tool_key(name) not in ARGUMENTS
            },
            prompts=tuple(message.text for message in added if message.role == "user"),
            results=tuple(clip(message.text, RESULT_LIMIT) for message in added if message.role == "tool"),
        )
        self._system, self._tools = request.system, tools
        self.settings.emit(event)
        if self.settings.before:
            await self.settings.before(event)
        if self.role == "agent" and self.steps >= self.settings.max_steps:
            raise Fault("timeout", f"The agent was still working after {self.steps} steps, the limit.")

    def _play(self, script: Script, request: Request) -> Reply:
        cue, is_subagent = self.settings.cue(self.thread), host_thread(self.thread) != self.thread
        reply = play(script, request, cue._replace(origin="parent") if is_subagent else cue)
        if reply.message.text == UNMATCHED:
            self.settings.emit(Noted(thread=self.thread, text=UNMATCHED))
        return reply

    async def _ask(self, provider: Provider, body: Json) -> WireReply:
        seconds = self.settings.time_left()
        return await provider.ask(
            body, seconds=seconds if seconds < math.inf else REQUEST_SECONDS, retrying=self.failed
        )

    def _responded(self, reply: Reply, model: str | None = None) -> None:
        self.steps += 1
        self.settings.emit(
            ModelResponded(
                thread=self.thread,
                role=self.role,
                model=(model or self.source.name.name) if isinstance(self.source, Provider) else None,
                stop=reply.stop,
                calls=tuple(call.id for call in reply.message.calls),
                usage=reply.usage,
                part=reply.part,
            )
        )
