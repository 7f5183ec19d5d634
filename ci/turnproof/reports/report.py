"""report.json: a plan, what became of its attempts, and the exit code that follows."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, computed_field

from turnproof.errors import Exit, UsageError, newer_format
from turnproof.evidence.names import started
from turnproof.records import Record
from turnproof.reports import statistics
from turnproof.reports.arms import ComparedArm, compare_arms
from turnproof.reports.decision import FORGIVEN, Decision
from turnproof.reports.history import Baseline
from turnproof.reports.regressions import Regression
from turnproof.reports.rule_counts import RuleCount
from turnproof.verdict import CellKey, Plan, Status, Verdict

REPORT = "report.json"
LARGEST_REPORT = 256 * 2**20

Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}(-dirty)?$")]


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

    @property
    def is_unreported(self) -> bool:
        """Whether it only stands in for a verdict. An attempt with an undecided check is `missing` too."""
        return self.cause == "missing" and not self.undecided_checks


class Shard(Record):
    index: int
    of: int


class Counts(Record):
    """`forgiven` are those of the `failed` within a minimum pass rate, or within the baseline's noise."""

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
        return self.in_words("a minimum pass rate")

    def in_words(self, forgiven_within: str) -> str:
        parts = [f"{self.passed} passed"]
        if self.failed:
            within = f" ({self.forgiven} within {forgiven_within})" if self.forgiven else ""
            parts.append(f"{self.failed} failed{within}")
        if self.errors:
            parts.append(f"{self.errors} error{'s' * (self.errors > 1)}")
        return f"{', '.join(parts)} of {self.total}"


class Report(Record):
    """`plan` is the whole plan, and `attempts` only the share of a `shard`.

    `problems` belong to no attempt, such as a damaged shard or a full disk. A report with one is never green.
    `commits` are those of the project that its attempts ran on: usually one. `baseline` is what it is judged
    against, and `resumes` names the invocations whose errors it ran again. Only `check` counts `checks`.
    """

    schema_version: Literal[1] = 1
    invocation: str = ""
    commits: tuple[Commit, ...] = ()
    shard: Shard | None = None
    problems: tuple[str, ...] = ()
    attempts: tuple[ReportedVerdict, ...]
    plan: Plan
    baseline: Baseline | None = None
    resumes: tuple[str, ...] = ()
    checks: tuple[RuleCount, ...] = ()

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a report.json. Raises UsageError when it cannot be trusted."""
        return cls.parse(read_bounded(path), path)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> Self:
        return parsed(cls, data, path)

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
        if self.counts.errors or self.all_problems or not (self.attempts or self.shard):
            return Exit.ERROR
        return Exit.PASSED

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def cells(self) -> list[statistics.CellStatistics]:
        rulings, baselines = self.decision.rulings, self.decision.tests.baselines
        return [
            cell.model_copy(update={"ruling": rulings.get(cell.cell), "baseline": baselines.get(cell.cell)})
            for cell in statistics.cells(self.attempts)
        ]

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def models(self) -> list[statistics.ModelStatistics]:
        return statistics.models(self.attempts, self.is_added)

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def scenarios(self) -> list[statistics.ScenarioStatistics]:
        return statistics.scenarios(self.attempts, self.is_added)

    @computed_field  # type: ignore[prop-decorator]
    @cached_property
    def arms(self) -> list[ComparedArm]:
        return compare_arms(self.without_added(self.attempts), self.plan.arms) if self.plan.arms else []

    @property
    def date(self) -> str:
        """When the first of its invocations began, to the minute. Empty if none is named."""
        names = {self.invocation, *(attempt.invocation for attempt in self.attempts)}
        first = min(filter(None, map(started, names)), default=None)
        return f"{first:%Y-%m-%d %H:%M} UTC" if first else ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def regressions(self) -> list[Regression]:
        return [found.regression for found in self.decision.found]

    @cached_property
    def runs(self) -> list[Sequence[ReportedVerdict]]:
        """The attempts as the first run left them, and then as each re-run did."""
        if not any(attempt.rerun for attempt in self.attempts):
            return [self.attempts]
        return [*_by_try(self.attempts), *_by_invocation(self.attempts, self._repeats)]

    @cached_property
    def decision(self) -> Decision:
        return Decision(self.plan, self.baseline, self.runs)

    @property
    def next_baseline(self) -> Baseline:
        return self.decision.next_history(self.date[:10], trusted=not self.problems)

    @property
    def all_problems(self) -> list[str]:
        """`problems`, and the cells that were left in doubt."""
        labels = dict.fromkeys(planned.label() for planned in self.decision.wanted)
        unfinished = (
            "is in doubt, but the run ended before adding attempts. `turnproof run --resume` adds them."
        )
        return [*self.problems, *(f"{label} {unfinished}" for label in labels)]

    @property
    def tally(self) -> str:
        """The counts in words, with the shard that they are of."""
        shard = f" in shard {self.shard.index}/{self.shard.of}" if self.shard else ""
        rulings = set(self.decision.rulings.values())
        within = " or ".join(words for ruling, words in FORGIVEN.items() if ruling in rulings)
        return f"{self.counts.in_words(within)}{shard}"

    def is_added(self, verdict: Verdict) -> bool:
        """Whether it was added in doubt. Such an attempt follows a failure, so it would bias a comparison."""
        return bool(verdict.max_repeat) and verdict.repeat > self._repeats[verdict.cell]

    def without_added(self, attempts: Iterable[ReportedVerdict]) -> list[ReportedVerdict]:
        return [attempt for attempt in attempts if not self.is_added(attempt)]

    @cached_property
    def _repeats(self) -> Counter[CellKey]:
        return Counter(planned.cell for planned in self.plan.attempts)

    def forgives(self, verdict: Verdict) -> bool:
        """Whether it failed within its cell's minimum pass rate, or within the baseline's noise."""
        return verdict.status == "failed" and self.decision.rulings[verdict.cell] in FORGIVEN

    def rank(self, verdict: Verdict) -> int:
        """Worst news first: failures, errors, forgiven failures, passes."""
        return 2 if self.forgives(verdict) else {"failed": 0, "error": 1, "passed": 3}[verdict.status]


def _by_try(attempts: Sequence[ReportedVerdict]) -> list[list[ReportedVerdict]]:
    """Each attempt's first pass or failure, then its second, and so on. One with fewer gives its last."""
    found = statistics.grouped(sorted(attempts, key=lambda a: a.rerun), lambda a: (a.cell, a.repeat)).values()
    return _in_turn([[[a] for a in tries if a.status != "error"] or [tries[:1]] for tries in found])


