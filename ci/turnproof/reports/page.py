"""report.html: one file that makes no requests. Its data is plain JSON, which the scripts in web/ show."""

import hashlib
import re
from base64 import b64encode
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from turnproof.reports import attempt_page, figures, mistakes, movement, rule_tables
from turnproof.reports.explanation import had_criteria, repeat_command
from turnproof.reports.figures import percent
from turnproof.reports.regressions import Regression
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.statistics import CellStatistics, Statistics
from turnproof.text import clip
from turnproof.verdict import AXES, CellKey

PAGE = "report.html"
WEB = Path(__file__).with_name("web")

DETAILS_BYTES = 8 * 2**20
TIMELINES_BYTES = 8 * 2**20
PASSING_TIMELINES = 20
LISTED_MESSAGE = 200

Numbered = tuple[int, ReportedVerdict]


class _Texts:
    """What models were sent. Attempts repeat their prompts, so the page holds each once."""

    def __init__(self) -> None:
        self.lines: list[bytes] = []
        self.size = 0
        self._numbers: dict[str, int] = {}

    def number(self, text: str) -> int:
        if text not in self._numbers:
            self.lines.append(_embedded(text))
            self.size += len(self.lines[-1])
            self._numbers[text] = len(self.lines)
        return self._numbers[text]


def render(report: Report, folder: Path) -> bytes:
    """The page of an output folder, whose redacted traces give the timelines."""
    # Equally bad attempts are ordered by repeat, so that each cell is shown if room runs out.
    ranked = sorted(
        enumerate(report.attempts, 1),
        key=lambda pair: (report.rank(pair[1]), pair[1].repeat),
    )
    traced = [(number, attempt) for number, attempt in ranked if attempt.trace_file]
    texts = _Texts()
    details = _store(ranked, DETAILS_BYTES, attempt_page.details, texts)
    events = partial(attempt_page.events, folder.resolve(), texts.number)
    timelines = _store(_timelines_by_priority(traced), TIMELINES_BYTES, events, texts)
    omitted = _omitted(details=len(ranked) - len(details), timelines=len(traced) - len(timelines))
    style = _source("page.css", "attempt.css")
    script = _source(
        "parts.js",
        "filters.js",
        "grid.js",
        "checks.js",
        "overview.js",
        "timeline.js",
        "beside.js",
        "attempt.js",
        "main.js",
    )
    # Bytes, because one emoji would make a str of this size four times as large.
    parts = {
        b"style": style,
        b"style_hash": _hash(style),
        b"script": script,
        b"script_hash": _hash(script),
        b"report": _embedded(_overview(report, ranked) | {"omitted": omitted}),
        b"details": _by_line(details),
        b"timelines": _by_line(timelines),
        b"texts": b"\n".join(texts.lines),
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


def _timelines_by_priority(ranked: Sequence[Numbered]) -> list[Numbered]:
    """Timelines are most of what a page costs to make, so each cell keeps only its first passes.

    The first attempt and the first pass of a cell with a failure go ahead, to be set side by side.
    """
    failing = {attempt.cell for _, attempt in ranked if attempt.status == "failed"}
    seen = Counter[tuple[CellKey, bool]]()
    ahead: list[Numbered] = []
    others: list[Numbered] = []
    for number, attempt in ranked:
        seen[key := (attempt.cell, attempt.status == "passed")] += 1
        if attempt.status != "passed" or seen[key] <= PASSING_TIMELINES:
            (ahead if attempt.cell in failing and seen[key] == 1 else others).append((number, attempt))
    return ahead + others


def _store(
    attempts: Iterable[Numbered], room: int, describe: Callable[[ReportedVerdict], object], texts: _Texts
) -> dict[int, bytes]:
    """JSON for each attempt's number, until it and the texts that it refers to fill the room."""
    stored = {}
    for number, attempt in attempts:
        data = _embedded(describe(attempt))
        if (room := room - len(data)) < texts.size:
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
    first: dict[CellKey, Counter[str]] = defaultdict(Counter)
    for attempt in report.attempts:
        if attempt.status == "failed":
            first[attempt.cell][mistakes.first_mistake(attempt)] += 1
    return {
        "standing": report.exit_code.name.lower(),
        "headline": figures.headline(report),
        "origin": figures.origin(report),
        "rehearsals": figures.rehearsals(report),
        "problems": report.all_problems,
        "baseline": movement.overall(report),
        "regressions": [_regression(regression) for regression in report.regressions],
        "canAccept": movement.can_accept(report),
        "leftOut": report.plan.left_out,
        "checks": rule_tables.for_page(report),
        "mistakes": [_mistake(group) for group in mistakes.groups(report)],
        "arms": [
            {
                **compared.model_dump(include={"agent", "model", "rehearsal", "change"}),
                "title": f"{figures.arm_name(compared.new)} against {figures.arm_name(compared.base)}",
                "facts": figures.known(figures.arm_facts(compared)),
            }
            for compared in report.arms
        ],
        "cells": [_cell(report, cell, first[cell.cell]) for cell in cells],
        "scenarios": [
            {
                **scenario.model_dump(include={"scenario", "agent", "model", "arm"}),
                **_measured(scenario),
                "reason": figures.failing_cases(scenario) if scenario.failed else _reason(scenario),
            }
            for scenario in report.scenarios
        ],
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
                attempt.validation_outcome if had_criteria(attempt) else None,
                attempt.failed_checks,
                clip(attempt.message, LISTED_MESSAGE),
                mistakes.first_mistake(attempt),
            )
            for number, attempt in ranked
        ],
    }


