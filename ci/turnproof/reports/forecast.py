"""What a plan can detect against its baseline, and what a quiet night costs. Worked out, not simulated."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache
from math import exp, log
from statistics import median_low
from typing import NamedTuple

from turnproof.reports.figures import dollars, percent, plural
from turnproof.reports.history import EMPTY, Baseline, CellHistory, Night
from turnproof.reports.pooling import Tally, total
from turnproof.reports.regressions import BaselineTests
from turnproof.reports.sequential import Rule
from turnproof.reports.significance import log_comb
from turnproof.verdict import CellKey, Plan

POWER = 0.9
ASSUMED = Tally(passed=76, failed=4)
UNLIKELY = 1e-7


class Outlook(NamedTuple):
    alarm: float
    attempts: float


@cache
def outlook(rule: Rule, rate: float) -> Outlook:
    """The chance that a cell whose true pass rate is `rate` is called a regression, and its mean attempts."""
    alarm = attempts = 0.0
    waiting: dict[int, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    waiting[rule.first].update(_failures(rule.first, rate))
    while waiting:
        for failed, chance in waiting.pop(made := min(waiting)).items():
            is_regression = rule.is_regression(made, made - failed, failed)
            more = 0 if is_regression or chance < UNLIKELY else rule.more(made, made - failed, failed)
            alarm += chance * is_regression
            if not more:
                attempts += chance * made
                continue
            for added, its_chance in _failures(more, rate):
                waiting[made + more][failed + added] += chance * its_chance
    return Outlook(alarm, attempts)


def lines(plan: Plan, history: Baseline | None) -> Iterator[str]:
    """A cell with no baseline yet is assumed to have a typical one, unless others have theirs."""
    tests = BaselineTests(plan, history or EMPTY)
    if not tests.rules:
        yield f"No cell has a baseline yet, so any failure is red. Once each has passed {ASSUMED} attempts:"
        cells = {planned.cell: CellHistory(**planned.axes, earlier=ASSUMED) for planned in plan.attempts}
        tests = BaselineTests(plan, Baseline(cells=tuple(cells.values())))
    else:
        cell_count = len({planned.cell for planned in plan.attempts})
        yield f"Cells with a baseline: {len(tests.rules)} of {cell_count}."
    yield from _detects(plan, tests)
    yield from _costs(plan, tests, history or EMPTY)


def _detects(plan: Plan, tests: BaselineTests) -> Iterator[str]:
    by_size = sorted(tests.rules.values(), key=lambda rule: (rule.most, rule.base_passed, -rule.base_failed))
    yield f"  A typical cell: {_drop(by_size[len(by_size) // 2])}"
    if "model" not in tests.levels:
        return
    models = defaultdict(list)
    for key, planned in {planned.cell: planned for planned in plan.attempts}.items():
        if key in tests.rules:
            models[planned.agent, planned.model].append(key)
    size = median_low(len(keys) for keys in models.values() if len(keys) > 1)
    keys = next(keys for keys in models.values() if len(keys) == size)
    base, attempts = total(tests.baselines[key] for key in keys), sum(tests.rules[key].first for key in keys)
    pooled = Rule(base.passed, base.failed, attempts, attempts, tests.levels["model"])
    yield f"  A model's {size} cells together: {_drop(pooled)}"


def _drop(rule: Rule) -> str:
    usual = _rate(rule)
    low, high = -1, int(100 * usual)
    while high - low > 1:  # The highest rate, in whole percent, that is still found.
        middle = (low + high) // 2
        low, high = (middle, high) if outlook(rule, middle / 100).alarm >= POWER else (low, middle)
    if low < 0:
        return f"not even a fall from {percent(usual)} to 0% is found. Raise `repeat` or `max_repeat`."
    return f"a fall from {percent(usual)} to about {low}% is found on 9 nights in 10."


def _costs(plan: Plan, tests: BaselineTests, history: Baseline) -> Iterator[str]:
    repeats = Counter(planned.cell for planned in plan.attempts)
    quiet = {key: outlook(rule, _rate(rule)).attempts for key, rule in tests.rules.items()}
    most = {key: rule.most for key, rule in tests.rules.items()}
    latest: dict[CellKey, Night] = {
        planned.cell: night
        for planned in plan.attempts
        if planned.repeat == 1 and (known := history.of(planned))
        for night in known.nights
        if night.graded
    }

    def spending(attempts: dict[CellKey, float]) -> str:
        parts = [plural(round(sum(attempts.values())), "attempt")]
        # A cell that has not run yet is taken to cost what the others do.
        scale = sum(attempts.values()) / (sum(attempts[key] for key in latest) or 1)
        if tokens := sum(attempts[key] * night.tokens for key, night in latest.items()):
            parts.append(f"{tokens * scale:,.0f} tokens")
        if latest and all(night.cost is not None for night in latest.values()):
            parts.append(
                dollars(scale * sum(attempts[key] * (night.cost or 0) for key, night in latest.items()))
            )
        return ", ".join(parts)

    yield f"  A quiet night: about {spending({**repeats, **quiet})}."
    yield f"  At most: {spending({**repeats, **most})}."
    if not latest:
        yield "  Tokens and dollars need an earlier run of these cells: name one with --baseline."
    elif any(night.cost is None for night in latest.values()):
        yield "  The cost in dollars is unknown, since a model had no price."


def _rate(rule: Rule) -> float:
    return rule.base_passed / (rule.base_passed + rule.base_failed)


def _failures(attempts: int, rate: float) -> Iterator[tuple[int, float]]:
    """The chance of each number of failures."""
    if rate in (0, 1):
        yield 0 if rate else attempts, 1.0
        return
    for failed in range(attempts + 1):
        chance = exp(log_comb(attempts, failed) + failed * log(1 - rate) + (attempts - failed) * log(rate))
        if chance > UNLIKELY**2:
            yield failed, chance
