"""baseline.json: each cell's recent nights, which one nightly hands to the next."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from turnproof.records import Record
from turnproof.reports.pooling import Stratum, Tally, tally_of, total
from turnproof.reports.significance import p_worse
from turnproof.verdict import Cell, CellKey, Planned, Verdict

BASELINE = "baseline.json"

NIGHTS = 14
EARLIER_ATTEMPTS = 200
IDLE_NIGHTS = 30
SURELY_BETTER = 0.001

Use = Literal["counted", "red", "held"]


class Night(Tally):
    """One run of a cell. `cost` and `tokens` are the means for an attempt.

    Only a `counted` night is part of the baseline. A `red` one can be accepted. One that is `held` had
    errors, or a regression elsewhere on its agent and model.
    """

    date: Annotated[str, Field(pattern=r"^[\d-]{0,10}$")] = ""
    use: Use
    errors: NonNegativeInt = 0
    cost: NonNegativeFloat | None = None
    tokens: NonNegativeInt = 0

    @classmethod
    def of(cls, verdicts: Sequence[Verdict], use: Use, date: str) -> Self:
        graded = [verdict for verdict in verdicts if verdict.status != "error"]
        costs = [verdict.cost for verdict in graded if verdict.cost is not None]
        return cls(
            **dict(tally_of(graded)),
            date=date,
            use=use,
            errors=len(verdicts) - len(graded),
            cost=round(sum(costs) / len(costs), 8) if graded and len(costs) == len(graded) else None,
            tokens=sum(verdict.usage.input + verdict.usage.output for verdict in graded)
            // (len(graded) or 1),
        )


class CellHistory(Cell):
    """`earlier` sums the cell's first nights and then stays as it is, so a slow drift cannot carry it along.

    `idle` counts the runs since the cell was last planned.
    """

    fingerprint: str | None = None
    earlier: Tally = Tally()
    nights: tuple[Night, ...] = ()
    idle: NonNegativeInt = 0

    @property
    def periods(self) -> list[Tally]:
        """The baseline's parts, oldest first."""
        counted = (night for night in self.nights if night.use == "counted")
        return [period for period in (self.earlier, *counted) if period.graded]

    def adding(self, night: Night, fingerprint: str | None) -> Self:
        nights, earlier = [*self.nights, night], self.earlier
        counted = [one for one in nights if one.use == "counted"]
        if len(counted) > NIGHTS:
            nights.remove(oldest := counted.pop(0))
            # Otherwise a fall back to the old level would pass for noise.
            if p_worse([Stratum(self, total(counted), earlier).table()]) < SURELY_BETTER:
                earlier = Tally()
            if earlier.graded < EARLIER_ATTEMPTS:
                earlier = total([earlier, oldest])
        kept = [one for one in nights[:-NIGHTS] if one.use == "counted"] + nights[-NIGHTS:]
        changes = {"fingerprint": fingerprint, "earlier": earlier, "nights": tuple(kept), "idle": 0}
        return self.model_copy(update=changes)

    def accepting(self) -> Self:
        """Started afresh from its last night with a result, if that was red."""
        results = [
            night for night in self.nights if night.use == "red" or (night.graded and not night.errors)
        ]
        last = results[-1] if results else None
        if not last or last.use != "red":
            return self
        return self.model_copy(
            update={"earlier": Tally(), "nights": (last.model_copy(update={"use": "counted"}),)}
        )


class Baseline(Record):
    schema_version: Literal[1] = 1
    cells: tuple[CellHistory, ...]

    def of(self, planned: Planned) -> CellHistory | None:
        """None for a cell that is new, or was edited since. 0.1.0 did not record what would tell."""
        known = self._by_cell.get(planned.cell)
        return known if known and not self.is_edited(planned) else None

    def is_edited(self, planned: Planned) -> bool:
        known = self._by_cell.get(planned.cell)
        return bool(known and len({known.fingerprint, planned.fingerprint} - {None}) > 1)

    def adding(self, nights: Iterable[tuple[Planned, Night]]) -> Baseline:
        idle = (cell.model_copy(update={"idle": cell.idle + 1}) for cell in self.cells)
        cells = {cell.cell: cell for cell in idle if cell.idle <= IDLE_NIGHTS}
        for planned, night in nights:
            known = self.of(planned) or CellHistory.model_validate(planned.axes)
            cells[planned.cell] = known.adding(night, planned.fingerprint or known.fingerprint)
        return Baseline(cells=tuple(cells.values()))

    def accepting(self, scenarios: Collection[str] = ()) -> Baseline:
        """`scenarios` are full or short names. With none, every change is accepted."""

        def is_chosen(cell: CellHistory) -> bool:
            return (
                not scenarios or cell.scenario in scenarios or cell.scenario.rpartition("/")[2] in scenarios
            )

        return Baseline(cells=tuple(cell.accepting() if is_chosen(cell) else cell for cell in self.cells))

    @cached_property
    def _by_cell(self) -> dict[CellKey, CellHistory]:
        return {cell.cell: cell for cell in self.cells}


EMPTY = Baseline(cells=())
