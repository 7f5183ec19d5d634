"""One attempt as a timeline in plain text. Evidence is private, so whatever is read is redacted first."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

from turnproof.errors import UsageError
from turnproof.evidence import artifacts
from turnproof.evidence.folder import TRACE_FILE
from turnproof.evidence.saved import SavedAttempt, read_trace, saved_in
from turnproof.redaction.collect import Secrets
from turnproof.redaction.publish import publishable
from turnproof.reports import timeline
from turnproof.reports.explanation import explain, status_line
from turnproof.reports.recovery import locate, recover
from turnproof.reports.report import REPORT
from turnproof.verdict import Verdict

BOOKKEEPING = ("model-requested", "model-responded", "step-started", "watched")


class Showable(NamedTuple):
    """`trace` is a file, or an attempt's evidence folder."""

    name: str
    verdict: Verdict | None
    trace: Path | None


def show(path: Path, wanted: str, *, full: bool) -> Iterator[str]:
    """The lines for the attempt whose name holds `wanted`. One that did not pass is preferred."""
    choices = _attempts(path)
    name, verdict, file = _choose(choices, wanted)
    trace = read_trace(file) if file else []
    secrets = SavedAttempt(file, verdict).secrets() if file and file.is_dir() else Secrets()
    redactor = secrets.with_trace(trace).redactor()
    verdict = verdict and publishable(verdict, redactor, artifacts.VERDICT)

    yield f"{name}  {status_line(verdict) if verdict else 'no verdict'}\n"
    findings = verdict.own_findings if verdict else []
    for row in timeline.rows([publishable(event, redactor, artifacts.EVENT) for event in trace]):
        broken = [finding.check for finding in findings if finding.event == row.event]
        if row.kind in BOOKKEEPING and not (full or broken):
            continue
        mark = ">" if broken else "!" if row.bad else " "
        yield f"{mark}{row.time:8.3f} s  {row.thread or '-':>2}  {row.title}"
        if row.detail and (full or broken):
            yield indent(row.detail, " " * 19)
        if broken:
            yield f"{' ' * 17}^ fails {', '.join(broken)}"
    if verdict:
        yield "\n".join(["", *explain(verdict)])
    if len(choices) > 1:
        yield f"\nThis is one of {len(choices)} attempts. To see another, add a part of its name."


def _attempts(path: Path) -> list[Showable]:
    if path.is_file() and path.name not in (REPORT, TRACE_FILE):
        return [Showable(path.stem, None, path)]
    folder = path.parent if path.is_file() else path
    if kept := saved_in(folder):
        return [Showable(attempt.name, attempt.verdict, attempt.folder) for attempt in kept]
    folder = locate(folder)
    attempts = recover(folder).attempts
    return [Showable(a.name, a, folder / a.trace_file if a.trace_file else None) for a in attempts]


def _choose(choices: Sequence[Showable], wanted: str) -> Showable:
    matching = [c for c in choices if c.name.endswith(wanted)] or [c for c in choices if wanted in c.name]
    if not matching:
        names = "".join(f"\n  {choice.name}" for choice in choices[:20])
        raise UsageError(f"No attempt's name holds {wanted!r}. There are {len(choices)}:{names}")
    return min(matching, key=lambda choice: bool(choice.verdict and choice.verdict.status == "passed"))
