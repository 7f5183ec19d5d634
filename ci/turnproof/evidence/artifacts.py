"""The part of an attempt that may be published: redacted, then bounded, with every cut marked."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from turnproof.records import Record
from turnproof.redaction import REDACTED, Redactor, clip
from turnproof.trace import Noted, TaskChanged, Trace
from turnproof.verdict import Planned

R = TypeVar("R", bound=Record)


@dataclass(frozen=True, slots=True)
class Bounds:
    characters: int
    items: int
    depth: int = 16


EVENT = Bounds(characters=16_000, items=200)
VERDICT = Bounds(characters=2_000, items=100)
TIGHT = Bounds(characters=300, items=10, depth=4)
LEAST = Bounds(characters=100, items=3, depth=1)
MARK_BYTES = 160

# Choices from a fixed list, and names that the project's own files gave. They are not text from an attempt.
STRUCTURE = frozenset(Planned.model_fields) | {
    *("at", "event", "role", "trigger", "outcome", "cause", "status", "state", "action", "severity"),
    *("completion_quality", "validation_outcome", "check", "failed_checks", "passed_checks"),
    *("file", "evidence_dir", "trace_file", "invocation"),
}
CLAIMS = ("claimId", "claim_id")


def with_claims(redactor: Redactor, trace: Trace) -> Redactor:
    return redactor.with_secrets(e.claim_id for e in trace if isinstance(e, TaskChanged) and e.claim_id)


def publishable(record: R, redact: Callable[[str], str], bounds: Bounds) -> R:
    """The record with all of its text redacted and clipped."""
    safe: R = _visit(record, redact, bounds, 0)
    return safe


def _visit(value: Any, redact: Callable[[str], str], bounds: Bounds, depth: int, name: str = "") -> Any:
    if not value or isinstance(value, (int, float)):
        return value
    if isinstance(value, str):
        return REDACTED if name in CLAIMS else clip(redact(value), bounds.characters)
    if not isinstance(value, (tuple, list, dict)):
        changed = {
            field: safe
            for field, old in vars(value).items()
            if old and field not in STRUCTURE and (safe := _visit(old, redact, bounds, 0, field)) != old
        }
        return value.model_copy(update=changed) if changed else value
    if depth >= bounds.depth:
        return "[… nested too deeply …]"
    if not isinstance(value, dict):
        return type(value)(
            [_visit(item, redact, bounds, depth + 1) for item in _shorten(value, bounds.items)]
        )
    kept = {
        _visit(key, redact, bounds, 0): _visit(item, redact, bounds, depth + 1, key)
        for key, item in islice(value.items(), bounds.items)
    }
    return kept | {"…": _more(len(value) - bounds.items)} if len(value) > bounds.items else kept


def _shorten(items: Sequence[Any], limit: int) -> Sequence[Any]:
    if len(items) <= limit:
        return items
    if isinstance(items[0], Record):  # a mark would not be of their type
        return items[:limit]
    end = (limit - 1) // 2
    return [*items[:end], _more(len(items) - 2 * end), *items[-end:]]


def _more(count: int) -> str:
    return f"[… {count} more cut …]"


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
    for index in _by_worth(len(trace), pinned):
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
            mark = Noted(at=trace[before + 1].at, text=f"[… {cut} events cut; the evidence has them …]")
            lines[before + 1] = mark.model_dump_json().encode()
    starts = sorted(lines)
    return Excerpt(b"".join(lines[start] + b"\n" for start in starts), starts)


def _by_worth(length: int, pinned: list[int]) -> Iterator[int]:
    yield from pinned
    for index in range((length + 1) // 2):
        yield from (index, length - 1 - index)
