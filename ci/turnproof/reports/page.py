"""report.html: one file that makes no requests. Its data is plain JSON, which the scripts in web/ show."""

import hashlib
import re
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from turnproof.errors import UsageError
from turnproof.evidence.saved import read_trace
from turnproof.reports import figures, timeline
from turnproof.reports.figures import NONE, percent
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.statistics import CellStatistics, Statistics
from turnproof.text import clip
from turnproof.trace import ThreadStarted
from turnproof.verdict import CellKey

PAGE = "report.html"
WEB = Path(__file__).with_name("web")

DETAILS_BYTES = 8 * 2**20
TIMELINES_BYTES = 8 * 2**20
PASSING_TIMELINES = 20
LISTED_MESSAGE = 200
FOLDED_TEXT = 4_000

Numbered = tuple[int, ReportedVerdict]


def render(report: Report, folder: Path) -> bytes:
    """The page of an output folder, whose redacted traces give the timelines."""
    # Equally bad attempts are ordered by repeat, so that each cell is shown if room runs out.
    ranked = sorted(
        enumerate(report.attempts, 1),
        key=lambda pair: (report.rank(pair[1]), pair[1].repeat),
    )
    traced = [(number, attempt) for number, attempt in ranked if attempt.trace_file]
    details = _store(ranked, DETAILS_BYTES, _details)
    timelines = _store(_without_surplus_passes(traced), TIMELINES_BYTES, partial(_timeline, folder.resolve()))
    omitted = _omitted(details=len(ranked) - len(details), timelines=len(traced) - len(timelines))
    style = _source("page.css", "attempt.css")
    script = _source("parts.js", "overview.js", "attempt.js", "main.js")
    # Bytes, because one emoji would make a str of this size four times as large.
    parts = {
        b"style": style,
        b"style_hash": _hash(style),
        b"script": script,
        b"script_hash": _hash(script),
        b"report": _embedded(_overview(report, ranked) | {"omitted": omitted}),
        b"details": _by_line(details),
        b"timelines": _by_line(timelines),
    }
    return re.sub(rb"\$(\w+)", lambda slot: parts[slot[1]], _source("page.html"))


def _source(*names: str) -> bytes:
    # Read as text: a browser hashes a script with its line ends made LF, whatever a checkout gave them.
    return "\n".join((WEB / name).read_text(encoding="utf-8") for name in names).encode()


def _hash(source: bytes) -> bytes:
    return b"sha256-" + b64encode(hashlib.sha256(source).digest())


def _embedded(data: object) -> bytes:
    """Without `<`, no text can end the script element that holds it."""
    return to_json(data).replace(b"<", rb"\u003c")


def _without_surplus_passes(attempts: Iterable[Numbered]) -> Iterator[Numbered]:
    """Timelines are most of what a page costs to make, so each cell keeps only its first passes."""
    passes = Counter[CellKey]()
    for number, attempt in attempts:
        passes[attempt.cell] += attempt.status == "passed"
        if attempt.status != "passed" or passes[attempt.cell] <= PASSING_TIMELINES:
            yield number, attempt


def _store(
    attempts: Iterable[Numbered], room: int, describe: Callable[[ReportedVerdict], object]
) -> dict[int, bytes]:
    """JSON for each attempt's number, until room runs out."""
    stored = {}
    for number, attempt in attempts:
        data = _embedded(describe(attempt))
        if (room := room - len(data)) < 0:
            break
        stored[number] = data
    return stored


def _by_line(stored: dict[int, bytes]) -> bytes:
    """An attempt's number is its line, so that the page can parse one without the others."""
    return b"\n".join(stored.get(number, b"") for number in range(1, max(stored, default=0) + 1))


def _omitted(details: int, timelines: int) -> str:
    counts = {"timeline": timelines, "checks": details}
    parts = [f"the {part} of {figures.plural(n, 'attempt')}" for part, n in counts.items() if n]
    if not parts:
        return ""
    return f"To stay small, this page leaves out {' and '.join(parts)}. Failures were kept first."


