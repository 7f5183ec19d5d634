"""Whether pass rates really changed between two runs: in a cell, over a model's cells, or on a check.

Only graded attempts are tested. An error reached no verdict, so an outage is not a model's regression.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Literal, get_args

from turnproof.errors import Exit
from turnproof.records import Record
from turnproof.reports import pooling
from turnproof.reports.pooling import CellPool, Kind, PooledChange, Stratum, tally_of
from turnproof.reports.significance import ALPHA, Table, fisher, holm, p_different
from turnproof.reports.statistics import CellStatistics, cells, grouped
from turnproof.verdict import CellKey, Verdict

SHARES: dict[Kind, float] = {"cell": 2, "model": 1, "check": 1}
"""How the 5% is divided among the kinds of test. The tests of one kind have equal parts."""

Change = Literal["regression", "improvement", "too-few", "noise"]
Key = tuple[CellKey, bool]


class ComparedCell(Record):
    """`check` is the one whose failures grew most if the rate fell, and shrank most if it rose."""

    change: Change
    base: CellStatistics
    new: CellStatistics
    p: float
    adjusted_p: float
    check: str | None


class ComparedPool(PooledChange):
    change: Change
    adjusted_p: float


class Comparison(Record):
    """`attempts_needed` is the fewest on each side at which one cell alone could show a change.

    `across` is an axis, with its value on each side. `left_out` counts the attempts that would have biased
    the tests: those that were added in doubt, and the new side's re-runs.
    """

    schema_version: Literal[1] = 1
    alpha: float = ALPHA
    across: tuple[str, str | None, str | None] | None = None
    attempts_needed: int
    left_out: int = 0
    cells: tuple[ComparedCell, ...]
    pools: tuple[ComparedPool, ...]
    only_in_base: tuple[CellStatistics, ...]
    only_in_new: tuple[CellStatistics, ...]

    def having(self, change: Change) -> list[ComparedCell]:
        return [cell for cell in self.cells if cell.change == change]

    def pools_having(self, change: Change) -> list[ComparedPool]:
        return [pool for pool in self.pools if pool.change == change]

    @property
    def is_empty(self) -> bool:
        """Whether no cell has a pass or a failure on both sides."""
        return not any(cell.base.graded and cell.new.graded for cell in self.cells)

    @property
    def exit_code(self) -> Exit:
        if self.having("regression") or self.pools_having("regression"):
            return Exit.FAILED
        return Exit.ERROR if self.is_empty else Exit.PASSED


def compare(
    base: Iterable[Verdict], new: Iterable[Verdict], across: str | None = None, left_out: int = 0
) -> Comparison:
    """Cells and pools come worst news first. Cells are matched on every axis but `across`."""
    before, after = _by_cell(base, across), _by_cell(new, across)
    shared = [key for key in after if key in before]
    strata = [Stratum(after[key][0], tally_of(before[key]), tally_of(after[key])) for key in shared]
    live = [stratum for (_, rehearsal), stratum in zip(shared, strata, strict=True) if not rehearsal]
    rehearsed = [stratum for (_, rehearsal), stratum in zip(shared, strata, strict=True) if rehearsal]
    pools = [*(CellPool("cell", [stratum]) for stratum in strata), *_pools(live), *_pools(rehearsed)]

    kinds = Counter(pool.kind for pool in pools)
    weights = [SHARES[pool.kind] / kinds[pool.kind] for pool in pools]
    p_values = [_p(pool.tables) for pool in pools]
    adjusted = holm(p_values, weights)
    # Holm's procedure stopped with this much weight left, so the next test had to beat its part of that.
    left = sum(weight for weight, p in zip(weights, adjusted, strict=True) if p > ALPHA)

    tested_cells, tested_pools = [], []
    for index, (pool, p, adjusted_p) in enumerate(zip(pools, p_values, adjusted, strict=True)):
        change = _change(pool, adjusted_p, left / weights[index])
        if pool.kind != "cell":
            tested_pools.append(ComparedPool.of(pool, change=change, p=p, adjusted_p=adjusted_p))
            continue
        old, now = cells(before[shared[index]])[0], cells(after[shared[index]])[0]
        tested_cells.append(
            ComparedCell(change=change, base=old, new=now, p=p, adjusted_p=adjusted_p, check=pool.moved_check)
        )
    divisor = sum(weights) / weights[0] if weights else 0
    order = get_args(Change).index
    return Comparison(
        across=(across, _value(before, across), _value(after, across)) if across else None,
        attempts_needed=next(n for n in count(1) if fisher(n, 0, 0, n) * divisor <= ALPHA),
        left_out=left_out,
        cells=tuple(sorted(tested_cells, key=lambda cell: (order(cell.change), _gain(cell)))),
        pools=tuple(
            sorted(tested_pools, key=lambda pool: (order(pool.change), pool.kind != "model", pool.p))
        ),
        only_in_base=tuple(cells(chain(*(group for key, group in before.items() if key not in after)))),
        only_in_new=tuple(cells(chain(*(group for key, group in after.items() if key not in before)))),
    )


def _by_cell(verdicts: Iterable[Verdict], across: str | None) -> dict[Key, list[Verdict]]:
    return grouped(verdicts, lambda v: tuple(value for axis, value in v.axes.items() if axis != across))


def _value(side: dict[Key, list[Verdict]], axis: str) -> str | None:
    return next((group[0].axes[axis] for group in side.values()), None)


def _pools(strata: Sequence[Stratum]) -> Iterable[CellPool]:
    graded = [stratum for stratum in strata if stratum.base.graded and stratum.new.graded]
    for group in pooling.by_model(graded).values():
        yield from pooling.model_pools(group)
        yield from pooling.check_pools(group)
    yield from pooling.pools_across_models(graded)


def _p(tables: Sequence[Table]) -> float:
    return fisher(*tables[0]) if len(tables) == 1 else p_different(tables)


def _change(pool: CellPool, adjusted_p: float, divisor: float) -> Change:
    if adjusted_p <= ALPHA:
        return "regression" if sum(table.excess for table in pool.tables) > 0 else "improvement"
    total_change = [Table(a + b, 0, 0, c + d) for a, b, c, d in pool.tables]
    return "too-few" if _p(total_change) * divisor > ALPHA else "noise"


def _gain(cell: ComparedCell) -> float:
    base, new = cell.base.pass_rate, cell.new.pass_rate
    return 0.0 if base is None or new is None else new - base
