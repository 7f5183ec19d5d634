"""The endpoint over HTTP, at `/THREAD/v1/…` in each dialect. Plain ASGI, since there is one route."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from turnproof.errors import Fault
from turnproof.models.channel import Channel
from turnproof.models.client import CAUSE_HEADER
from turnproof.models.conversation import Request
from turnproof.models.dialects.fields import Json
from turnproof.models.dialects.wire import WIRES, Wire
from turnproof.models.faults import Transient
from turnproof.models.reading import MAX_BYTES
from turnproof.records import MALFORMED, load_json

_PATH = re.compile(r"/([\w-]{1,64})/v1(/.+)", re.ASCII)
_WIRES = {wire.PATH: wire for wire in WIRES.values()}
_COUNT_TOKENS = "/messages/count_tokens"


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
        bearer = headers.get("authorization", "").rpartition(" ")[2]
        api_key = headers.get("x-api-key", "")
        channel = self.find(bearer.encode(), path[1]) or self.find(api_key.encode(), path[1])
        if not channel:
            return await response.refuse(Fault("auth", "The endpoint does not know this token."))
        try:
            if (data := await _receive_body(receive)) is None:
                return None
            if path[2] == _COUNT_TOKENS:
                # Claude Code asks only to judge whether a file is too large to read, so an estimate serves.
                return await response.json({"input_tokens": len(data) // 4})
            await _serve(channel, _WIRES[path[2]], headers, data, receive, response)
        except Exception as error:
            # Left to uvicorn, a bug of ours would be a bare 500 that the agent reports as its provider's.
            fault = error if isinstance(error, Fault) else Fault("harness", f"The endpoint broke: {error!r}")
            # An agent that has been given part of a stream sees it drop, and may ask again.
            channel.failed(fault, final=not (response.begun and isinstance(fault, Transient)))
            if not response.begun:
                await response.refuse(fault)
        return None


class _Response:
    def __init__(self, send: Send) -> None:
        self._send = send
        self.begun = False

    async def refuse(self, fault: Fault, status: int = 400) -> None:
        """All retries have been made here, so the status is one that agents do not retry."""
        body = {"type": "error", "error": {"type": fault.cause, "message": str(fault)}}
        headers = {CAUSE_HEADER: fault.cause, "x-should-retry": "false"}
        await self.json(body, 401 if fault.cause == "auth" else status, headers)

    async def json(self, body: Json, status: int = 200, headers: dict[str, str] | None = None) -> None:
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


async def _serve(
    channel: Channel, wire: Wire, headers: dict[str, str], data: bytes, receive: Receive, response: _Response
) -> None:
    try:
        body = load_json(data)
        request = wire.decode_request(body)
    except MALFORMED:
        raise Fault("agent", f"The agent's request is not one for {wire.PATH}.") from None
    # A reply that nobody waits for is neither paid for nor traced. `before` always runs to its end.
    gone = asyncio.ensure_future(receive())
    tasks: list[asyncio.Future[Any]] = [gone]
    try:
        request = await channel.admit(request)
        if not gone.done():
            answering = asyncio.ensure_future(_answer(channel, wire, headers, body, request, response))
            await asyncio.wait(tasks := [gone, answering], return_when=asyncio.FIRST_COMPLETED)
            if answering.done():
                answering.result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _answer(
    channel: Channel, wire: Wire, headers: dict[str, str], body: Json, request: Request, response: _Response
) -> None:
    streaming = bool(body.get("stream"))
    answer = await channel.relay(wire, body, request, headers, response.stream if streaming else None)
    if streaming:
        await response.stream(answer.held or b"", more=False)
    else:
        await response.json(answer.body)
