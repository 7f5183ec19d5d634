"""A folder of artifacts: what may enter it, and how much. All of it is safe to upload."""

import re
from collections.abc import Callable
from pathlib import Path

from turnproof.disk import write_atomically
from turnproof.errors import UsageError
from turnproof.evidence.artifacts import TIGHT, VERDICT, excerpt
from turnproof.evidence.diffs import DIFF_BYTES, published_diff
from turnproof.evidence.folder import evidence_root
from turnproof.evidence.names import diff_beside, file_name, new_invocation
from turnproof.redaction.publish import publishable
from turnproof.redaction.redact import Redactor
from turnproof.reports import junit, page, summary
from turnproof.reports.history import BASELINE
from turnproof.reports.report import REPORT, Report, ReportedVerdict
from turnproof.trace import Trace
from turnproof.verdict import Planned, Status

JOURNAL = "verdicts.jsonl"
SUMMARY = "summary.md"

VERDICT_BYTES = 64 * 2**10
TRACE_BYTES = 2**20
LEAST_TRACE_BYTES = 16 * 2**10
INVOCATION_BYTES = 128 * 2**20
SCAN_BYTES = 2**20

NO_ROOM = "The trace is not among the artifacts, which reached their size limit. The evidence has it."
INCOMPLETE = "Some artifacts could not be written"
TRACE_LOST = "The trace could not be written."
_TRACE_FILE = re.compile(r"traces/[\w-]{1,200}\.jsonl", re.ASCII)
_NOT_SCANNED = {*Planned.model_fields, "evidence_dir", "trace_file", "invocation"}


