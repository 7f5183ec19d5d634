"""Whether a cell's pass rate really changed between two runs: Fisher's exact test, with Holm's correction.

Only graded attempts are tested. An error reached no verdict, so an outage is not a model's regression.
"""

from collections.abc import Iterable, Sequence
from itertools import count
from math import exp, lgamma
from typing import Literal, get_args

from turnproof.errors import Exit
from turnproof.records import Record
from turnproof.reports.statistics import CellStatistics, cells
from turnproof.verdict import Verdict

ALPHA = 0.05

Change = Literal["regression", "improvement", "too-few", "noise"]


class ComparedCell(Record):
    """`check` is the one whose failures grew most if the rate fell, and shrank most if it rose."""

    change: Change
    base: CellStatistics
    new: CellStatistics
    p: float
    adjusted_p: float
    check: str | None


class Comparison(Record):
    """`attempts_needed` is the fewest on each side at which one cell alone could show a change."""

    schema_version: Literal[1] = 1
    alpha: float = ALPHA
    attempts_needed: int
    cells: tuple[ComparedCell, ...]
    only_in_base: tuple[CellStatistics, ...]
    only_in_new: tuple[CellStatistics, ...]

    def having(self, change: Change) -> list[ComparedCell]:
        return [cell for cell in self.cells if cell.change == change]

    @property
    def exit_code(self) -> Exit:
        return Exit.FAILED if self.having("regression") else Exit.PASSED


def compare(base: Iterable[Verdict], new: Iterable[Verdict]) -> Comparison:
    """Cells come worst news first."""
    before, after = ({(cell.cell, cell.rehearsal): cell for cell in cells(side)} for side in (base, new))
    pairs = [(before[key], cell) for key, cell in after.items() if key in before]
    compared = sorted(
        _test(pairs), key=lambda cell: (get_args(Change).index(cell.change), _gain(cell.base, cell.new))
    )
    return Comparison(
        attempts_needed=next(n for n in count(1) if _smallest_p(n, n) * len(pairs) <= ALPHA),
        cells=tuple(compared),
        only_in_base=tuple(cell for key, cell in before.items() if key not in after),
        only_in_new=tuple(cell for key, cell in after.items() if key not in before),
    )


def fisher(a: int, b: int, c: int, d: int) -> float:
    """The two-sided p-value of the table [[a, b], [c, d]]."""
    top, bottom, left = a + b, c + d, a + c

    def log_chance(corner: int) -> float:
        return _log_comb(top, corner) + _log_comb(bottom, left - corner) - _log_comb(top + bottom, left)

    # The margin keeps rounding from splitting tables that are exactly as likely.
    observed = log_chance(a) + 1e-9
    chances = map(log_chance, range(max(0, left - bottom), min(top, left) + 1))
    return min(1.0, sum(exp(chance) for chance in chances if chance <= observed))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values so that the chance of any false alarm among them stays within the level."""
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, p_values[index] * (len(p_values) - rank))
        adjusted[index] = min(1.0, highest)
    return adjusted


def _test(pairs: Sequence[tuple[CellStatistics, CellStatistics]]) -> Iterable[ComparedCell]:
    p_values = [fisher(base.passed, base.failed, new.passed, new.failed) for base, new in pairs]
    adjusted = holm(p_values)
    # Holm's procedure stopped with this many cells left, so the next one had to beat ALPHA / undecided.
    undecided = sum(p > ALPHA for p in adjusted)
    for (base, new), p, adjusted_p in zip(pairs, p_values, adjusted, strict=True):
        change: Change
        if adjusted_p <= ALPHA:
            change = "regression" if _gain(base, new) < 0 else "improvement"
        else:
            change = "too-few" if _smallest_p(base.graded, new.graded) * undecided > ALPHA else "noise"
        yield ComparedCell(
            change=change, base=base, new=new, p=p, adjusted_p=adjusted_p, check=_moved_check(base, new)
        )


def _smallest_p(base_attempts: int, new_attempts: int) -> float:
    return fisher(base_attempts, 0, 0, new_attempts)


def _gain(base: CellStatistics, new: CellStatistics) -> float:
    return new.passed / new.graded - base.passed / base.graded if base.graded and new.graded else 0.0


def _moved_check(base: CellStatistics, new: CellStatistics) -> str | None:
    if not (gain := _gain(base, new)):
        return None
    better, worse = (base, new) if gain < 0 else (new, base)
    growth = {
        check: failures / worse.graded - better.failed_checks.get(check, 0) / better.graded
        for check, failures in worse.failed_checks.items()
    }
    return max((check for check in growth if growth[check] > 0), key=growth.__getitem__, default=None)


def _log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
