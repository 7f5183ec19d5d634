"""Finds what an invocation saved, even if it was killed or its disk was full."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from turnproof.errors import UsageError
from turnproof.evidence.folder import PLAN_FILE, evidence_root
from turnproof.evidence.project import commit_of
from turnproof.evidence.saved import read_trace, saved_in
from turnproof.redaction.assignments import to_publish
from turnproof.redaction.collect import Secrets
from turnproof.reports.folder import INCOMPLETE, JOURNAL, TRACE_LOST, ArtifactFolder, publish
from turnproof.reports.history import BASELINE
from turnproof.reports.report import REPORT, Report, ReportedVerdict


class Earlier(NamedTuple):
    """An invocation that is resumed."""

    report: Report
    folder: Path


def rebuild(folder: Path, out: Path) -> tuple[Report, Path]:
    """Write an invocation's reports again, with whatever only its evidence has. Returns their folder too.

    `folder` holds its artifacts. If it is its evidence, the artifacts go under `out`.
    """
    if (folder / PLAN_FILE).is_file():
        evidence, report = folder.absolute(), Report.read(folder / PLAN_FILE)
        artifacts = ArtifactFolder(out, report.invocation)
    else:
        folder = locate(folder).resolve()
        report = recover(folder)
        evidence = evidence_root() / Path(report.invocation).name
        if not (evidence / PLAN_FILE).is_file():
            return _republish(report, folder), folder
        artifacts = ArtifactFolder(folder.parent, folder.name)
    saved = {attempt.verdict.name: attempt for attempt in saved_in(evidence) if attempt.verdict}
    known = {attempt.name for attempt in report.attempts}
    added = [kept.verdict for name, kept in saved.items() if kept.verdict and name not in known]
    attempts = [*report.attempts, *(ReportedVerdict.error(verdict, "missing", "") for verdict in added)]
    for index, attempt in enumerate(attempts):
        if (kept := saved.get(attempt.name)) and (not attempt.evidence_dir or TRACE_LOST in attempt.notes):
            trace = read_trace(kept.folder)
            verdict = ReportedVerdict.model_validate(vars(kept.verdict) | {"invocation": report.invocation})
            attempts[index] = artifacts.add(
                verdict, index + 1, trace, to_publish(trace, kept.secrets()).redactor()
            )
    others = [problem for problem in report.problems if not problem.startswith(INCOMPLETE)]
    commits = tuple(dict.fromkeys(filter(None, (*report.commits, commit_of(evidence)))))
    report = report.replacing(
        attempts=tuple(attempts), commits=commits, problems=(*others, *artifacts.problems)
    )
    return _republish(report, artifacts.path), artifacts.path


def _republish(report: Report, folder: Path) -> Report:
    """While the verdicts are the same, the baseline stays, since a change may have been accepted in it."""
    is_same = False
    with suppress(UsageError):
        is_same = [a.status for a in Report.read(folder / REPORT).attempts] == [
            a.status for a in report.attempts
        ]
    keep = is_same and (folder / BASELINE).is_file()
    return publish(report, folder, Secrets().redactor(), keep_baseline=keep)


def recover(folder: Path) -> Report:
    """All that an invocation saved. An attempt without a whole saved verdict stays an error."""
    journal = folder / JOURNAL
    if not journal.is_file():
        return Report.read(folder / REPORT)
    first, *lines = journal.read_bytes().split(b"\n")
    try:
        report = Report.read(folder / REPORT)
    except UsageError:
        report = Report.parse(first, journal)
    saved = {}
    for line in lines:
        with suppress(ValidationError):
            attempt = ReportedVerdict.model_validate_json(line)
            saved[attempt.name] = attempt
    # Attempts that were added in doubt are not on the journal's first line.
    return report.replacing(attempts=tuple(({a.name: a for a in report.attempts} | saved).values()))


def to_resume(folder: Path, out: Path) -> Earlier:
    """The invocation in a folder, or else the last one that has resumed it, beside it or under `out`."""
    folder = locate(folder).resolve()
    name = recover(folder).invocation
    for journal in sorted({*folder.parent.glob(f"*/{JOURNAL}"), *out.glob(f"*/{JOURNAL}")}, key=_name):
        with suppress(UsageError, OSError), journal.open("rb") as lines:
            if _name(journal) > name and name in Report.parse(lines.readline(), journal).resumes:
                folder = journal.parent.resolve()
    report = recover(folder)
    if not (folder / REPORT).is_file() or any(problem.startswith(INCOMPLETE) for problem in report.problems):
        report, folder = rebuild(folder, out)  # A verdict may have reached only the evidence.
    return Earlier(report, folder)


def _name(journal: Path) -> str:
    return journal.parent.name


def invocations_in(folder: Path) -> list[Path]:
    """The output folders: this one, or else those under it."""
    if (folder / REPORT).is_file() or (folder / JOURNAL).is_file():
        return [folder]
    return [file.parent for name in (REPORT, JOURNAL) for file in folder.rglob(name)]


def locate(folder: Path) -> Path:
    """An invocation's folder: this one, or else the newest one under it."""
    if not (found := invocations_in(folder)):
        raise UsageError(
            f"{folder} holds no {REPORT} or {JOURNAL}. Name a folder that `turnproof run` wrote."
        )
    return max(found, key=lambda path: path.name)
