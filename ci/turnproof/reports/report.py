"""report.json: a plan, what became of its attempts, and the exit code that follows."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ValidationError, computed_field

from turnproof.errors import Exit, UsageError, newer_format
from turnproof.records import Record
from turnproof.reports import statistics
from turnproof.reports.arms import ComparedArm, compare_arms
from turnproof.verdict import CellKey, Plan, Status, Verdict

REPORT = "report.json"
LARGEST_REPORT = 256 * 2**20


class ReportedVerdict(Verdict):
    """A verdict in a report. `rerun` counts the earlier invocations that ran the same planned attempt.

    `command` repeats an attempt that did not pass. `criteria` says whether its scenario had any.
    """

    invocation: str = ""
    rerun: int = 0
    command: str | None = None
    criteria: bool = False

    @property
    def name(self) -> str:
        """Unique within a report."""
        return f"{super().name} (re-run {self.rerun})" if self.rerun else super().name


class Shard(Record):
    index: int
    of: int


class Counts(Record):
    """`forgiven` are those of the `failed` whose cell met its minimum pass rate."""

    total: int
    passed: int
    failed: int
    errors: int
    forgiven: int = 0

    @classmethod
    def of(cls, statuses: Iterable[Status], forgiven: int = 0) -> Self:
        n = Counter(statuses)
        return cls(
            total=n.total(), passed=n["passed"], failed=n["failed"], errors=n["error"], forgiven=forgiven
        )

    def __str__(self) -> str:
        parts = [f"{self.passed} passed"]
        if self.failed:
            within = f" ({self.forgiven} within a minimum pass rate)" if self.forgiven else ""
            parts.append(f"{self.failed} failed{within}")
        if self.errors:
            parts.append(f"{self.errors} error{'s' * (self.errors > 1)}")
        return f"{', '.join(parts)} of {self.total}"


class Report(Record):
    """`plan` is the whole plan, and `attempts` only the share of a `shard`.

    `problems` belong to no attempt, such as a damaged shard or a full disk. A report with one is never green.
    """

    schema_version: Literal[1] = 1
    invocation: str = ""
    shard: Shard | None = None
    problems: tuple[str, ...] = ()
    attempts: tuple[ReportedVerdict, ...]
    plan: Plan

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a report.json. Raises UsageError when it cannot be trusted."""
        return cls.parse(read_bounded(path), path)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        try:
            return cls.model_validate_json(data)
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("schemaVersion",):
                raise newer_format(path) from None
            where = "".join(f"{part}: " for part in first["loc"])
            raise UsageError(f"{path} is damaged, or is not a report ({where}{first['msg']}).") from None

    def replacing(self, **changes: Any) -> Self:
        """A changed copy. `model_copy` would carry the cached counts over."""
        return type(self)(**{name: getattr(self, name) for name in type(self).model_fields} | changes)

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def plan_id(self) -> str:
        """The same for every shard of a plan, whenever and wherever it runs."""
        lines = sorted(f"{p.name} {p.rehearsal} {p.min_pass_rate}" for p in self.plan.attempts)
        return hashlib.sha256("\n".join(lines).encode()).hexdigest()[:16]

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def counts(self) -> Counts:
        return Counts.of((a.status for a in self.attempts), sum(map(self.forgives, self.attempts)))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def exit_code(self) -> Exit:
        if self.counts.failed > self.counts.forgiven:
            return Exit.FAILED
        if self.counts.errors or self.problems or not (self.attempts or self.shard):
            return Exit.ERROR
        return Exit.PASSED

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def cells(self) -> list[statistics.CellStatistics]:
        return statistics.cells(self.attempts)

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def models(self) -> list[statistics.ModelStatistics]:
        return statistics.models(self.attempts)

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def scenarios(self) -> list[statistics.ScenarioStatistics]:
        return statistics.scenarios(self.attempts)

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def arms(self) -> list[ComparedArm]:
        return compare_arms(self.attempts, self.plan.arms)

    @property
    def tally(self) -> str:
        """The counts in words, with the shard that they are of."""
        shard = f" in shard {self.shard.index}/{self.shard.of}" if self.shard else ""
        return f"{self.counts}{shard}"

    def forgives(self, verdict: Verdict) -> bool:
        """Whether it failed in a cell that met its minimum pass rate."""
        return verdict.status == "failed" and verdict.cell in self._forgiving

    def rank(self, verdict: Verdict) -> int:
        """Worst news first: failures, errors, forgiven failures, passes."""
        return 2 if self.forgives(verdict) else {"failed": 0, "error": 1, "passed": 3}[verdict.status]

    @cached_property
    def _forgiving(self) -> set[CellKey]:
        return {cell.cell for cell in self.cells if cell.forgiving}


def read_bounded(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_REPORT:
            raise UsageError(f"{path} is larger than {LARGEST_REPORT >> 20} MiB, the limit for a report.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
