"""A seeded simulation of the nightly. The verdicts are drawn at random; every decision is turnproof's own."""

from collections.abc import Iterator, Sequence
from functools import cache
from random import Random
from statistics import mean, median
from typing import NamedTuple

from figures import Figure
from rig import Rig
from turnproof.reports.decision import Decision
from turnproof.reports.history import Baseline, CellHistory
from turnproof.reports.pooling import Tally
from turnproof.verdict import Plan, Planned, Verdict

SEED = 18
CELLS, REPEAT, MAX_REPEAT = 24, 5, 40
USUAL, BASELINE_ATTEMPTS = 0.95, 80
NIGHTS, SERIES = 2_000, 100
CHECKS = ("claimed", "validated", "completed")
QUIET = [USUAL] * CELLS
NAMES = [f"simulated/{number}" for number in range(CELLS)]
PLAN = Plan(
    attempts=tuple(
        Planned(scenario=name, agent="a", model="m", repeat=repeat, max_repeat=MAX_REPEAT)
        for name in NAMES
        for repeat in range(1, REPEAT + 1)
    )
)


class Played(NamedTuple):
    decision: Decision
    attempts: int

    @property
    def is_red(self) -> bool:
        return any(ruling != "noise" for ruling in self.decision.rulings.values())


def nightly(rig: Rig) -> Iterator[Figure]:
    """Attempts, power and false alarms against a baseline, in a seeded simulation."""
    random, nights, series = Random(SEED), rig.size(NIGHTS), rig.size(SERIES)

    def once_each(rates: Sequence[float]) -> list[Played]:
        return [play(random, baseline(random), rates) for _ in range(nights)]

    quiet, drop, slump = once_each(QUIET), once_each([0.5, *QUIET[1:]]), once_each([0.8] * CELLS)
    yield Figure("quiet night", "attempts", [mean(night.attempts for night in quiet)])
    yield Figure("quiet night, false alarms", "%", [_red(quiet)])
    yield Figure("one cell at 50%", "attempts", [mean(night.attempts for night in drop)])
    yield Figure("one cell at 50%, found", "%", [_red(drop)])
    yield Figure("all cells at 80%", "attempts", [mean(night.attempts for night in slump)])
    yield Figure("all cells at 80%, found", "%", [_red(slump)])

    steady = [night for _ in range(series) for night in in_a_row(random, [QUIET] * 30)]
    yield Figure("30 quiet nights in a row", "attempts", [mean(night.attempts for night in steady)])
    yield Figure("30 quiet nights in a row, false alarms", "%", [_red(steady)])
    drifts = {
        "all cells lose half a point a night": [[USUAL - 0.005 * n] * CELLS for n in range(1, 41)],
        "one cell loses 2 points a night": [[USUAL - 0.02 * n, *QUIET[1:]] for n in range(1, 41)],
    }
    for name, rates in drifts.items():
        runs = [_until_red(in_a_row(random, rates)) for _ in range(series)]
        yield Figure(name, "attempts", [mean(night.attempts for run in runs for night in run)])
        yield Figure(f"{name}, found within 40 nights", "%", [_red([run[-1] for run in runs])])
        yield Figure(f"{name}, first red", "nights", [median(map(len, runs))])


def baseline(random: Random) -> Baseline:
    """Drawn anew each time, since a lucky or an unlucky baseline is part of the test's chances."""

    def drawn(name: str) -> CellHistory:
        failed = [random.choice(CHECKS) for _ in range(BASELINE_ATTEMPTS) if random.random() >= USUAL]
        checks = {check: failed.count(check) for check in CHECKS if check in failed}
        earlier = Tally(passed=BASELINE_ATTEMPTS - len(failed), failed=len(failed), checks=checks)
        return CellHistory(scenario=name, agent="a", model="m", earlier=earlier)

    return Baseline(cells=tuple(map(drawn, NAMES)))


def play(random: Random, history: Baseline, rates: Sequence[float]) -> Played:
    """One night, in the rounds that `run` makes."""
    rate_of = dict(zip(NAMES, rates, strict=True))
    verdicts: list[Verdict] = []
    waiting: Sequence[Planned] = PLAN.attempts
    while waiting:
        for planned in waiting:
            check = None if random.random() < rate_of[planned.scenario] else random.choice(CHECKS)
            verdicts.append(_verdict(planned.scenario, planned.repeat, check))
        decision = Decision(PLAN, history, [verdicts])
        waiting = decision.wanted
    return Played(decision, len(verdicts))


def in_a_row(random: Random, nights: Sequence[Sequence[float]]) -> Iterator[Played]:
    """Each night hands its baseline to the next."""
    history = baseline(random)
    for rates in nights:
        yield (night := play(random, history, rates))
        history = night.decision.next_history("")


def _until_red(nights: Iterator[Played]) -> list[Played]:
    played = []
    for night in nights:
        played.append(night)
        if night.is_red:
            break
    return played


def _red(nights: Sequence[Played]) -> float:
    return 100 * mean(night.is_red for night in nights)


@cache
def _verdict(scenario: str, repeat: int, check: str | None) -> Verdict:
    return Verdict(
        scenario=scenario,
        agent="a",
        model="m",
        repeat=repeat,
        max_repeat=MAX_REPEAT,
        status="failed" if check else "passed",
        failed_checks=(check,) if check else (),
    )
