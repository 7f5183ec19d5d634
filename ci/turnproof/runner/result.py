"""What an attempt gives back."""

from dataclasses import dataclass, field
from typing import Self

from turnproof.errors import Fault
from turnproof.evidence.artifacts import VERDICT
from turnproof.redaction.collect import Secrets
from turnproof.redaction.publish import publishable
from turnproof.reports.explanation import explain, status_line
from turnproof.trace import Trace
from turnproof.verdict import Planned, Verdict


@dataclass(frozen=True, slots=True)
class AttemptResult:
    """Neither the verdict nor the trace is redacted yet. Redact them with `secrets`."""

    verdict: Verdict
    trace: Trace = ()
    secrets: Secrets = field(default_factory=Secrets)
    unsaved: str = ""
    """Why its evidence could not be saved, if it could not."""

    @classmethod
    def lost(cls, planned: Planned, fault: Fault) -> Self:
        """The result of an attempt that could not be run, or whose process died."""
        return cls(Verdict.error(planned, fault.cause, str(fault)))

    def explanation(self) -> str:
        """The verdict in words, redacted and bounded."""
        verdict = publishable(self.verdict, self.secrets.redactor(), VERDICT)
        return "\n".join([status_line(verdict), *explain(verdict)])
