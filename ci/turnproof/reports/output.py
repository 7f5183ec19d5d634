"""An invocation's artifacts. Each verdict is saved as it comes, so that a killed invocation loses none.

The journal's first line is a report in which every attempt is missing; each later line is an attempt.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from turnproof.errors import Cause
from turnproof.evidence.folder import PLAN_FILE
from turnproof.redaction.redact import Redactor
from turnproof.reports.folder import JOURNAL, ArtifactFolder, publish, unwritable
from turnproof.reports.report import Report, ReportedVerdict, Shard
from turnproof.trace import Trace
from turnproof.verdict import Plan, Planned, Verdict


class Output:
    """`attempts` is this invocation's share of the plan; by default, all of it.

    Its folder has the name of the `evidence` folder, which keeps the plan too.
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
    ) -> None:
        self._folder = ArtifactFolder(out, evidence.name if evidence else None)
        self.path = self._folder.path
        self.problems = self._folder.problems
        self._redactor = redactor
        self._planned = plan.attempts if attempts is None else attempts
        self._numbers = {planned.name: number for number, planned in enumerate(self._planned, 1)}
        self._recorded: dict[str, ReportedVerdict] = {}
        share = Shard(index=shard[0], of=shard[1]) if shard else None
        self._blank = Report(invocation=self.path.name, shard=share, attempts=(), plan=plan)
        blank = self._report("missing").model_dump_json(exclude_computed_fields=True)
        try:
            self._save(blank)
        except OSError as error:
            raise unwritable(out, error) from None
        if evidence:
            with suppress(OSError):  # The attempts report a full disk.
                (evidence / PLAN_FILE).write_text(blank, encoding="utf-8")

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
        if verdict.name in self._recorded or verdict.name not in self._numbers:
            raise ValueError(f"{verdict.name} already has a verdict, or is not this invocation's to run.")
        redactor = redactor or self._redactor
        more = {"invocation": self.path.name, "command": command, "criteria": criteria}
        attempt = ReportedVerdict.model_validate(vars(verdict) | more)
        attempt = self._folder.add(attempt, self._numbers[verdict.name], trace, redactor)
        self._recorded[verdict.name] = attempt
        try:
            self._save(attempt.model_dump_json())
        except OSError as error:
            self._folder.failed(error)
        return attempt

    def finish(self, unfinished: Cause = "missing") -> Report:
        """Write the reports. An attempt that has no verdict is an error with this cause."""
        return publish(self._report(unfinished), self.path, self._redactor)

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
