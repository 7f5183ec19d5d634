"""The part of an attempt that may be published: redacted, then bounded, with every cut marked."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from turnproof.redaction.publish import Bounds, publishable
from turnproof.redaction.redact import Redactor
from turnproof.trace import Event, Noted, Trace

EVENT = Bounds(characters=16_000, items=200)
VERDICT = Bounds(characters=2_000, items=100)
TIGHT = Bounds(characters=300, items=10, depth=4)
LEAST = Bounds(characters=100, items=3, depth=1)
MARK_BYTES = 160
_EVENTS_CUT = "events cut; the evidence has them …]"
_TEXT_CUT = re.compile(r"\[… (\d+ (characters|more) cut|nested too deeply) …\]")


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

    marks = cut_marks(trace, sorted(kept))
    lines = kept | {index: mark.model_dump_json().encode() for index, mark in marks.items()}
    starts = sorted(lines)
    return Excerpt(b"".join(lines[start] + b"\n" for start in starts), starts)


def cut_marks(trace: Trace, kept: Sequence[int]) -> dict[int, Noted]:
    """A mark for each stretch of events that is not `kept`, by the index of its first. `kept` is in order."""
    return {
        before + 1: Noted(at=trace[before + 1].at, text=f"[… {cut} {_EVENTS_CUT}")
        for before, after in pairwise([-1, *kept, len(trace)])
        if (cut := after - before - 1)
    }


def is_cut_mark(event: Event) -> bool:
    return isinstance(event, Noted) and event.text.endswith(_EVENTS_CUT)


def has_cut_text(event: Event) -> bool:
    """Whether it holds one of the marks that `publishable` leaves."""
    return bool(_TEXT_CUT.search(event.model_dump_json()))


def _by_priority(length: int, pinned: list[int]) -> Iterator[int]:
    yield from pinned
    for index in range((length + 1) // 2):
        yield from (index, length - 1 - index)
