"""What the page shows of one attempt: its checks, its diff, its timeline and what the model was sent."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from zlib import crc32

from turnproof import trace as t
from turnproof.checks.transcript import Call, Results, Transcript
from turnproof.errors import UsageError
from turnproof.evidence.artifacts import is_cut_mark
from turnproof.evidence.diffs import DIFF_BYTES, FILE_START
from turnproof.evidence.names import diff_beside
from turnproof.evidence.saved import read_trace
from turnproof.reports import figures, timeline
from turnproof.reports.explanation import place_of, repeat_command
from turnproof.reports.figures import NONE, percent
from turnproof.reports.report import ReportedVerdict
from turnproof.text import clip

FOLDED_TEXT = 4_000
SHORTEST_VALUE = 6

Share = Callable[[str], int]
"""Keeps a text once for the whole page, and gives its number."""


def details(attempt: ReportedVerdict) -> dict[str, Any]:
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
        "findings": [
            finding.model_dump(exclude={"file", "line"}) | {"place": place_of(finding)}
            for finding in attempt.findings
        ],
        "passed": attempt.passed_checks,
        "undecided": attempt.undecided_checks,
        "skipped": attempt.skipped_checks,
        "notes": attempt.notes,
        "facts": figures.known(facts),
        "command": None if attempt.status == "passed" else repeat_command(attempt),
        "trace": attempt.trace_file,
        "evidence": attempt.evidence_dir,
    }


def events(folder: Path, share: Share, attempt: ReportedVerdict) -> dict[str, Any]:
    """`folder` is the output folder, resolved."""
    try:
        trace = read_trace(file) if (file := _within(folder, str(attempt.trace_file))) else []
    except UsageError:
        trace = []
    if not trace:
        return {"absent": "This attempt's trace is missing from the output folder, or damaged."}
    transcript = Transcript(trace, Results())
    steps = _steps(transcript, attempt)
    return {
        "parents": {event.thread: event.parent for event in trace if isinstance(event, t.ThreadStarted)},
        "rows": [
            (row.time, row.thread, row.kind, row.title, _detail(row), row.bad, step)
            for row, step in zip(timeline.rows(trace), steps, strict=True)
        ],
        "actions": list(_actions(transcript, t.values_of(trace))),
        "requests": [
            (moment.index, request.role, [(name, share(text)) for name, text in _parts(request)])
            for moment, request in transcript.each(t.ModelRequested)
        ],
        "diffs": _diffs(folder, attempt),
    }


def _within(folder: Path, name: str) -> Path | None:
    """Only the output folder is redacted, so a link or a path that leaves it must not be followed."""
    file = (folder / name).resolve()
    return file if file.is_relative_to(folder) else None


def _detail(row: timeline.Row) -> str:
    return "" if row.kind == "model-requested" else clip(row.detail, FOLDED_TEXT)


def _steps(transcript: Transcript, attempt: ReportedVerdict) -> list[int]:
    """Each event's step, or 0 for none. Steps cannot be counted past a cut, but a finding knows its own."""
    cut = next((m.index for m in transcript.moments if is_cut_mark(m.event)), len(transcript.moments))
    steps = [moment.step if moment.thread and moment.index < cut else 0 for moment in transcript.moments]
    for finding in attempt.findings:
        if finding.step and finding.event is not None and 0 <= finding.event < len(steps):
            steps[finding.event] = finding.step
    return steps


def _actions(transcript: Transcript, values: dict[str, str]) -> Iterator[tuple[int, int | None, str, int]]:
    """What attempts are compared by: each call or end of a run, its result, its kind and its arguments."""
    drawn = sorted((v for v in values.items() if len(v[1]) >= SHORTEST_VALUE), key=lambda v: -len(v[1]))
    results: dict[tuple[str, str], deque[int]] = defaultdict(deque)
    for moment, result in transcript.each(t.ToolReturned):
        results[result.thread, result.call].append(moment.index)
    for moment in transcript.moments:
        if isinstance(moment, Call) and isinstance(called := moment.event, t.ToolCalled):
            arguments = json.dumps(moment.arguments, sort_keys=True, ensure_ascii=False)
            for name, value in drawn:
                arguments = arguments.replace(value, name)
            own = results[called.thread, called.call]
            kind = f"{moment.thread} {moment.tool} {moment.ok}"
            yield moment.index, own.popleft() if own else None, kind, crc32(arguments.encode())
        elif isinstance(moment.event, t.RunEnded):
            yield moment.index, None, f"{moment.thread} {moment.event.outcome}", 0


def _parts(request: t.ModelRequested) -> Iterator[tuple[str, str]]:
    if request.system:
        yield "System prompt", request.system
    if request.tools:
        yield "Tools", ", ".join(request.tools)
    yield from (("Tool result", result) for result in request.results)
    yield from (("Message", prompt) for prompt in request.prompts)


def _diffs(folder: Path, attempt: ReportedVerdict) -> list[str]:
    file = _within(folder, diff_beside(str(attempt.trace_file)))
    if not (file and file.is_file()):
        return []
    with file.open("rb") as opened:
        return [part for part in FILE_START.split(opened.read(DIFF_BYTES).decode(errors="replace")) if part]
