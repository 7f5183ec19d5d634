"""The check that an agent validated its work with something that could have failed."""

from typing import Annotated

from pydantic import AfterValidator

from turnproof.checks.check import Breach, Check
from turnproof.checks.patterns import WorkspacePath, shown
from turnproof.checks.selectors import Selected, Selector
from turnproof.checks.shell import runs
from turnproof.checks.transcript import Call, Transcript
from turnproof.trace import Probed


def _a_command(command: str) -> str:
    if not runs(command, command):
        raise ValueError("this is not a shell command that could be run. Check its quotes")
    return command


class Validates(Check):
    """A shell call of its own checks the finished file, and would notice if it were wrong."""

    validates: WorkspacePath
    before: Selected | None = None
    using: Annotated[str, AfterValidator(_a_command)] | None = None

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.validates,)

    @property
    def selectors(self) -> list[Selector]:
        return [Selector(tool="bash"), *super().selectors]

    def candidates(self, transcript: Transcript) -> list[Call]:
        """The calls that only the probe can still rule out, latest first."""
        return [call for call, objection in reversed(self._objections(transcript)) if objection is None]

    def breach(self, transcript: Transcript) -> Breach | None:
        using = f"runs {shown(self.using)} and " if self.using else ""
        before = f", in a step before {self.before}" if self.before else ""
        expected = f"a shell call that {using}checks the finished {self.validates}{before}"
        probes = {(p.step, p.command): p for _, p in transcript.each(Probed) if p.path == self.validates}
        breach = Breach(expected, "no shell call")
        for call, objection in self._objections(transcript):
            probe = probes.get((call.step, command_of(call)))
            if objection is None and probe and probe.notices:
                return None
            reason = objection or (probe.reason if probe else "it was not probed")
            breach = Breach(
                expected, f"{shown(command_of(call))}: {reason}", call, examined=bool(objection or probe)
            )
        return breach

    def _objections(self, transcript: Transcript) -> list[tuple[Call, str | None]]:
        changed = max(
            (moment.step for moment, path in transcript.changes() if path == self.validates), default=0
        )
        closing = self.before.successes(transcript)[:1] if self.before else []

        def objection(call: Call) -> str | None:
            if not call.ok:
                return "it failed"
            if call.arguments.get("background"):
                return "it ran in the background, so its result was not seen"
            if call.step <= changed:
                return f"{self.validates} changed in {'the same' if call.step == changed else 'a later'} step"
            if closing and call.step >= closing[0].step:
                return f"its result was not seen before {self.before}"
            if self.using and not runs(command_of(call), self.using):
                return "it does not run the named command"
            return None

        return [(call, objection(call)) for call in transcript.calls if call.tool == "bash"]


def command_of(call: Call) -> str:
    return str(call.arguments.get("command", ""))
