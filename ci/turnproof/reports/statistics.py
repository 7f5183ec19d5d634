"""What repeated attempts add up to. A rehearsal is never pooled with a live attempt."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from math import comb, sqrt
from typing import Any

from turnproof.errors import Cause
from turnproof.records import Record
from turnproof.reports.decision import Ruling
from turnproof.reports.pooling import Tally
from turnproof.verdict import Cell, Usage, ValidationOutcome, Verdict

Z_95 = 1.959963984540054
STREAKS = (2, 3, 5, 10)

IsAdded = Callable[[Verdict], bool]


class Statistics(Record):
    """Figures over a group of attempts. An error is no evidence, so no rate or interval counts it.

    `failed_checks` and `errors` count attempts, commonest first. `duration` is the mean of the attempts
    that ran; `retries`, `usage` and `cost` are totals. None means unknown, or nothing to measure.

    Over several cells, no rate counts the passes and failures that were `added` in doubt: only the cells
    that failed get those, so they would drag the rate down.
    """

    rehearsal: bool
    attempts: int
    passed: int
    failed: int
    added: int = 0
    errors: dict[Cause, int]
    pass_rate: float | None
    interval: tuple[float, float] | None
    accuracy: float | None
    failed_checks: dict[str, int]
    validation_outcomes: dict[ValidationOutcome, int]
    force_accept_rate: float | None
    retries: int
    duration: float | None
    usage: Usage
    cost: float | None

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    @property
    def worst_check(self) -> str | None:
        return next(iter(self.failed_checks), None)


class CellStatistics(Cell, Statistics):
    """`pass_k` maps k to pass^k, the chance that k attempts in a row all pass.

    A report adds the cell's `baseline`, and its `ruling` on the failures.
    """

    min_pass_rate: float | None
    pass_k: dict[int, float]
    baseline: Tally | None = None
    ruling: Ruling | None = None


class ScenarioStatistics(Statistics):
    """A scenario's cases together. `failing_cases` had a failure, and the worst comes first."""

    scenario: str
    agent: str
    model: str
    arm: str | None
    cases: int
    failing_cases: tuple[str, ...]


class ModelStatistics(Statistics):
    model: str
    servers: tuple[str, ...] = ()


def cells(verdicts: Iterable[Verdict]) -> list[CellStatistics]:
    """One for each cell, in order of first appearance."""
    return [
        CellStatistics(
            **_measure(group),
            **group[0].axes,
            revision=group[0].revision,
            min_pass_rate=group[0].min_pass_rate,
            pass_k=_streaks(group),
        )
        for group in grouped(verdicts, lambda verdict: verdict.cell).values()
    ]


def scenarios(verdicts: Iterable[Verdict], is_added: IsAdded) -> list[ScenarioStatistics]:
    """One for each agent, model and arm of each scenario that has cases."""
    with_cases = (verdict for verdict in verdicts if verdict.case is not None)
    return [
        ScenarioStatistics(
            **_measure(group, is_added),
            scenario=scenario,
            agent=agent,
            model=model,
            arm=arm,
            cases=len({verdict.case for verdict in group}),
            failing_cases=tuple(_commonest(str(v.case) for v in group if v.status == "failed")),
        )
        for ((scenario, agent, model, arm), _), group in grouped(
            with_cases, lambda v: (v.scenario, v.agent, v.model, v.arm)
        ).items()
    ]


def models(verdicts: Iterable[Verdict], is_added: IsAdded) -> list[ModelStatistics]:
    """One for each model, over all of its cells."""
    return [
        ModelStatistics(
            **_measure(group, is_added), model=model, servers=tuple(servers_of(group).get(model, ()))
        )
        for (model, _), group in grouped(verdicts, lambda verdict: verdict.model).items()
    ]


def servers_of(verdicts: Iterable[Verdict]) -> dict[str, list[str]]:
    """For each model, the judges too, every server that it was reached at."""
    found = defaultdict(list)
    for model, server in dict.fromkeys(pair for verdict in verdicts for pair in verdict.servers.items()):
        found[model].append(server)
    return found


def grouped[V: Verdict, Key: Hashable](
    verdicts: Iterable[V], key: Callable[[V], Key]
) -> dict[tuple[Key, bool], list[V]]:
    """Verdicts by their key and by whether they are rehearsals."""
    groups = defaultdict(list)
    for verdict in verdicts:
        groups[key(verdict), verdict.rehearsal].append(verdict)
    return groups


def wilson(passed: int, attempts: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a pass rate."""
    centre = passed + Z_95**2 / 2
    spread = Z_95 * sqrt(passed * (attempts - passed) / attempts + Z_95**2 / 4)
    total = attempts + Z_95**2
    return (
        (centre - spread) / total if passed else 0.0,
        (centre + spread) / total if passed < attempts else 1.0,
    )


def pass_k(passed: int, attempts: int, k: int) -> float:
    """The share of all ways to draw k attempts in which all k pass. `rate ** k` would be biased upwards."""
    return comb(passed, k) / comb(attempts, k)


def _streaks(group: Sequence[Verdict]) -> dict[int, float]:
    passed = sum(verdict.status == "passed" for verdict in group)
    graded = sum(verdict.status != "error" for verdict in group)
    return {k: pass_k(passed, graded, k) for k in STREAKS if k <= graded}


def _measure(group: Sequence[Verdict], is_added: IsAdded = lambda _: False) -> dict[str, Any]:
    decided = [verdict for verdict in group if verdict.status != "error"]
    graded = [verdict for verdict in decided if not is_added(verdict)]
    passed = sum(verdict.status == "passed" for verdict in graded)
    outcomes = _commonest(verdict.validation_outcome for verdict in graded)
    judged = len(graded) - outcomes.get("skipped", 0)
    return {
        "rehearsal": group[0].rehearsal,
        "attempts": len(group),
        "passed": passed,
        "failed": len(graded) - passed,
        "added": len(decided) - len(graded),
        "errors": _commonest(verdict.cause or "harness" for verdict in group if verdict.status == "error"),
        "pass_rate": passed / len(graded) if graded else None,
        "interval": wilson(passed, len(graded)) if graded else None,
        "accuracy": _mean([verdict.accuracy for verdict in graded if verdict.accuracy is not None]),
        "failed_checks": _commonest(check for verdict in graded for check in verdict.failed_checks),
        "validation_outcomes": outcomes,
        "force_accept_rate": outcomes.get("force-accepted", 0) / judged if judged else None,
        "retries": sum(verdict.retries for verdict in group),
        "duration": _mean([verdict.duration for verdict in group if verdict.duration]),
        "usage": Usage(**{name: sum(getattr(v.usage, name) for v in group) for name in Usage.model_fields}),
        "cost": _cost(group),
    }


def _commonest[Key: Hashable](names: Iterable[Key]) -> dict[Key, int]:
    return dict(Counter(names).most_common())


def _mean(values: Sequence[float]) -> float | None:
    return sum(values) / len(values) if values else None


def _cost(group: Sequence[Verdict]) -> float | None:
    """Unknown if any attempt that reached a model has no price: a partial sum would read as the total."""
    costs = [v.cost for v in group if v.status != "error" or v.usage.input or v.usage.output or v.cost]
    known = [cost for cost in costs if cost is not None]
    return sum(known) if known and len(known) == len(costs) else None
