"""Exact tests on counts of passes and failures. It knows nothing of cells or reports."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from math import erfc, exp, lgamma, sqrt
from typing import NamedTuple

ALPHA = 0.05
LARGEST_EXACT_VARIANCE = 100
NEGLIGIBLE = 1e-30


class Table(NamedTuple):
    """Passes and failures on two sides."""

    base_passed: int
    base_failed: int
    passed: int
    failed: int

    @property
    def can_differ(self) -> bool:
        """Whether both sides have attempts, and both outcomes occur. Otherwise it tells nothing."""
        a, b, c, d = self
        return all((a + b, c + d, a + c, b + d))

    @property
    def excess(self) -> float:
        """The new side's failures beyond its share of all failures."""
        a, b, c, d = self
        return (d * a - b * c) / sum(self) if self.can_differ else 0.0

    @property
    def variance(self) -> float:
        a, b, c, d = self
        total = sum(self)
        return (a + b) * (c + d) * (a + c) * (b + d) / (total**2 * (total - 1)) if self.can_differ else 0.0

    def swapped(self) -> Table:
        return Table(self.passed, self.failed, self.base_passed, self.base_failed)


def fisher(a: int, b: int, c: int, d: int) -> float:
    """The two-sided p-value of the table [[a, b], [c, d]]."""
    fewest, chances = _failures(a + b, c + d, b + d)
    # The margin keeps rounding from splitting tables that are exactly as likely.
    observed = chances[d - fewest] * (1 + 1e-9)
    return min(1.0, sum(chance for chance in chances if chance <= observed))


def p_worse(strata: Iterable[Table]) -> float:
    """The chance of at least this many failures on the new side, if the sides are alike in each stratum.

    On one table this is Fisher's one-sided test, and on several the exact Cochran-Mantel-Haenszel test.
    """
    tables = [table for table in strata if table.can_differ]
    variance = sum(table.variance for table in tables)
    if variance > LARGEST_EXACT_VARIANCE:  # The exact sum would take seconds, and is all but normal.
        return erfc((sum(table.excess for table in tables) - 0.5) / sqrt(2 * variance)) / 2
    total = {0: 1.0}
    for a, b, c, d in tables:
        fewest, chances = _failures(a + b, c + d, b + d)
        likely = [(more, chance) for more, chance in enumerate(chances, fewest) if chance > NEGLIGIBLE]
        summed: dict[int, float] = {}
        for failures, so_far in total.items():
            for more, chance in likely:
                summed[failures + more] = summed.get(failures + more, 0) + so_far * chance
        total = {failures: chance for failures, chance in summed.items() if chance > NEGLIGIBLE}
    observed = sum(table.failed for table in tables)
    return min(1.0, NEGLIGIBLE + sum(chance for failures, chance in total.items() if failures >= observed))


def p_different(strata: Sequence[Table]) -> float:
    """Two-sided: twice the smaller of the one-sided p-values."""
    worse = sum(table.excess for table in strata) >= 0
    return min(1.0, 2 * p_worse(strata if worse else map(Table.swapped, strata)))


def holm(p_values: Sequence[float], weights: Sequence[float] | None = None) -> list[float]:
    """Adjust p-values so that the chance of any false alarm among them stays within the level."""
    shares = weights or [1.0] * len(p_values)
    adjusted, highest, left = [1.0] * len(p_values), 0.0, sum(shares)
    for index in sorted(range(len(p_values)), key=lambda index: p_values[index] / shares[index]):
        highest = max(highest, p_values[index] * left / shares[index])
        adjusted[index] = min(1.0, highest)
        left -= shares[index]
    return adjusted


def log_comb(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)


@lru_cache(maxsize=4096)
def _failures(base: int, new: int, failures: int) -> tuple[int, tuple[float, ...]]:
    """The fewest of the failures that can fall on the new side, and the chance of each number from there."""
    fewest, ways = max(0, failures - base), log_comb(base + new, failures)
    return fewest, tuple(
        exp(log_comb(new, count) + log_comb(base, failures - count) - ways)
        for count in range(fewest, min(new, failures) + 1)
    )