def _by_invocation(
    attempts: Sequence[ReportedVerdict], repeats: Counter[CellKey]
) -> list[list[ReportedVerdict]]:
    """Each cell as one invocation made it, since another may have added more attempts to it in doubt."""
    cells = []
    for (cell, _), own in statistics.grouped(attempts, lambda a: a.cell).items():
        runs = statistics.grouped(own, lambda a: a.invocation).values()
        whole = [run for run in runs if len(run) == max(repeats[cell], *(a.repeat for a in run))]
        cells.append(whole or _by_try(own))
    return _in_turn(cells)


def _in_turn(choices: Sequence[Sequence[list[ReportedVerdict]]]) -> list[list[ReportedVerdict]]:
    turns = range(max(map(len, choices)))
    return [[attempt for own in choices for attempt in own[min(n, len(own) - 1)]] for n in turns]


def differs(plan: Plan, other: Plan) -> str | None:
    """How two plans differ. 0.1.0 recorded no fingerprint, and its plans are compared without."""
    own, others = ({planned.name: planned for planned in one.attempts} for one in (plan, other))
    if lone := min(own.keys() ^ others.keys(), default=None):
        return f"only one has {lone}"
    for name, a in own.items():
        b = others[name]
        if (a.rehearsal, a.min_pass_rate, a.max_repeat) != (b.rehearsal, b.min_pass_rate, b.max_repeat):
            return f"{a.label()} has another minimum pass rate or --max-repeat"
        if a.fingerprint and b.fingerprint and a.fingerprint != b.fingerprint:
            return f"{a.label()} was edited"
    return None


def parsed[R: Record](kind: type[R], data: bytes, path: Path) -> R:
    """A report or a baseline. Raises UsageError when it cannot be trusted."""
    try:
        return kind.model_validate_json(data)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"][-1:] == ("schemaVersion",):
            raise newer_format(path) from None
        where = "".join(f"{part}: " for part in first["loc"])
        name = "baseline" if kind is Baseline else "report"
        raise UsageError(f"{path} is damaged, or is not a {name} ({where}{first['msg']}).") from None


def read_bounded(path: Path) -> bytes:
    try:
        if path.stat().st_size > LARGEST_REPORT:
            raise UsageError(f"{path} is larger than {LARGEST_REPORT >> 20} MiB, the limit for a report.")
        return path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
