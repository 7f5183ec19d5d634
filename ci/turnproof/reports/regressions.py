"""Finds a night's regressions against the baseline: in a cell, over a model's cells, on a check, or as drift.

Each test's level follows from the plan and the baseline alone, and the levels add up to 5%. So a shard
finds only what the merge finds too. Only the test of one cell reads the attempts that were added in doubt.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from turnproof.reports import pooling
from turnproof.reports.history import NIGHTS, Baseline
from turnproof.reports.pooling import CellPool, Kind, PooledChange, Stratum, tally_of, total
from turnproof.reports.sequential import Rule
from turnproof.reports.significance import ALPHA, p_worse
from turnproof.verdict import CellKey, Plan, Verdict

SHARES = {"cell": 10, "model": 3, "check": 1, "check across models": 1, "cell drift": 2, "model drift": 3}
WINDOWS = (1, 2, 4, 8, NIGHTS)
"""How many of the last nights are tested together with tonight, against all before them."""


class Regression(PooledChange):
    """`nights` counts those on the new side. More than one is a drift.

    If its cells had attempts added in doubt that it does not count, `first` says how many of each cell's it
    does count. That is several numbers if the cells differ in `repeat`.
    """

    nights: int = 1
    first: tuple[int, ...] = ()


class FoundRegression(NamedTuple):
    """A regression, the cells that were tested for it, and those of them that did worse tonight."""

    regression: Regression
    tested: set[CellKey]
    worse: set[CellKey]


class BaselineTests:
    """The tests of one plan. `rules` has each cell that has a baseline."""

    def __init__(self, plan: Plan, history: Baseline) -> None:
        self.planned_cells = {planned.cell: planned for planned in plan.attempts}
        known = {key: history.of(planned) for key, planned in self.planned_cells.items()}
        self._periods = {key: periods for key, cell in known.items() if cell and (periods := cell.periods)}
        self.baselines = {key: total(periods) for key, periods in self._periods.items()}
        self._sizes = Counter(
            (self.planned_cells[key].agent, self.planned_cells[key].model) for key in self._periods
        )
        pooled, aged = (
            sum(size > 1 for size in self._sizes.values()),
            sum(len(p) > 1 for p in self._periods.values()),
        )
        tests = {
            "cell": len(self._periods),
            "model": pooled,
            "check": len(self._sizes),
            "check across models": len(self._sizes) > 1,
            "cell drift": aged,
            "model drift": pooled if aged else 0,
        }
        whole = sum(SHARES[kind] for kind, count in tests.items() if count)
        self.levels = {kind: ALPHA * SHARES[kind] / whole / count for kind, count in tests.items() if count}
        repeats = Counter(planned.cell for planned in plan.attempts)
        self.rules = {
            key: Rule(
                base.passed,
                base.failed,
                repeats[key],
                max(repeats[key], self.planned_cells[key].max_repeat or 0),
                self.levels["cell"],
            )
            for key, base in self.baselines.items()
        }

    def planned(self, verdicts: Sequence[Verdict]) -> list[Verdict]:
        """A cell's attempts, without those that were added."""
        rule = self.rules.get(verdicts[0].cell)
        return [verdict for verdict in verdicts if not rule or verdict.repeat <= rule.first]

    def more(self, verdicts: Sequence[Verdict]) -> int:
        """How many attempts to add to a cell that has these. None are added after an error."""
        last = max(verdicts, key=lambda verdict: verdict.repeat)
        rule = self.rules.get(last.cell)
        if not rule or last.status == "error" or last.repeat < rule.first:
            return 0
        if misses_minimum(self.planned(verdicts)) or self._alone(verdicts):
            return 0
        tally = tally_of(verdicts)
        return rule.more(last.repeat, tally.passed, tally.failed)

    def regressions(self, cells: Mapping[CellKey, Sequence[Verdict]]) -> Iterator[FoundRegression]:
        for found in self._regressions(cells):
            counts_added = found.regression.kind == "cell" and found.regression.nights == 1
            has_added = any(len(self.planned(cells[key])) < len(cells[key]) for key in found.tested)
            if has_added and not counts_added:
                first = tuple(sorted({self.rules[key].first for key in found.tested}))
                yield found._replace(regression=found.regression.model_copy(update={"first": first}))
            else:
                yield found

    def _regressions(self, cells: Mapping[CellKey, Sequence[Verdict]]) -> Iterator[FoundRegression]:
        """A cell that has regressed by itself is left out of the pools, so that it is not reported twice."""
        held = {key: verdicts for key, verdicts in cells.items() if key in self.rules}
        strata = []
        for key, verdicts in held.items():
            stratum = Stratum(self.planned_cells[key], self.baselines[key], tally_of(self.planned(verdicts)))
            if alone := self._alone(verdicts) or self._drift("cell", [stratum]):
                yield alone
            elif stratum.new.graded:
                strata.append(stratum)
        sizes = Counter((self.planned_cells[key].agent, self.planned_cells[key].model) for key in held)
        unexplained = []
        for pair, group in pooling.by_model(strata).items():
            found = list(self._of_model(group)) if sizes[pair] == self._sizes[pair] else []
            yield from found
            if not found:
                unexplained += [one for one in group if not self.planned_cells[one.cell.cell].rehearsal]
        if sizes == self._sizes:
            yield from self._test("check across models", list(pooling.pools_across_models(unexplained)))

    def _alone(self, verdicts: Sequence[Verdict]) -> FoundRegression | None:
        key, made = verdicts[0].cell, max(verdict.repeat for verdict in verdicts)
        rule = self.rules[key]
        for look in (look for look in rule.looks if look <= made):
            tally = tally_of(verdict for verdict in verdicts if verdict.repeat <= look)
            if rule.is_regression(look, tally.passed, tally.failed):
                pool = CellPool("cell", [Stratum(self.planned_cells[key], self.baselines[key], tally)])
                return FoundRegression(
                    Regression.of(pool, p=rule.p(tally.passed, tally.failed)), {key}, {key}
                )
        return None

    def _of_model(self, strata: Sequence[Stratum]) -> Iterator[FoundRegression]:
        """A drift is looked for only where tonight alone shows nothing."""
        tonight = next(self._test("model", list(pooling.model_pools(strata))), None)
        if found := tonight or (self._drift("model", strata) if len(strata) > 1 else None):
            yield found
        yield from self._test("check", list(pooling.check_pools(strata)))

    def _test(self, kind: str, pools: Sequence[CellPool]) -> Iterator[FoundRegression]:
        """The pools share the level. If several checks have the same counts, only the first is reported."""
        told = []
        for pool in pools:
            if (p := p_worse(tables := pool.tables)) <= self.levels[kind] / len(pools) and tables not in told:
                told.append(tables)
                yield _found(pool, pool, p, 1)

    def _drift(self, kind: Kind, strata: Sequence[Stratum]) -> FoundRegression | None:
        """Tonight must be worse too, or a cell that had recovered would stay red."""
        if not any(stratum.new.failed for stratum in strata):
            return None
        longest = max(len(self._periods[stratum.cell.cell]) for stratum in strata)
        windows = [window for window in WINDOWS if window < longest]
        found = []
        for window in windows:
            tonight, recent = [], []
            for cell, _, new in strata:
                if window < len(periods := self._periods[cell.cell]):
                    tonight.append(Stratum(cell, before := total(periods[:-window]), new))
                    recent.append(Stratum(cell, before, total([*periods[-window:], new])))
            pool, level = CellPool(kind, recent), self.levels[f"{kind} drift"] / len(windows)
            if (
                sum(stratum.table().excess for stratum in tonight) > 0
                and (p := p_worse(pool.tables)) <= level
            ):
                found.append(_found(pool, CellPool(kind, tonight), p, window + 1))
        return min(found, key=lambda one: one.regression.p, default=None)


def misses_minimum(verdicts: Sequence[Verdict]) -> bool:
    tally, minimum = tally_of(verdicts), verdicts[0].min_pass_rate
    return minimum is not None and tally.graded > 0 and tally.passed / tally.graded < minimum


def _found(pool: CellPool, tonight: CellPool, p: float, nights: int) -> FoundRegression:
    worse = {stratum.cell.cell for stratum in tonight.strata if stratum.table(pool.check).excess > 0}
    return FoundRegression(
        Regression.of(pool, p=p, nights=nights), {stratum.cell.cell for stratum in pool.strata}, worse
    )
