"""What every kind of check has in common."""

from abc import abstractmethod
from dataclasses import dataclass

from pydantic import Field

from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Moment, Transcript
from turnproof.records import Authored
from turnproof.verdict import Severity


@dataclass(frozen=True)
class Breach:
    """Why a check does not hold, and where in the trace."""

    expected: str
    seen: str
    at: Moment | None = None
    examined: bool = True
    """False when the attempt ran without this check, and so never gathered what it needs."""


class Check(Authored):
    rule: str | None = Field(None, description="The rule in words, shown when the check fails")
    severity: Severity = "critical"

    @abstractmethod
    def breach(self, transcript: Transcript) -> Breach | None:
        """None when the check holds."""

    @property
    def selectors(self) -> list[Selector]:
        values = (item for _, value in self for item in (value if isinstance(value, tuple) else [value]))
        return [value for value in values if isinstance(value, Selector)]

    @property
    def host_events(self) -> set[str]:
        """The kinds of event that it reads and that no script controls."""
        return {selector.event for selector in self.selectors if selector.event}

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that it must see, even where Git would ignore them."""
        return ()
