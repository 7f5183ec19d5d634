"""Read a provider's response, streamed or not, with the key scrubbed from it."""

from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json
lazy import httpx

from turnproof.errors import Fault
from turnproof.models import faults
from turnproof.models.conversation import Reply
from turnproof.models.dialects import messages, sse
from turnproof.models.dialects.fields import DONE, Json
from turnproof.models.dialects.wire import Wire
from turnproof.records import MALFORMED, load_json
from turnproof.redaction.redact import Redactor, map_scalars
from turnproof.stops import REFUSED

MAX_BYTES = 32 << 20
_KEY_START = 4  # a stream is held back once it has shown this many of the key's first characters

Sink = Callable[[bytes], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class WireReply:
    """A whole reply, and the dialect's JSON for it. `held` is the end of its stream, not yet passed on."""

    reply: Reply
    body: Json
    held: bytes | None = None


class Reader:
    def __init__(self, wire: Wire, key: str) -> None:
        self._wire = wire
        self._key_start = key[:_KEY_START]
        self._redactor = Redactor([key] if key else [])

    async def read(self, response: httpx.Response, sink: Sink | None = None) -> WireReply:
        """`sink` is given a stream as it comes, up to the first event that an agent could act on."""
        chunks = _bounded(response)
        data = bytearray()
        try:
            async for chunk in chunks:
                data += chunk
                if response.is_success and sse.is_stream(bytes(data[:64])):
                    return await self._read_stream(_frames(bytes(data), chunks), sink)
            return self._read_body(bytes(data), response)
        except MALFORMED:
            start = data.decode(errors="replace")
            raise Fault("provider", f"This is not a reply from {self._wire.PATH}: {start}") from None

    def _read_body(self, data: bytes, response: httpx.Response) -> WireReply:
        try:
            body = load_json(data)
        except ValueError:
            body = data.decode(errors="replace").strip()
            if response.is_success and body[:1] in ("", "{"):
                raise faults.Transient("The provider's response stopped short.") from None
        if not response.is_success:
            raise faults.refusal(response.status_code, body, response.headers)
        faults.raise_if_error(body)
        body = scrubbed(body, self._redactor) if self._reveals(body) else body
        return WireReply(self._wire.decode_reply(body), body)

    async def _read_stream(self, frames: AsyncIterator[bytes], sink: Sink | None) -> WireReply:
        events: list[Json] = []
        held, streamed = bytearray(), ""
        async for raw in frames:
            frame, event = self._decode(raw)
            events += [event] if event else []
            fragment = self._wire.fragment(event) if event else ""
            streamed = streamed[-_KEY_START:] + (fragment or "")
            if held or fragment is None or (self._key_start and self._key_start in streamed):
                held += frame
            elif sink and events:  # an opening keep-alive would only rule out a retry
                await sink(frame)
        if (body := self._wire.assemble(events)) is None:
            raise faults.Transient("The provider's stream stopped short.")
        if self._reveals(body):
            if sink:
                raise Fault("provider", "The provider's stream spelt out the key, and was withheld.")
            body = scrubbed(body, self._redactor)
        reply = self._wire.decode_reply(body)
        if reply.stop in REFUSED:
            rest = filter(None, map(sse.decode, sse.Frames().feed(bytes(held))))
            return WireReply(reply, body, sse.encode(messages.without_calls(list(rest))))
        return WireReply(reply, body, bytes(held))

    def _decode(self, frame: bytes) -> tuple[bytes, Json | None]:
        event = sse.decode(frame)
        if self._redactor.reveals(frame.decode(errors="replace")) or self._reveals(event):
            event = event if event is DONE else scrubbed(event, self._redactor)
            frame = sse.encode([event] if event else [])
        if event:
            faults.raise_if_error(event)
        return frame, event

    def _reveals(self, value: Any) -> bool:
        return bool(self._key_start) and self._redactor.reveals(to_json(value).decode())


def scrubbed(value: Any, redactor: Redactor) -> Any:
    """JSON data, with only those of its strings changed that hold a secret."""
    return map_scalars(
        value, lambda item: redactor(item) if isinstance(item, str) and redactor.reveals(item) else item
    )


async def _frames(chunk: bytes, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    frames = sse.Frames()
    while chunk:
        for frame in frames.feed(chunk):
            yield frame
        chunk = await anext(chunks, b"")
    for frame in frames.close():
        yield frame


async def _bounded(response: httpx.Response) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in response.aiter_bytes():
        if (size := size + len(chunk)) > MAX_BYTES:
            raise Fault("provider", f"The provider's response is larger than {MAX_BYTES >> 20} MiB.")
        yield chunk