def _overview(report: Report, ranked: Sequence[Numbered]) -> dict[str, Any]:
    cells = sorted(report.cells, key=figures.cell_rank)
    places = {(cell.cell, cell.rehearsal): place for place, cell in enumerate(cells)}
    return {
        "standing": report.exit_code.name.lower(),
        "headline": figures.headline(report),
        "rehearsals": figures.rehearsals(report),
        "problems": report.problems,
        "leftOut": report.plan.left_out,
        "cells": [_cell(cell) for cell in cells],
        "models": [
            {"model": model.model, **_measured(model)}
            for model in sorted(report.models, key=figures.worst_first)
        ],
        "attempts": [
            (
                number,
                places[attempt.cell, attempt.rehearsal],
                figures.repeat(attempt),
                "forgiven" if report.forgives(attempt) else attempt.status,
                attempt.status,
                attempt.cause,
                attempt.validation_outcome,
                attempt.failed_checks,
                clip(attempt.message, LISTED_MESSAGE),
            )
            for number, attempt in ranked
        ],
    }


def _measured(measured: Statistics, more: dict[str, str] | None = None) -> dict[str, Any]:
    low, high = measured.interval or (0, 1)
    facts = {
        "Errors": figures.counted(measured.errors),
        "Accuracy": percent(measured.accuracy),
        "Force-accepted": figures.force_accepted(measured),
        **(more or {}),
        **figures.spending(measured),
    }
    return {
        "rehearsal": measured.rehearsal,
        "passed": measured.passed,
        "attempts": measured.attempts,
        "interval": figures.interval(measured),
        "bar": (round(low, 3), round(measured.pass_rate or 0, 3), round(high, 3)),
        "checks": list(measured.failed_checks.items()),
        "facts": facts,
    }


def _cell(cell: CellStatistics) -> dict[str, Any]:
    more = {
        "validationOutcome": figures.counted(cell.validation_outcomes),
        "Minimum pass rate": percent(cell.min_pass_rate),
        **{f"pass^{k}": percent(chance) for k, chance in cell.pass_k.items()},
    }
    errors = cell.attempts - cell.graded
    reasons = []
    if cell.failed:
        reasons.append(f"fails {cell.worst_check}" if cell.worst_check else f"{cell.failed} failed")
    if errors:
        reasons.append(f"{figures.plural(errors, 'error')} ({', '.join(cell.errors)})")
    return {
        "axes": cell.axes,
        **_measured(cell, _known(more)),
        "standing": figures.cell_standing(cell),
        "reason": ", ".join(reasons) or "all passed",
    }


def _details(attempt: ReportedVerdict) -> dict[str, Any]:
    facts = {
        "Critical checks": {True: "passed", False: "failed", None: NONE}[attempt.critical_passed],
        "Accuracy": percent(attempt.accuracy),
        "Duration": figures.seconds(attempt.duration),
        "Retries": str(attempt.retries),
        "Tokens": figures.tokens(attempt.usage),
        "Cost": figures.dollars(attempt.cost),
        "Agent version": attempt.agent_version or NONE,
        "Sandbox protections": figures.sandbox(attempt),
    }
    return {
        "message": attempt.message,
        "findings": attempt.findings,
        "passed": attempt.passed_checks,
        "notes": attempt.notes,
        "facts": _known(facts),
        "trace": attempt.trace_file,
        "evidence": attempt.evidence_dir,
    }


def _known(facts: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in facts.items() if value != NONE}


def _timeline(folder: Path, attempt: ReportedVerdict) -> dict[str, Any]:
    # Only the output folder is redacted, so a link or a path that leaves it must not be followed.
    file = (folder / str(attempt.trace_file)).resolve()
    try:
        trace = read_trace(file) if file.is_relative_to(folder) else []
    except UsageError:
        trace = []
    if not trace:
        return {"absent": "This attempt's trace is missing from the output folder, or damaged."}
    return {
        "parents": {event.thread: event.parent for event in trace if isinstance(event, ThreadStarted)},
        "rows": [
            (row.time, row.thread, row.kind, row.title, clip(row.detail, FOLDED_TEXT), row.bad)
            for row in timeline.rows(trace)
        ],
    }
