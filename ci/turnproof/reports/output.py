"""An invocation's artifacts. Each verdict is saved as it comes, so that a killed invocation loses none.

The journal's first line is a report in which every attempt is missing; each later line is an attempt.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from turnproof.errors import Cause, UsageError
from turnproof.evidence.artifacts import excerpt
from turnproof.redaction.redact import Redactor
from turnproof.reports.folder import JOURNAL, NO_ROOM, ArtifactFolder, publish, unwritable, without_trace
from turnproof.reports.report import REPORT, Report, ReportedVerdict, Shard
from turnproof.trace import Trace
from turnproof.verdict import Plan, Planned, Verdict


class Output:
    """`attempts` is this invocation's share of the plan; by default, all of it."""

    def __init__(
        self,
        out: Path,
        plan: Plan,
        *,
        shard: tuple[int, int] | None = None,
        attempts: Sequence[Planned] | None = None,
        redactor: Redactor,
    ) -> None:
        self._folder = ArtifactFolder(out)
        self.path = self._folder.path
        self._redactor = redactor
        self._planned = plan.attempts if attempts is None else attempts
        self._numbers = {planned.name: number for number, planned in enumerate(self._planned, 1)}
        self._recorded: dict[str, ReportedVerdict] = {}
        share = Shard(index=shard[0], of=shard[1]) if shard else None
        self._blank = Report(invocation=self.path.name, shard=share, attempts=(), plan=plan)
        try:
            self._save(self._report("missing").model_dump_json(exclude_computed_fields=True))
        except OSError as error:
            raise unwritable(out, error) from None

    def record(self, verdict: Verdict, trace: Trace = (), redactor: Redactor | None = None) -> Verdict:
        """Publish one attempt, and return its verdict as published. `redactor` knows its own secrets too."""
        if verdict.name in self._recorded or verdict.name not in self._numbers:
            raise ValueError(f"{verdict.name} already has a verdict, or is not this invocation's to run.")
        redactor = redactor or self._redactor
        attempt = ReportedVerdict.model_validate(vars(verdict) | {"invocation": self.path.name})
        attempt = self._with_trace(self._folder.admit(attempt, redactor), trace, redactor)
        self._recorded[verdict.name] = attempt
        try:
            self._save(attempt.model_dump_json())
        except OSError as error:
            self._folder.failed(error)
        return attempt

    def finish(self, unfinished: Cause = "missing") -> Report:
        """Write the reports. An attempt that has no verdict is an error with this cause."""
        return publish(self._report(unfinished), self.path, self._redactor)

    def _with_trace(self, attempt: ReportedVerdict, trace: Trace, redactor: Redactor) -> ReportedVerdict:
        if not trace:
            return without_trace(attempt)
        if not (room := self._folder.room(attempt.status)):
            return without_trace(attempt, NO_ROOM)
        kept = excerpt(trace, redactor, room, [f.event for f in attempt.findings if f.event is not None])
        findings = tuple(f.model_copy(update={"event": kept.index(f.event)}) for f in attempt.findings)
        attempt = attempt.model_copy(update={"findings": findings})
        return self._folder.attach(attempt, self._numbers[attempt.name], kept.data, redactor)

    def _report(self, cause: Cause) -> Report:
        message = "The invocation ended before this attempt had a verdict."
        attempts = tuple(
            self._recorded.get(planned.name)
            or ReportedVerdict.error(planned, cause, message, invocation=self.path.name)
            for planned in self._planned
        )
        return self._blank.replacing(attempts=attempts, problems=tuple(self._folder.problems))

    def _save(self, line: str) -> None:
        with (self.path / JOURNAL).open("ab") as journal:
            journal.write(f"{line}\n".encode())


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
    return report.replacing(attempts=tuple(saved.get(attempt.name, attempt) for attempt in report.attempts))


def locate(folder: Path) -> Path:
    """An invocation's folder: this one, or else the newest one under it."""
    if (folder / REPORT).is_file() or (folder / JOURNAL).is_file():
        return folder
    found = [file.parent for name in (REPORT, JOURNAL) for file in folder.rglob(name)]
    if not found:
        raise UsageError(
            f"{folder} holds no {REPORT} or {JOURNAL}. Name a folder that `turnproof run` wrote."
        )
    return max(found, key=lambda path: path.name)
