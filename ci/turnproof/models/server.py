"""The endpoint over HTTP, at `/THREAD/v1/…` in each dialect. Plain ASGI, since there is one route."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from turnproof.errors import Fault
from turnproof.models.channel import Channel, Relayed
from turnproof.models.client import CAUSE_HEADER
from turnproof.models.conversation import USER_AGENT
from turnproof.models.dialects import sse
from turnproof.models.dialects.wire import WIRES, Wire
from turnproof.models.faults import ProviderFault
from turnproof.models.reading import MAX_BYTES
from turnproof.records import MALFORMED, load_json

_PATH = re.compile(r"/([\w-]{1,64})/v1(/.+)", re.ASCII)
_WIRES = {wire.PATH: wire for wire in WIRES.values()}
_COUNT_TOKENS = "/messages/count_tokens"
# The credentials, and what concerns only the connection to the endpoint.
_NOT_PASSED = re.compile(
    r"authorization|cookie|.*api-key|proxy-.*|host|connection|keep-alive|te|upgrade|expect|content-length|.*-encoding"
)
# The header that marks a subagent's request, and the one with its id: Claude Code's, Codex's and OpenCode's.
_SUBAGENT_HEADERS = {
    "x-claude-code-agent-id": "x-claude-code-agent-id",
    "x-openai-subagent": "thread-id",
    "x-parent-session-id": "x-session-id",
}


@dataclass(frozen=True)
class EndpointApp:
    find: Callable[[bytes, str], Channel | None]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return None
        response = _Response(send)
        headers = {name.decode(): value.decode("ascii", "ignore") for name, value in scope["headers"]}
        path = _PATH.fullmatch(scope["path"])
        if scope["method"] != "POST" or not path or path[2] not in (*_WIRES, _COUNT_TOKENS):
            return await response.refuse(Fault("agent", "The endpoint serves no such request."), 404)
        tokens = headers.get("authorization", "").rpartition(" ")[2], headers.get("x-api-key", "")
        thread = path[1] + _subagent_of(headers)
        channel = next(filter(None, (self.find(token.encode(), thread) for token in tokens)), None)
        if not channel:
            return await response.refuse(Fault("auth", "The endpoint does not know this token."))
        try:
            if (data := await _receive_body(receive)) is None:
                return None
            if path[2] == _COUNT_TOKENS:
                # Claude Code asks only to judge whether a file is too large to read, so an estimate serves.
                return await response.json({"input_tokens": len(data) // 4})
            passed = {name: value for name, value in headers.items() if not _NOT_PASSED.fullmatch(name)}
            relayed = _read(_WIRES[path[2]], data, passed, scope["query_string"].decode("ascii", "ignore"))
            await _serve(channel, relayed, receive, response)
        except Exception as error:
            # Left to uvicorn, a bug of ours would be a bare 500 that the agent reports as its provider's.
            fault = error if isinstance(error, Fault) else Fault("harness", f"The endpoint broke: {error!r}")
            if isinstance(fault, ProviderFault) and headers.get("user-agent") != USER_AGENT:
                channel.failed(fault)
                await response.pass_on(fault)
            else:
                channel.failed(fault, final=True)
                await response.refuse(fault)
        return None


def _subagent_of(headers: dict[str, str]) -> str:
    """A dot and the agent's own id for the subagent that asks, or nothing."""
    marked = (headers.get(name, "") for mark, name in _SUBAGENT_HEADERS.items() if mark in headers)
    return next((f".{id}" for id in marked if id), "")


def _read(wire: Wire, data: bytes, headers: dict[str, str], query: str) -> Relayed:
    try:
        body = load_json(data)
        return Relayed(wire, body, wire.decode_request(body), headers, query)
    except MALFORMED:
        raise Fault("agent", f"The agent's request is not one for {wire.PATH}.") from None


class _Response:
    def __init__(self, send: Send) -> None:
        self._send = send
        self.begun = False

    async def refuse(self, fault: Fault, status: int = 400) -> None:
        """For a fault that is final. The status is one that agents do not retry. A begun stream drops."""
        if self.begun:
            return
        body = {"type": "error", "error": {"type": fault.cause, "message": str(fault)}}
        headers = {CAUSE_HEADER: fault.cause, "x-should-retry": "false"}
        await self.json(body, 401 if fault.cause == "auth" else status, headers)

    async def pass_on(self, fault: ProviderFault) -> None:
        """Give the agent the provider's error as it came: in the stream, or as a response."""
        if self.begun and isinstance(fault.body, dict):
            await self.stream(sse.encode([fault.body]), more=False)
        elif not self.begun:
            ours = {"type": "error", "error": {"type": "api_error", "message": str(fault)}}
            body = fault.body if isinstance(fault.body, dict | list) else ours
            await self.json(body, max(fault.status, 400), fault.headers)

    async def json(self, body: object, status: int = 200, headers: dict[str, str] | None = None) -> None:
        data = to_json(body)
        described = {"content-type": "application/json", "content-length": str(len(data))}
        await self._begin(status, described | (headers or {}))
        await self._send({"type": "http.response.body", "body": data})

    async def stream(self, data: bytes, *, more: bool = True) -> None:
        if not self.begun:
            await self._begin(200, {"content-type": "text/event-stream", "cache-control": "no-cache"})
        await self._send({"type": "http.response.body", "body": data, "more_body": more})

    async def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.begun = True
        raw = [(name.encode(), value.encode()) for name, value in headers.items()]
        await self._send({"type": "http.response.start", "status": status, "headers": raw})


async def _receive_body(receive: Receive) -> bytes | None:
    """None when the agent has gone."""
    data = bytearray()
    while (message := await receive())["type"] == "http.request":
        data += message.get("body", b"")
        if len(data) > MAX_BYTES:
            raise Fault("agent", f"The agent's request is larger than {MAX_BYTES >> 20} MiB.")
        if not message.get("more_body"):
            return bytes(data)
    return None


async def _serve(channel: Channel, relayed: Relayed, receive: Receive, response: _Response) -> None:
    # A reply that nobody waits for is neither paid for nor traced. `before` always runs to its end.
    gone = asyncio.ensure_future(receive())
    tasks: list[asyncio.Future[Any]] = [gone]
    try:
        relayed = await channel.admit(relayed)
        if not gone.done():
            answering = asyncio.ensure_future(_answer(channel, relayed, response))
            await asyncio.wait(tasks := [gone, answering], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _answer(channel: Channel, relayed: Relayed, response: _Response) -> None:
    streaming = bool(relayed.body.get("stream"))
    answer = await channel.relay(relayed, response.stream if streaming else None)
    if streaming:
        await response.stream(answer.held or b"", more=False)
    else:
        await response.json(answer.body)
