"""An invocation's artifacts. Each verdict is saved as it comes, so that a killed invocation loses none.

The journal's first line is a report in which every attempt is missing; each later line is an attempt.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from turnproof.errors import Cause
from turnproof.evidence.folder import PLAN_FILE
from turnproof.evidence.project import commit_of
from turnproof.redaction.redact import Redactor
from turnproof.reports.folder import INCOMPLETE, JOURNAL, ArtifactFolder, publish, unwritable
from turnproof.reports.history import Baseline
from turnproof.reports.recovery import Earlier
from turnproof.reports.report import Report, ReportedVerdict, Shard
from turnproof.text import clip
from turnproof.trace import Trace
from turnproof.verdict import Plan, Planned, Verdict


class Output:
    """`attempts` is this invocation's share of the plan; by default, all of it.

    Its folder has the name of the `evidence` folder, which keeps the plan too. The passes and failures of
    an `earlier` invocation are copied, and only its errors are waited for.
    """

    def __init__(
        self,
        out: Path,
        plan: Plan,
        *,
        shard: tuple[int, int] | None = None,
        attempts: Sequence[Planned] | None = None,
        redactor: Redactor,
        evidence: Path | None = None,
        baseline: Baseline | None = None,
        earlier: Earlier | None = None,
    ) -> None:
        self._folder = ArtifactFolder(out, evidence.name if evidence else None)
        self.path = self._folder.path
        self.problems = self._folder.problems
        self._redactor = redactor
        self._evidence = evidence
        self._planned: dict[str, tuple[int, Planned]] = {}
        self._recorded: dict[str, ReportedVerdict] = {}
        self._earlier_errors: dict[str, str] = {}
        share = Shard(index=shard[0], of=shard[1]) if shard else None
        self._blank = Report(
            invocation=self.path.name, shard=share, attempts=(), plan=plan, baseline=baseline
        )
        if earlier:
            self._take_over(earlier)
        else:
            self._expect(plan.attempts if attempts is None else attempts)
        blank = self._report("missing").model_dump_json(exclude_computed_fields=True)
        try:
            self._save(blank)
        except OSError as error:
            raise unwritable(out, error) from None
        if evidence:
            with suppress(OSError):  # The attempts report a full disk.
                (evidence / PLAN_FILE).write_text(blank, encoding="utf-8")

    @property
    def waiting(self) -> list[Planned]:
        """The attempts that have no verdict yet."""
        return [planned for name, (_, planned) in self._planned.items() if name not in self._recorded]

    def add_where_in_doubt(self) -> list[Planned]:
        """Expect more attempts of each cell that the baseline leaves in doubt. Returns them."""
        added = self._report("missing").decision.wanted if self._blank.baseline else []
        self._expect(added)
        return added

    def record(
        self,
        verdict: Verdict,
        trace: Trace = (),
        redactor: Redactor | None = None,
        *,
        command: str | None = None,
        criteria: bool = False,
    ) -> Verdict:
        """Publish one attempt, and return its verdict as published. `redactor` knows its own secrets too."""
        if verdict.name in self._recorded or verdict.name not in self._planned:
            raise ValueError(f"{verdict.name} already has a verdict, or is not this invocation's to run.")
        notes = (*verdict.notes, *filter(None, [self._earlier_errors.get(verdict.name)]))
        more = {"invocation": self.path.name, "command": command, "criteria": criteria, "notes": notes}
        attempt = ReportedVerdict.model_validate(vars(verdict) | more)
        number, _ = self._planned[verdict.name]
        attempt = self._folder.add(attempt, number, trace, redactor or self._redactor)
        self._recorded[verdict.name] = attempt
        try:
            self._save(attempt.model_dump_json())
        except OSError as error:
            self._folder.failed(error)
        return attempt

    def finish(self, unfinished: Cause = "missing") -> Report:
        """Write the reports. An attempt that has no verdict is an error with this cause."""
        commits = filter(None, (*self._blank.commits, self._evidence and commit_of(self._evidence)))
        report = self._report(unfinished).replacing(commits=tuple(dict.fromkeys(commits)))
        return publish(report, self.path, self._redactor)

    def _expect(self, attempts: Sequence[Planned]) -> None:
        for planned in attempts:
            self._planned.setdefault(planned.name, (len(self._planned) + 1, planned))

    def _take_over(self, earlier: Earlier) -> None:
        report, of_cell = earlier.report, {planned.cell: planned for planned in self._blank.plan.attempts}
        graded = {(a.cell, a.repeat) for a in report.attempts if a.status != "error"}
        for attempt in report.attempts:
            if attempt.status != "error":
                self._expect([attempt])
                self._recorded[attempt.name] = self._folder.copy(
                    attempt, earlier.folder, len(self._planned), self._redactor
                )
            elif (attempt.cell, attempt.repeat) not in graded:
                self._expect([planned := of_cell[attempt.cell].repeated(attempt.repeat)])
                if not attempt.is_unreported and attempt.cause != "interrupted":
                    note = f"Before it was resumed, this was the error {attempt.cause}: {attempt.message}"
                    self._earlier_errors[planned.name] = clip(note, 400)
        resumes = (*report.resumes, report.invocation, *(attempt.invocation for attempt in report.attempts))
        self._blank = self._blank.replacing(
            resumes=tuple(dict.fromkeys(resumes)),
            commits=report.commits,
            problems=tuple(problem for problem in report.problems if not problem.startswith(INCOMPLETE)),
        )

    def _report(self, cause: Cause) -> Report:
        message = "The invocation ended before this attempt had a verdict."
        attempts = tuple(
            self._recorded.get(name)
            or ReportedVerdict.error(planned, cause, message, invocation=self.path.name)
            for name, (_, planned) in self._planned.items()
        )
        return self._blank.replacing(attempts=attempts, problems=(*self._blank.problems, *self.problems))

    def _save(self, line: str) -> None:
        with (self.path / JOURNAL).open("ab") as journal:
            journal.write(f"{line}\n".encode())
