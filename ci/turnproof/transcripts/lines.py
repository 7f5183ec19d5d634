"""JSON lines as agents leave them: half written, run together, damaged, and spread over several files."""

import codecs
import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from turnproof.documents import Place
from turnproof.records import load_json

LONGEST = 64 * 2**20
BUFFER = 2**18
Json = dict[str, Any]


class Line(NamedTuple):
    """`at` is its own time, or else that of the line before. A line with a `fault` has no `data`."""

    at: float
    place: Place
    data: Json
    fault: str = ""
    is_being_written: bool = False


def lines_of(path: Path) -> Iterator[Line]:
    at = 0.0
    with path.open("rb", buffering=BUFFER) as file:
        for number, raw in enumerate(iter(lambda: file.readline(LONGEST), b""), 1):
            place, ended = Place(path, number), raw.endswith(b"\n")
            if len(raw) == LONGEST and not ended:
                while (rest := file.readline(BUFFER)) and not rest.endswith(b"\n"):
                    pass
                yield Line(at, place, {}, f"it is longer than {LONGEST >> 20} MiB")
                continue
            try:
                values = _values(raw)
            except ValueError, RecursionError:
                yield Line(at, place, {}, "it is not JSON", is_being_written=not ended)
                continue
            for value in values:
                if isinstance(value, dict):
                    at = max(at, seconds(value.get("timestamp")))
                    yield Line(at, place, value)
                else:
                    yield Line(at, place, {}, "it is not a JSON object")


def in_order_of_time(paths: Sequence[Path]) -> Iterator[Line]:
    """The lines of several files. Those of the first file come first in a tie."""
    main, *others = paths
    return heapq.merge(lines_of(main), *map(_opened_when_due, others), key=attrgetter("at"))


def first_time(lines: Iterable[Line]) -> float:
    return next((line.at for line in lines if line.at), 0)


def seconds(timestamp: object) -> float:
    """Since 1970, from ISO 8601. It is 0 for anything else."""
    if isinstance(timestamp, str):
        with suppress(ValueError):
            when = datetime.fromisoformat(timestamp)
            return (when if when.tzinfo else when.replace(tzinfo=UTC)).timestamp()
    return 0


def _opened_when_due(path: Path) -> Iterator[Line]:
    """A session can have more subagents than a process may have open files. An empty line holds its place."""
    yield Line(first_time(lines_of(path)), Place(path, 1), {})
    yield from lines_of(path)


def _values(raw: bytes) -> list[Any]:
    """A line's one value. Where two processes wrote at once, it has several."""
    with suppress(ValueError):
        return [load_json(raw)]
    text = raw.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
    values = []
    start, decoder = 0, json.JSONDecoder()
    while start < len(text):
        end = decoder.raw_decode(text, start)[1]
        values.append(load_json(text[start:end]))
        start = end
    return values
