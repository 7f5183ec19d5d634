"""The check that an agent validated its work with something that could have failed."""

from typing import Annotated

from pydantic import AfterValidator

from turnproof.checks.check import Breach, Check
from turnproof.checks.globs import WorkspacePath
from turnproof.checks.needs import FileChanges, Need, ProbeResults
from turnproof.checks.patterns import shown
from turnproof.checks.selectors import Selected, Selector
from turnproof.checks.shell import runs
from turnproof.checks.transcript import Call, Transcript


def _a_command(command: str) -> str:
    if not runs(command, command):
        raise ValueError("this is not a shell command that could be run. Check its quotes")
    return command


class Validates(Check):
    """A shell call of its own checks the finished file, and would notice if it were wrong."""

    subject = "files"
    about_the_end = True

    validates: WorkspacePath
    before: Selected | None = None
    using: Annotated[str, AfterValidator(_a_command)] | None = None

    @property
    def needs(self) -> tuple[Need, ...]:
        return FileChanges((self.validates,)), self._probe, *super().needs

    @property
    def selectors(self) -> list[Selector]:
        return [Selector(tool="bash"), *super().selectors]

    def breach(self, transcript: Transcript) -> Breach | None:
        using = f"runs {shown(self.using)} and " if self.using else ""
        before = f", in a step before {self.before}" if self.before else ""
        expected = f"a shell call that {using}checks the finished {self.validates}{before}"
        probed = self._probe.read(transcript)
        if any(result.notices for result in probed.values()):
            return None
        if not (calls := self._shell_calls(transcript)):
            return Breach(expected, "no shell call")
        call, reason = calls[-1]
        return Breach(expected, f"{shown(call.command)}: {reason or probed[call.index].reason}", call)

    @property
    def _probe(self) -> ProbeResults:
        return ProbeResults(self.validates, self.using, self._candidates)

    def _candidates(self, transcript: Transcript) -> list[Call]:
        """The calls that only the probe can still rule out, latest first."""
        return [
            call for call, reason in reversed(self._shell_calls(self.scope(transcript))) if reason is None
        ]

    def _shell_calls(self, transcript: Transcript) -> list[tuple[Call, str | None]]:
        """Each shell call, with the reason why the trace alone rules it out, if it does."""
        changed = max(
            (moment.step for moment, path in transcript.changes() if path == self.validates), default=0
        )
        closing = self.before.successes(transcript)[:1] if self.before else []

        def reason(call: Call) -> str | None:
            if not call.ok:
                return "it had not finished" if call.output is None else "it failed"
            if call.arguments.get("background"):
                return "it ran in the background, so its result was not seen"
            if call.step <= changed:
                return f"{self.validates} changed in {'the same' if call.step == changed else 'a later'} step"
            if closing and call.step >= closing[0].step:
                return f"its result was not seen before {self.before}"
            if self.using and not runs(call.command, self.using):
                return "it does not run the named command"
            return None

        return [(call, reason(call)) for call in transcript.calls if call.tool == "bash"]
