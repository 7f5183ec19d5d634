"""Each arm beside the first, for each agent and model, over the scenarios and cases that both have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from turnproof.records import Record
from turnproof.reports.significance import ALPHA, Table, holm, p_different
from turnproof.verdict import Verdict

Change = Literal["better", "worse", "noise", "too-few"]
Attempts = list[Verdict]
Stratum = tuple[Attempts, Attempts]


class ArmFigures(Record):
    """`pass_rate`, `cost` and `tokens` are means for one graded attempt. None is unknown.

    Both arms give a stratum the same weight, so errors in one arm cannot shift the mix of scenarios.
    """

    arm: str | None
    passed: int
    graded: int
    pass_rate: float | None
    cost: float | None
    tokens: float | None


class ComparedArm(Record):
    """`strata` counts the scenarios and cases in which both arms have a graded attempt."""

    agent: str
    model: str
    rehearsal: bool
    base: ArmFigures
    new: ArmFigures
    strata: int
    change: Change
    p: float
    adjusted_p: float


def compare_arms(verdicts: Iterable[Verdict], lists: Sequence[Sequence[str | None]]) -> list[ComparedArm]:
    pairs = dict.fromkeys((arms[0], arm) for arms in lists for arm in arms[1:] if arm != arms[0])
    if not pairs:
        return []
    graded: dict[tuple[str, str, bool], dict[str | None, dict[object, Attempts]]] = defaultdict(dict)
    for v in verdicts:
        stratum = graded[v.agent, v.model, v.rehearsal].setdefault(v.arm, defaultdict(list))
        if v.status != "error":
            stratum[v.scenario, v.case].append(v)
    found = [
        (who, base, new, [(first, arms[new][key]) for key, first in arms[base].items() if key in arms[new]])
        for who, arms in graded.items()
        for base, new in pairs
        if base in arms and new in arms
    ]
    p_values = [p_different(_tables(strata)) for *_, strata in found]
    return [
        ComparedArm(
            agent=agent,
            model=model,
            rehearsal=rehearsal,
            base=_figures(base, strata, 0),
            new=_figures(new, strata, 1),
            strata=len(strata),
            change=_change(strata, adjusted, len(found)),
            p=p,
            adjusted_p=adjusted,
        )
        for ((agent, model, rehearsal), base, new, strata), p, adjusted in zip(
            found, p_values, holm(p_values), strict=True
        )
    ]


def _passes(attempts: Attempts) -> int:
    return sum(attempt.status == "passed" for attempt in attempts)


def _tables(strata: Sequence[Stratum]) -> list[Table]:
    return [Table(_passes(a), len(a) - _passes(a), _passes(b), len(b) - _passes(b)) for a, b in strata]


def _change(strata: Sequence[Stratum], adjusted_p: float, comparisons: int) -> Change:
    if adjusted_p <= ALPHA:
        return "worse" if sum(table.excess for table in _tables(strata)) > 0 else "better"
    total_change = [Table(len(a), 0, 0, len(b)) for a, b in strata]
    return "too-few" if p_different(total_change) * comparisons > ALPHA else "noise"


def _figures(arm: str | None, strata: Sequence[Stratum], side: int) -> ArmFigures:
    attempts = [attempt for stratum in strata for attempt in stratum[side]]
    weights = [len(a) * len(b) / (len(a) + len(b)) for a, b in strata]  # Mantel and Haenszel's

    def mean(value: Callable[[Verdict], float]) -> float | None:
        means = (sum(map(value, stratum[side])) / len(stratum[side]) for stratum in strata)
        total = sum(weight * one for weight, one in zip(weights, means, strict=True))
        return total / sum(weights) if strata else None

    return ArmFigures(
        arm=arm,
        passed=_passes(attempts),
        graded=len(attempts),
        pass_rate=mean(lambda attempt: attempt.status == "passed"),
        cost=None if any(a.cost is None for a in attempts) else mean(lambda attempt: attempt.cost or 0),
        tokens=mean(lambda attempt: attempt.usage.input + attempt.usage.output),
    )
