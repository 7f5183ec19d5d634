"""What was planned, and what became of each attempt."""

from typing import Literal, NamedTuple, Self

from turnproof.errors import Cause
from turnproof.records import Record

Status = Literal["passed", "failed", "error"]
ValidationOutcome = Literal["accepted", "force-accepted", "rejected", "skipped"]
Severity = Literal["critical", "minor", "validity"]


class Usage(Record):
    """Tokens. `input` includes the `cached` ones."""

    input: int = 0
    output: int = 0
    cached: int = 0

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cached=self.cached + other.cached,
        )


class Cell(NamedTuple):
    """The attempts that differ only in their repeat."""

    scenario: str
    agent: str
    model: str
    revision: str | None


class Planned(Record):
    """One attempt of a plan. `revision` names a `--contract` file; None is the built-in contract."""

    scenario: str
    agent: str
    model: str
    revision: str | None = None
    repeat: int = 1
    rehearsal: bool = False
    min_pass_rate: float | None = None

    @property
    def cell(self) -> Cell:
        return Cell(self.scenario, self.agent, self.model, self.revision)

    @property
    def name(self) -> str:
        """Unique within a plan."""
        revision = f", {self.revision}" if self.revision else ""
        return f"{self.scenario} [{self.agent}, {self.model}{revision}] #{self.repeat}"


class Plan(Record):
    """Every attempt that must have a verdict. `left_out` says what was not planned, and why."""

    attempts: tuple[Planned, ...]
    left_out: tuple[str, ...] = ()


class Finding(Record):
    """A check that did not hold. `event` indexes the offending event in the trace."""

    check: str
    severity: Severity = "critical"
    rule: str
    expected: str
    seen: str
    step: int | None = None
    event: int | None = None
    file: str | None = None
    line: int | None = None


class Verdict(Planned):
    """`message` is the main finding, or what went wrong. `cost` is in US dollars, and None when unknown."""

    status: Status
    cause: Cause | None = None
    message: str = ""
    failed_checks: tuple[str, ...] = ()
    passed_checks: tuple[str, ...] = ()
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
    evidence_dir: str | None = None
    trace_file: str | None = None

    @classmethod
    def error(cls, planned: Planned, cause: Cause, message: str, **more: object) -> Self:
        """The verdict of an attempt that left no trace to grade."""
        terms = {name: getattr(planned, name) for name in Planned.model_fields}
        return cls.model_validate(terms | more | {"status": "error", "cause": cause, "message": message})