class ArtifactFolder:
    """A subfolder of --out, by default with a new name. `problems` tells of the writes that failed."""

    def __init__(self, out: Path, name: str | None = None) -> None:
        if evidence_root().resolve().is_relative_to(out.resolve()):
            raise UsageError(
                f"--out {out} holds the private evidence in {evidence_root()}, so it is not safe to upload. "
                "Name another folder, or set XDG_STATE_HOME."
            )
        try:
            self.path = out.absolute() / name if name else new_invocation(out.absolute())
            (self.path / "traces").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise unwritable(out, error) from None
        self.problems: list[str] = []
        self._used = 0

    def room(self, status: Status) -> int:
        """Bytes for the next trace. Passes may fill only half, and each trace gets less as room runs out."""
        share = ((INVOCATION_BYTES // 2 if status == "passed" else INVOCATION_BYTES) - self._used) // 16
        return min(TRACE_BYTES, share) if share >= LEAST_TRACE_BYTES else 0

    def add(self, attempt: ReportedVerdict, number: int, trace: Trace, redactor: Redactor) -> ReportedVerdict:
        """Publish an attempt's trace. Returns its verdict as it may be published."""
        attempt = self.admit(attempt, redactor)
        if not trace:
            return without_trace(attempt)
        if not (room := self.room(attempt.status)):
            return without_trace(attempt, NO_ROOM)
        kept = excerpt(trace, redactor, room, [f.event for f in attempt.findings if f.event is not None])
        findings = tuple(f.model_copy(update={"event": kept.index(f.event)}) for f in attempt.findings)
        diff = published_diff(Path(attempt.evidence_dir), redactor, room) if attempt.evidence_dir else b""
        return self.attach(
            attempt.model_copy(update={"findings": findings}), number, kept.data, diff, redactor
        )

    def admit(self, attempt: ReportedVerdict, redactor: Redactor) -> ReportedVerdict:
        """The verdict redacted, bounded and scanned once more."""
        for bounds in (VERDICT, TIGHT) if self.room("failed") else (TIGHT,):
            safe = publishable(attempt, redactor, bounds)
            text = safe.model_dump_json(exclude=_NOT_SCANNED)
            if (size := len(text.encode())) <= VERDICT_BYTES:
                break
        self._used += size
        if cut := len(attempt.findings) - len(safe.findings):
            safe = safe.model_copy(update={"notes": (*safe.notes, f"[… {cut} more findings cut …]")})
        return _withheld(safe, "verdict") if redactor.reveals(text) else safe

    def attach(
        self, attempt: ReportedVerdict, number: int, trace: bytes, diff: bytes, redactor: Redactor
    ) -> ReportedVerdict:
        """Scan a redacted trace and diff once more, and save them as the attempt's."""
        if redactor.reveals(trace.decode(errors="replace")):
            return _withheld(attempt, "trace")
        if diff and redactor.reveals(diff.decode(errors="replace")):
            diff = "[… withheld, since it still held a secret after redaction …]\n".encode()
        name = f"traces/{file_name(number, attempt)}.jsonl"
        try:
            write_atomically(self.path / name, trace)
            if diff:
                (self.path / "diffs").mkdir(exist_ok=True)
                write_atomically(self.path / diff_beside(name), diff)
        except OSError as error:
            self.failed(error)
            return without_trace(attempt, TRACE_LOST)
        self._used += len(trace) + len(diff)
        return attempt.model_copy(update={"trace_file": name})

    def copy(
        self, attempt: ReportedVerdict, source: Path, number: int, redactor: Redactor
    ) -> ReportedVerdict:
        """Publish an attempt of another output folder. It may be downloaded, so it is not trusted."""
        attempt = self.admit(attempt, redactor)
        if not attempt.trace_file:
            return attempt
        lost = "The trace was not among the shard's artifacts."
        trace, diff = source / attempt.trace_file, source / diff_beside(attempt.trace_file)
        try:
            if not (_TRACE_FILE.fullmatch(attempt.trace_file) and _is_own_file(trace)):
                return without_trace(attempt, lost)
            if trace.stat().st_size > self.room(attempt.status):
                return without_trace(attempt, NO_ROOM)
            has_diff = _is_own_file(diff) and diff.stat().st_size <= DIFF_BYTES
            contents = trace.read_bytes(), diff.read_bytes() if has_diff else b""
        except OSError:
            return without_trace(attempt, lost)
        return self.attach(attempt, number, *contents, redactor)

    def failed(self, error: OSError) -> None:
        if (problem := _incomplete(self.path, error)) not in self.problems:
            self.problems.append(problem)


def _is_own_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and not path.parent.is_symlink()


def without_trace(attempt: ReportedVerdict, *why: str) -> ReportedVerdict:
    findings = tuple(finding.model_copy(update={"event": None}) for finding in attempt.findings)
    return attempt.model_copy(update={"trace_file": None, "notes": attempt.notes + why, "findings": findings})


def _withheld(attempt: ReportedVerdict, artifact: str) -> ReportedVerdict:
    message = f"Its {artifact} still held a secret after redaction, and is withheld. See the evidence."
    error = ReportedVerdict.error(attempt, "harness", message, invocation=attempt.invocation)
    kept = ("evidence_dir", "validation_outcome", "duration", "usage", "cost", "rerun", "criteria")
    return error.model_copy(update={name: getattr(attempt, name) for name in kept})


def publish(report: Report, folder: Path, redactor: Redactor, *, keep_baseline: bool = False) -> Report:
    """Write every report. If one fails, the others and the returned one say so, and are not green."""
    if problems := _write(report, folder, redactor, keep_baseline):
        report = report.replacing(problems=tuple(dict.fromkeys((*report.problems, *problems))))
        _write(report, folder, redactor, keep_baseline)
    return report


def _write(report: Report, folder: Path, redactor: Redactor, keep_baseline: bool) -> list[str]:
    renderers: dict[str, Callable[[], bytes]] = {
        REPORT: lambda: report.model_dump_json().encode(),
        junit.JUNIT: lambda: junit.render(report),
        SUMMARY: lambda: summary.render(report).encode(),
        page.PAGE: lambda: page.render(report, folder),
    }
    if report.baseline is not None and not (keep_baseline or (report.shard and report.shard.of > 1)):
        renderers[BASELINE] = lambda: report.next_baseline.model_dump_json().encode()
    names = " ".join(
        [*(p.name for p in report.plan.attempts), *(a.evidence_dir or "" for a in report.attempts)]
    )
    problems = []
    for name, render in renderers.items():
        try:
            if _reveals(data := render(), redactor, names):
                problems.append(f"{name} still held a secret after redaction, and is withheld.")
            else:
                write_atomically(folder / name, data)
        except OSError as error:
            problems.append(_incomplete(folder, error))
    return problems


def _reveals(data: bytes, redactor: Redactor, names: str) -> bool:
    """In overlapping parts, since a scan takes several times the memory of its text."""
    parts = (data[start : start + SCAN_BYTES + 1024] for start in range(0, len(data), SCAN_BYTES))
    return any(redactor.reveals(part.decode(errors="replace"), names) for part in parts)


def unwritable(out: Path, error: OSError) -> UsageError:
    return UsageError(f"Cannot write to --out {out}: {error.strerror}. Name a writable folder.")


def _incomplete(folder: Path, error: OSError) -> str:
    return f"{INCOMPLETE} to {folder}: {error.strerror}."
