"""What was planned, and what became of each attempt."""

from operator import attrgetter
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from turnproof.errors import Cause
from turnproof.records import Record

Status = Literal["passed", "failed", "error"]
ValidationOutcome = Literal["accepted", "force-accepted", "rejected", "skipped"]
Severity = Literal["critical", "minor", "validity"]
CellKey = tuple[str | None, ...]


class Usage(Record):
    """Tokens. `input` includes the `cached` ones and the `cache_writes`, and `output` the `reasoning`."""

    input: int = 0
    output: int = 0
    cached: int = 0
    cache_writes: int = 0
    reasoning: int = 0

    def __add__(self, other: Self) -> Usage:
        return Usage(**{name: count + getattr(other, name) for name, count in vars(self).items()})


class Cell(Record):
    """What the repeats of an attempt have in common. Reports list each of its AXES.

    An axis that does not apply is None. `revision` is no axis. It repeats the `arm` of a `--contract`.
    """

    scenario: str
    agent: str
    model: str
    case: str | None = None
    arm: str | None = None
    revision: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_arm(cls, given: Any) -> Any:
        """Reports and evidence in format 1 have only the revision."""
        if isinstance(given, dict) and given.get("revision") and "arm" not in given:
            return given | {"arm": given["revision"]}
        return given

    @property
    def cell(self) -> CellKey:
        """The values of the axes, by which to group and compare."""
        key: CellKey = _axis_values(self)
        return key

    @property
    def axes(self) -> dict[str, str | None]:
        return dict(zip(AXES, self.cell, strict=True))

    def label(self, *more: str) -> str:
        """The scenario, and in brackets the other axes and `more`."""
        return f"{self.scenario} [{', '.join(filter(None, (*self.cell[1:], *more)))}]"


AXES = tuple(name for name in Cell.model_fields if name != "revision")
_axis_values = attrgetter(*AXES)


class Planned(Cell):
    """One attempt of a plan.

    Its cell may grow to `max_repeat` attempts against a baseline. `fingerprint` changes when it is edited.
    """

    repeat: int = 1
    rehearsal: bool = False
    min_pass_rate: float | None = None
    max_repeat: int | None = None
    fingerprint: str | None = None

    def repeated(self, repeat: int) -> Planned:
        """Another attempt of its cell."""
        return Planned(**{name: getattr(self, name) for name in Planned.model_fields} | {"repeat": repeat})

    @property
    def name(self) -> str:
        """Unique within a plan."""
        return f"{self.label()} #{self.repeat}"


class Plan(Record):
    """Every attempt that must have a verdict. `left_out` says what was not planned, and why.

    Each list in `arms` is compared with its first. None there is `--contract built-in`.
    """

    attempts: tuple[Planned, ...]
    left_out: tuple[str, ...] = ()
    arms: tuple[tuple[str | None, ...], ...] = ()


class Finding(Record):
    """A check that did not hold. `event` indexes the offending event in the trace.

    It is `unmet` when something was left undone, rather than done wrong. `follows` names the check of the
    first mistake, if this is merely a result of that.
    """

    check: str
    severity: Severity = "critical"
    rule: str
    expected: str
    seen: str
    unmet: bool = False
    follows: str | None = None
    step: int | None = None
    event: int | None = None
    file: str | None = None
    line: int | None = None


class Verdict(Planned):
    """What became of one attempt.

    `message` is the main finding, or what went wrong. `undecided_checks` lacked the evidence that they need,
    and the `when` of `skipped_checks` was not met.
    `cost` is in US dollars, and None when unknown. `servers` has the server of each real model that it used.
    `requested` has each model and thinking setting that was really sent.
    """

    status: Status
    cause: Cause | None = None
    message: str = ""
    failed_checks: tuple[str, ...] = ()
    passed_checks: tuple[str, ...] = ()
    undecided_checks: tuple[str, ...] = ()
    skipped_checks: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    critical_passed: bool | None = None
    accuracy: float | None = None
    validation_outcome: ValidationOutcome = "skipped"
    calls: tuple[str, ...] = ()
    milestones: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    agent_version: str | None = None
    protections: tuple[str, ...] = ()
    retries: int = 0
    duration: float = 0
    usage: Usage = Usage()
    cost: float | None = None
    servers: dict[str, str] = Field(default_factory=dict)
    requested: tuple[str, ...] = ()
    stop_reasons: tuple[str, ...] = ()
    evidence_dir: str | None = None
    trace_file: str | None = None

    @property
    def own_findings(self) -> list[Finding]:
        """Those that do not merely follow from the first."""
        return [finding for finding in self.findings if not finding.follows]

    @property
    def following(self) -> str:
        """The checks whose findings do."""
        return ", ".join(finding.check for finding in self.findings if finding.follows)

    @classmethod
    def error(cls, planned: Planned, cause: Cause, message: str, **more: object) -> Self:
        """The verdict of an attempt that left no trace to grade."""
        fields = {name: getattr(planned, name) for name in Planned.model_fields}
        return cls.model_validate(fields | more | {"status": "error", "cause": cause, "message": message})
