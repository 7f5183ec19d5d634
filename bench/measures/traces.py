"""Work that must grow no faster than its input. It is timed in this process, without the start-up."""

import secrets
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice, product
from pathlib import Path
from time import perf_counter

import inputs
from figures import Figure, ratio
from jobs import require
from rig import Rig
from turnproof.checks.grading import grade
from turnproof.evidence.artifacts import EVENT
from turnproof.host.journal import Journal
from turnproof.host.store import open_store
from turnproof.redaction.publish import publishable
from turnproof.redaction.redact import Redactor
from turnproof.scenario.loading import BUILT_IN, load
from turnproof.trace import ThreadStarted, values_of
from turnproof.verdict import Planned

APPENDS = 50


def checks(rig: Rig) -> Iterator[Figure]:
    """The receipt scenario's checks on traces of 5,000 and 50,000 events."""
    kept, file = inputs.evidence(rig), load(BUILT_IN / "backlog/receipt.yaml")

    def seconds(length: int) -> float:
        events = inputs.long_trace(kept, length)
        start = perf_counter()
        rules = file.rules(file.bind(values_of(events)))
        verdict = grade(Planned(scenario=file.name, agent="builtin", model="m"), rules, events)
        took = perf_counter() - start
        require(verdict.status == "passed", f"the long trace passed ({verdict.message})")
        return took

    seconds(0)
    short, long = rig.sample("s", {f"{n:,} events": partial(seconds, n) for n in _lengths(rig)})
    yield from (short, long, ratio(long, short))


def redaction(rig: Rig) -> Iterator[Figure]:
    """Redacting every event of those traces, with 100 and 1,000 secrets."""
    kept, few = inputs.evidence(rig), rig.size(100)
    _redacting(kept, 100, few)
    sizes = product(_lengths(rig), (few, 10 * few))
    probes = {f"{n:,} events, {k:,} secrets": partial(_redacting, kept, n, k) for n, k in sizes}
    _, shorter, fewer, largest = figures = rig.sample("s", probes)
    yield from (*figures, ratio(largest, shorter), ratio(largest, fewer))


def append(rig: Rig) -> Iterator[Figure]:
    """Appending one event to a thread of 50, and to one of 50,000."""

    def microseconds(length: int) -> float:
        with closing(Journal(open_store(rig.folder() / "host.db", durable=False))) as journal:
            journal.emit(ThreadStarted(thread="1"))
            events = inputs.steps()
            for event in islice(events, length):
                journal.emit(event)
            added = list(islice(events, APPENDS))
            start = perf_counter()
            for event in added:
                journal.emit(event)
            took = perf_counter() - start
            require(journal.seq == 1 + length + APPENDS, "every event was stored")
        return took / APPENDS * 1e6

    lengths = 50, rig.size(50_000, 100)
    short, long = rig.sample("µs", {f"a thread of {n:,}": partial(microseconds, n) for n in lengths})
    yield from (short, long, ratio(long, short))


def _lengths(rig: Rig) -> tuple[int, int]:
    return rig.size(5000, 100), 10 * rig.size(5000, 100)


def _redacting(kept: Path, length: int, count: int) -> float:
    values = [f"shh{secrets.token_hex(12)}" for _ in range(count)]
    events = inputs.long_trace(kept, length, values)
    start = perf_counter()
    redactor = Redactor(values)
    safe = [publishable(event, redactor, EVENT) for event in events]
    took = perf_counter() - start
    before, after = (sum("says shh" in event.model_dump_json() for event in each) for each in (events, safe))
    require(before and not after, "there were secrets, and every one was redacted")
    return took
