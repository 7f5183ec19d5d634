"""The part of an attempt that may be published: redacted, then bounded, with every cut marked."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from turnproof.redaction.publish import Bounds, publishable
from turnproof.redaction.redact import Redactor
from turnproof.trace import Event, Noted, Trace

EVENT = Bounds(characters=16_000, items=200)
VERDICT = Bounds(characters=2_000, items=100)
TIGHT = Bounds(characters=300, items=10, depth=4)
LEAST = Bounds(characters=100, items=3, depth=1)
MARK_BYTES = 160
_CUT = "events cut; the evidence has them …]"


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A trace as JSON lines. `starts` holds the original index of each line's first event."""

    data: bytes
    starts: list[int]

    def index(self, original: int | None) -> int | None:
        """The line of an event, or of the mark that stands for it."""
        return None if original is None else bisect_right(self.starts, original) - 1


def excerpt(trace: Trace, redactor: Redactor, room: int, wanted: Iterable[int] = ()) -> Excerpt:
    """At most `room` bytes of a trace: the `wanted` events with their neighbours, then both of its ends."""
    kept: dict[int, bytes] = {}
    redact = cache(redactor)  # a trace repeats its prompts, tool names and call ids
    pinned = [near for index in wanted for near in (index, index - 1, index + 1) if 0 <= near < len(trace)]
    room -= MARK_BYTES * (len(pinned) + 1)
    largest = room // 8
    for index in _by_priority(len(trace), pinned):
        if index in kept:
            continue
        for bounds in (EVENT, TIGHT, LEAST):
            line = publishable(trace[index], redact, bounds).model_dump_json().encode()
            if len(line) <= largest:
                break
        if len(line) >= room:
            break
        kept[index] = line
        room -= len(line) + 1

    lines = dict(kept)
    order = sorted(kept)
    for before, after in zip([-1, *order], [*order, len(trace)], strict=True):
        if cut := after - before - 1:
            mark = Noted(at=trace[before + 1].at, text=f"[… {cut} {_CUT}")
            lines[before + 1] = mark.model_dump_json().encode()
    starts = sorted(lines)
    return Excerpt(b"".join(lines[start] + b"\n" for start in starts), starts)


def is_cut_mark(event: Event) -> bool:
    return isinstance(event, Noted) and event.text.endswith(_CUT)


def _by_priority(length: int, pinned: list[int]) -> Iterator[int]:
    yield from pinned
    for index in range((length + 1) // 2):
        yield from (index, length - 1 - index)
