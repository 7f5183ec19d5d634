"""Counts of a cell's results, and the pools in which cells are tested together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pydantic import Field, NonNegativeInt, model_validator

from turnproof.records import Record
from turnproof.reports.significance import Table
from turnproof.verdict import Cell, Verdict

MOST_ATTEMPTS = 10**6

Kind = Literal["cell", "model", "check"]


class Tally(Record):
    """Attempts that passed or failed. `checks` counts the failures on each check that is not minor."""

    passed: NonNegativeInt = 0
    failed: NonNegativeInt = 0
    checks: dict[str, NonNegativeInt] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.graded > MOST_ATTEMPTS or any(count > self.failed for count in self.checks.values()):
            raise ValueError("the counts do not add up")
        return self

    @property
    def graded(self) -> int:
        return self.passed + self.failed

    def __str__(self) -> str:
        return f"{self.passed}/{self.graded}"


def tally_of(verdicts: Iterable[Verdict]) -> Tally:
    passed, failed, checks = 0, 0, Counter[str]()
    for verdict in verdicts:
        passed += verdict.status == "passed"
        if verdict.status == "failed":
            failed += 1
            minor = {finding.check for finding in verdict.findings if finding.severity == "minor"}
            checks.update(check for check in dict.fromkeys(verdict.failed_checks) if check not in minor)
    return Tally(passed=passed, failed=failed, checks=dict(checks))


def total(tallies: Iterable[Tally]) -> Tally:
    passed, failed, checks = 0, 0, dict[str, int]()
    for tally in tallies:
        passed, failed = passed + tally.passed, failed + tally.failed
        for check, count in tally.checks.items():
            checks[check] = checks.get(check, 0) + count
    return Tally.model_construct(passed=passed, failed=failed, checks=checks)


class Stratum(NamedTuple):
    """One cell on both sides."""

    cell: Cell
    base: Tally
    new: Tally

    def table(self, check: str | None = None) -> Table:
        """With a check, an attempt counts as passed unless it failed that check."""
        base, new = (side.checks.get(check, 0) if check else side.failed for side in (self.base, self.new))
        return Table(self.base.graded - base, base, self.new.graded - new, new)


@dataclass(frozen=True)
class CellPool:
    """Cells that are tested together: on their passes, or on one `check`."""

    kind: Kind
    strata: Sequence[Stratum]
    check: str | None = None

    @property
    def tables(self) -> list[Table]:
        return [stratum.table(self.check) for stratum in self.strata]

    @property
    def sides(self) -> tuple[Tally, Tally]:
        a, b, c, d = map(sum, zip(*self.tables, strict=True))
        return Tally.model_construct(passed=a, failed=b), Tally.model_construct(passed=c, failed=d)

    @property
    def shared_axes(self) -> dict[str, str | None]:
        """What all of its cells have in common. The other axes are None."""
        cells = [stratum.cell.axes for stratum in self.strata]
        return {axis: one if all(c[axis] == one for c in cells) else None for axis, one in cells[0].items()}

    @property
    def moved_check(self) -> str | None:
        """The check whose failures grew most if the passes fell, and shrank most if they rose."""
        if self.check or not (excess := sum(table.excess for table in self.tables)):
            return self.check
        growth: dict[str, float] = defaultdict(float)
        for stratum in self.strata:
            for check in stratum.new.checks | stratum.base.checks:
                growth[check] += stratum.table(check).excess * excess
        return max((check for check in growth if growth[check] > 0), key=growth.__getitem__, default=None)


def by_model(strata: Iterable[Stratum]) -> dict[tuple[str, str], list[Stratum]]:
    """The cells of each agent and model."""
    groups = defaultdict(list)
    for stratum in strata:
        groups[stratum.cell.agent, stratum.cell.model].append(stratum)
    return groups


def model_pools(strata: Sequence[Stratum]) -> Iterator[CellPool]:
    """All of these cells, unless that would only repeat the test of one."""
    if sum(stratum.table().can_differ for stratum in strata) > 1:
        yield CellPool("model", strata)


def check_pools(strata: Sequence[Stratum]) -> Iterator[CellPool]:
    """One for each check that failed, unless that would only repeat the test of a cell or of them all."""
    varying = sum(stratum.table().can_differ for stratum in strata)
    for pool in _of_each_check(strata):
        telling = [stratum for stratum in pool.strata if stratum.table(pool.check).can_differ]
        is_every_failure = all(stratum.table(pool.check) == stratum.table() for stratum in telling)
        if telling and not (is_every_failure and len(telling) in (1, varying)):
            yield pool


def pools_across_models(strata: Sequence[Stratum]) -> Iterator[CellPool]:
    """One for each check that failed on several agents or models, as after a change to a prompt."""
    for pool in _of_each_check(strata):
        if len(by_model(stratum for stratum in pool.strata if stratum.table(pool.check).can_differ)) > 1:
            yield pool


def _of_each_check(strata: Sequence[Stratum]) -> Iterator[CellPool]:
    """Each over the scenarios in which it failed, on either side."""
    scenarios: dict[str, set[str]] = defaultdict(set)
    for stratum in strata:
        for check in stratum.new.checks | stratum.base.checks:
            scenarios[check].add(stratum.cell.scenario)
    for check, names in scenarios.items():
        yield CellPool("check", [stratum for stratum in strata if stratum.cell.scenario in names], check)


class PooledChange(Record):
    """A pool as it is reported. An axis is None unless all of its `cells` share it.

    `check` is the one that was tested if `kind` is `check`, and otherwise the one that moved most.
    """

    kind: Kind
    scenario: str | None
    agent: str | None
    model: str | None
    case: str | None
    arm: str | None
    check: str | None
    cells: int
    base: Tally
    new: Tally
    p: float

    @classmethod
    def of(cls, pool: CellPool, **more: object) -> Self:
        base, new = pool.sides
        found = {"kind": pool.kind, "check": pool.moved_check, "cells": len(pool.strata)}
        return cls.model_validate(found | pool.shared_axes | {"base": base, "new": new} | more)

    @property
    def name(self) -> str:
        axes = ", ".join(filter(None, (self.agent, self.model, self.case, self.arm))) or "all models together"
        if self.kind == "cell":
            return f"{self.scenario} [{axes}]"
        cells = f"{self.cells} cell{'s' * (self.cells > 1)}{f' of {self.scenario}' * bool(self.scenario)}"
        return f"{f'the check {self.check} in ' * (self.kind == 'check')}{cells} [{axes}]"
