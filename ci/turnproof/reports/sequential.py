"""The test of one cell against its baseline, and when it wants more attempts.

The cell is tested only at fixed looks, each by Fisher's one-sided test at its own part of the cell's level.
The parts add up to the level, so no rule for stopping early can raise the chance of a false alarm.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil, log

from turnproof.reports.significance import Table, p_worse

FALLEN = 0.55
"""The drop that more attempts are spent on: to this share of the baseline's rate."""
CLEARED = 14
"""A cell is out of doubt once its results are this many times as likely with no drop as with that one."""


@dataclass(frozen=True)
class Rule:
    """A cell starts with `first` attempts, and may have `most`. `level` bounds its false alarms."""

    base_passed: int
    base_failed: int
    first: int
    most: int
    level: float

    @cached_property
    def looks(self) -> dict[int, float]:
        """The level at each: `first`, its doubles and `most`. The last can tell most, and has half."""
        early = [n for power in range(self.most.bit_length()) if (n := self.first << power) < self.most]
        levels = {look: self.level / 2 / len(early) for look in early}
        return levels | {self.most: self.level - sum(levels.values())}

    @property
    def can_tell(self) -> bool:
        """Whether it would be a regression if every attempt failed."""
        return self.p(0, self.most) <= self.looks[self.most]

    def p(self, passed: int, failed: int) -> float:
        return _p(self.base_passed, self.base_failed, passed, failed)

    def is_regression(self, made: int, passed: int, failed: int) -> bool:
        """`made` counts errors too."""
        return made in self.looks and self.p(passed, failed) <= self.looks[made]

    def more(self, made: int, passed: int, failed: int) -> int:
        """The attempts to add to a cell that has not regressed: as many as could clear it, or none."""
        if made >= self.most or Table(self.base_passed, self.base_failed, passed, failed).excess <= 0:
            return 0
        if self.p(passed, failed + self.most - made) > self.looks[self.most]:
            return 0  # Even if all of them failed, that could be chance.
        usual = (self.base_passed + 0.5) / (self.base_passed + self.base_failed + 1)
        doubt = failed * log((1 - FALLEN * usual) / (1 - usual)) + passed * log(FALLEN) + log(CLEARED)
        next_look = min(look for look in self.looks if look > made)
        return max(0, min(ceil(doubt / -log(FALLEN)), next_look - made))


@lru_cache(maxsize=2**14)
def _p(base_passed: int, base_failed: int, passed: int, failed: int) -> float:
    return p_worse([Table(base_passed, base_failed, passed, failed)])
