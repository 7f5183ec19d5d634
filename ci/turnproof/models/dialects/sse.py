"""Server-sent events. Bytes are split at line feeds only, since JSON may hold U+2028 and its like raw."""

import re
from collections.abc import Iterable
from itertools import pairwise

from pydantic_core import to_json

from turnproof.models.dialects.fields import DONE, Json
from turnproof.records import load_json

_END = re.compile(rb"\n\r?\n")
_START = re.compile(rb"\s*(?:data|event|id|retry)?:")


def is_stream(head: bytes) -> bool:
    """Judged by the bytes, since servers mislabel their content."""
    return bool(_START.match(head))


def encode(events: Iterable[Json]) -> bytes:
    return b"".join(
        b"data: [DONE]\n\n"
        if event is DONE
        else (f"event: {event['type']}\n".encode() if "type" in event else b"")
        + b"data: %b\n\n" % to_json(event)
        for event in events
    )


def decode(frame: bytes) -> Json | None:
    """None for a comment or a keep-alive."""
    data = b"\n".join(line[5:] for line in frame.split(b"\n") if line.startswith(b"data:")).strip()
    if data == b"[DONE]":
        return DONE
    return dict(load_json(data)) if data else None


class Frames:
    """Cuts a stream's chunks into whole frames."""

    def __init__(self) -> None:
        self._rest = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        searched = max(0, len(self._rest) - 2)
        self._rest += chunk
        ends = [0, *(end.end() for end in _END.finditer(self._rest, searched))]
        frames = [bytes(self._rest[start:end]) for start, end in pairwise(ends)]
        del self._rest[: ends[-1]]
        return frames

    def close(self) -> list[bytes]:
        """A last frame that lacks only its blank line. Half a frame is left out."""
        rest = bytes(self._rest).strip()
        try:
            return [rest + b"\n\n"] if decode(rest) else []
        except ValueError:
            return []
