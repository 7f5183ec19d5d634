"""One attempt as a timeline in plain text. Evidence is private, so whatever is read is redacted first."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from turnproof.documents import Place
from turnproof.errors import UsageError
from turnproof.evidence import artifacts
from turnproof.evidence.folder import TRACE_FILE
from turnproof.evidence.saved import SavedAttempt, read_trace, saved_in
from turnproof.redaction.assignments import to_publish
from turnproof.redaction.collect import Secrets
from turnproof.redaction.publish import publishable
from turnproof.redaction.redact import Redactor
from turnproof.reports import timeline
from turnproof.reports.explanation import explain, status_line
from turnproof.reports.recovery import invocations_in, locate, recover
from turnproof.reports.report import REPORT
from turnproof.trace import Trace
from turnproof.verdict import Verdict

BOOKKEEPING = ("model-requested", "model-responded", "step-started", "watched")


class Showable(NamedTuple):
    """`trace` is a file, or an attempt's evidence folder."""

    name: str
    verdict: Verdict | None
    trace: Path | None


class Opened(NamedTuple):
    """An attempt or a session, chosen from `among` so many. Only its names are redacted.

    A session has `places`: where each event is in its files.
    """

    name: str
    agent: str
    model: str
    verdict: Verdict | None
    trace: Trace
    redactor: Redactor
    among: int
    places: Sequence[Place] = ()


def show(opened: Opened, *, full: bool) -> Iterator[str]:
    redactor = opened.redactor
    verdict = opened.verdict and publishable(opened.verdict, redactor, artifacts.VERDICT)
    routine = (*BOOKKEEPING, "attempt-started", "agent-ready") if opened.places else BOOKKEEPING
    if opened.places:
        yield f"{opened.name}  a session of {opened.agent} on {opened.model}\n"
    else:
        yield f"{opened.name}  {status_line(verdict) if verdict else 'no verdict'}\n"
    findings = verdict.own_findings if verdict else []
    for row in timeline.rows([publishable(event, redactor, artifacts.EVENT) for event in opened.trace]):
        broken = [finding.check for finding in findings if finding.event == row.event]
        if row.kind in routine and not (full or broken):
            continue
        mark = ">" if broken else "!" if row.bad else " "
        line = (
            f"  line {opened.places[row.event].line:<5}" if opened.places and opened.places[-1].line else ""
        )
        yield f"{mark}{row.time:8.3f} s{line}  {row.thread or '-':>2}  {row.title}"
        if row.detail and (full or broken):
            yield indent(row.detail, " " * 19)
        if broken:
            yield f"{' ' * 17}^ fails {', '.join(broken)}"
    if verdict:
        yield "\n".join(["", *explain(verdict)])
    if opened.among > 1:
        kind = "sessions" if opened.places else "attempts"
        yield f"\nThis is one of {opened.among} {kind}. To see another, add a part of its name."


def open_attempt(choices: Sequence[Showable], wanted: str) -> Opened:
    """The attempt whose name holds `wanted`. One that did not pass is preferred."""
    matching = [c for c in choices if c.name.endswith(wanted)] or [c for c in choices if wanted in c.name]
    if not matching:
        raise unmatched(wanted, [choice.name for choice in choices])
    name, verdict, file = min(matching, key=lambda c: bool(c.verdict and c.verdict.status == "passed"))
    trace = read_trace(file) if file else []
    secrets = SavedAttempt(file, verdict).secrets() if file and file.is_dir() else Secrets()
    agent, model = (verdict.agent, verdict.model) if verdict else ("unknown", "unknown")
    return Opened(name, agent, model, verdict, trace, to_publish(trace, secrets).redactor(), len(choices))


def unmatched(wanted: str, names: Sequence[str]) -> UsageError:
    listed = "".join(f"\n  {name}" for name in names[:20])
    return UsageError(f"No attempt's name holds {wanted!r}. There are {len(names)}:{listed}")


def holds_attempts(folder: Path) -> bool:
    return bool(saved_in(folder) or invocations_in(folder))


def attempts_in(path: Path) -> list[Showable]:
    if path.is_file() and path.name not in (REPORT, TRACE_FILE):
        return [Showable(path.stem, None, path)]
    folder = path.parent if path.is_file() else path
    if kept := saved_in(folder):
        return [Showable(attempt.name, attempt.verdict, attempt.folder) for attempt in kept]
    folder = locate(folder)
    attempts = recover(folder).attempts
    return [Showable(a.name, a, folder / a.trace_file if a.trace_file else None) for a in attempts]