def _regression(regression: Regression) -> dict[str, Any]:
    return {
        "name": regression.name,
        "axes": regression.model_dump(include=set(AXES)),
        "check": regression.check,
        "isDrift": regression.nights > 1,
        "change": f"{movement.rate(regression.base)} → {movement.now(regression)}",
        "p": figures.p_value(regression.p),
    }


def _mistake(group: mistakes.Group) -> dict[str, Any]:
    finding = mistakes.first_finding(group.example)
    return {
        "name": group.name,
        "status": group.example.status,
        "attempts": group.numbers,
        "rule": finding.rule if finding else "",
        "seen": clip(finding.seen if finding else group.example.message, 2 * LISTED_MESSAGE),
        "command": repeat_command(group.example),
    }


def _measured(measured: Statistics, more: dict[str, str] | None = None) -> dict[str, Any]:
    facts = {
        "Errors": figures.counted(measured.errors),
        "Added in doubt, and not counted": str(measured.added or figures.NONE),
        "Accuracy": percent(measured.accuracy),
        "Force-accepted": figures.force_accepted(measured),
        **(more or {}),
        **figures.spending(measured),
    }
    bar = measured.interval and (measured.interval[0], measured.pass_rate or 0, measured.interval[1])
    return {
        "rehearsal": measured.rehearsal,
        "passed": measured.passed,
        "graded": measured.graded,
        "pattern": figures.pattern(measured),
        "interval": figures.interval(measured),
        "bar": bar and [round(share, 3) for share in bar],
        "checks": list(measured.failed_checks.items()),
        "facts": figures.known(facts),
    }


def _reason(measured: Statistics, mistake: str = "") -> str:
    reasons = []
    if measured.failed or not measured.graded:
        reasons.append(figures.pattern(measured) + f": {mistake}" * bool(mistake))
    if errors := sum(measured.errors.values()):
        reasons.append(f"{figures.plural(errors, 'error')} ({', '.join(measured.errors)})")
    return ", ".join(reasons) or "all passed"


def _cell(report: Report, cell: CellStatistics, first_mistakes: Counter[str]) -> dict[str, Any]:
    more = {
        "Baseline": movement.rate(cell.baseline) if cell.baseline else figures.NONE,
        "validationOutcome": figures.outcomes(cell),
        "Minimum pass rate": percent(cell.min_pass_rate),
        **{f"pass^{k}": percent(chance) for k, chance in cell.pass_k.items()},
    }
    return {
        "axes": cell.axes,
        **_measured(cell, more),
        "standing": figures.cell_standing(cell),
        "ruling": cell.ruling,
        "against": movement.against_baseline(report, cell),
        "trend": movement.trend(report, cell),
        "reason": _reason(cell, max(first_mistakes, key=first_mistakes.__getitem__, default="")),
    }
