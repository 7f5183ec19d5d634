"""Which cells are red, and what a run adds to the baseline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal

from turnproof.reports.history import EMPTY, Baseline, Night, Use
from turnproof.reports.pooling import Tally, tally_of
from turnproof.reports.regressions import BaselineTests, FoundRegression, misses_minimum
from turnproof.reports.sequential import Rule
from turnproof.verdict import CellKey, Plan, Planned, Verdict

Ruling = Literal["regression", "below-minimum", "no-baseline", "too-few", "noise", "minimum"]
"""What a cell's failures amount to."""
FORGIVEN: dict[Ruling | None, str] = {"noise": "the baseline's noise", "minimum": "a minimum pass rate"}
"""The rulings that are green, each with what its failures are within."""

THIN_BASELINE = 9
BROAD = 3
"""With fewer cells worse than this, more attempts may yet show that one of them is the cause."""

Cells = dict[CellKey, list[Verdict]]


def by_cell(verdicts: Iterable[Verdict]) -> Cells:
    cells: Cells = defaultdict(list)
    for verdict in verdicts:
        cells[verdict.cell].append(verdict)
    return dict(cells)


def _may_have_broken(rule: Rule, tonight: Tally) -> bool:
    """A cell that went from 2/2 to 0/2 is not excused as noise, since no result could have been worse."""
    if tonight.passed or rule.can_tell:
        return False
    return not rule.base_failed or rule.base_failed < rule.base_passed < THIN_BASELINE


class Decision:
    """`runs` are the attempts as the first run left them, and then as each re-run did.

    Each is judged by itself and the worst stands, so that a re-run cannot dilute a failure.
    """

    def __init__(self, plan: Plan, history: Baseline | None, runs: Sequence[Sequence[Verdict]]) -> None:
        self._history = history
        self._runs = list(map(by_cell, runs))
        self.tests = BaselineTests(plan, history or EMPTY)
        found = (one for cells in self._runs for one in self.tests.regressions(cells))
        self.found: list[FoundRegression] = list({one.regression.name: one for one in found}.values())
        self._worse = {key for one in self.found for key in one.worse}
        self.rulings = {key: ruling for key in self._runs[0] if (ruling := self._ruling(key))}

    @cached_property
    def wanted(self) -> list[Planned]:
        """The next attempts of each cell that is still in doubt. A broad slump leaves none in doubt."""
        broad = (one for one in self.found if len(one.worse) >= BROAD or one.regression.kind == "cell")
        settled = {key for one in broad for key in one.tested}
        attempts = []
        for key in (key for key in self._runs[0] if key in self.tests.rules and key not in settled):
            last = max(self._runs[0][key], key=lambda verdict: verdict.repeat)
            more = min(self.tests.more(cells[key]) for cells in self._runs)
            attempts += [last.repeated(last.repeat + added) for added in range(1, more + 1)]
        return attempts

    def next_history(self, date: str, *, trusted: bool = True) -> Baseline:
        """A run with no history before it is taken as it is, but for the cells that never passed."""
        return (self._history or EMPTY).adding(self._nights(date, trusted))

    def _ruling(self, key: CellKey) -> Ruling | None:
        runs = [cells[key] for cells in self._runs if any(one.status == "failed" for one in cells[key])]
        if not runs:
            return None
        if key in self._worse:
            return "regression"
        if any(misses_minimum(verdicts) or misses_minimum(self.tests.planned(verdicts)) for verdicts in runs):
            return "below-minimum"
        if not (rule := self.tests.rules.get(key)):
            return "no-baseline" if runs[0][0].min_pass_rate is None else "minimum"
        return "too-few" if any(_may_have_broken(rule, tally_of(verdicts)) for verdicts in runs) else "noise"

    def _nights(self, date: str, trusted: bool) -> Iterator[tuple[Planned, Night]]:
        uses = self._uses(trusted)
        for key, verdicts in self._runs[0].items():
            # Attempts that were added because of a failure would bias the baseline downwards.
            kept = self.tests.planned(verdicts) if uses[key] == "counted" else verdicts
            yield verdicts[0], Night.of(kept, uses[key], date)

    def _uses(self, trusted: bool) -> Mapping[CellKey, Use]:
        cells = self._runs[0]
        if self._history is None:
            tallies = {key: tally_of(verdicts) for key, verdicts in cells.items()}
            return {
                key: "counted" if t.passed else "red" if t.failed else "held" for key, t in tallies.items()
            }
        red = {key for one in self.found for key in one.tested}
        regressed = {(cells[key][0].agent, cells[key][0].model) for key in red}
        red |= {key for key, ruling in self.rulings.items() if ruling not in FORGIVEN}
        held = {planned.cell for planned in self.wanted} | {
            key
            for key, verdicts in cells.items()
            if not trusted
            or any(verdict.status == "error" for verdict in verdicts)
            or (key in self.tests.rules and (verdicts[0].agent, verdicts[0].model) in regressed)
        }
        return {key: "red" if key in red else "held" if key in held else "counted" for key in cells}
