"""The check that an agent validated its work with something that could have failed."""

import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from turnproof.checks.check import Breach, Check
from turnproof.checks.globs import WorkspacePath
from turnproof.checks.needs import Candidate, FileChanges, Need, ProbeResults
from turnproof.checks.selectors import Selected, Selector
from turnproof.checks.shell import commands_in
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.patterns import shown
from turnproof.trace import ModelRequested

_IN_THE_BACKGROUND = re.compile(r"(?i)\A.{0,200}(running in|moved to) (the )?background")
_REPORTS_SUCCESS = re.compile(r"<status>completed</status>|^Process exited with code 0", re.MULTILINE)
_LOOKS_LIKE_A_TEST = re.compile(r"test|check|spec|assert|python|node")
_ONLY_TALKS = re.compile(r"(\s*(echo|printf|sleep|true)\b[^;&|<`$\n]*+[;&\n]*+)+")
_STALE_BUT_NEAR = 3


def _a_command(command: str) -> str:
    with suppress(ValueError):
        if commands_in(command):
            return command
    raise ValueError("this is not a shell command that could be run. Check its quotes")


class Validates(Check):
    """A shell call of its own checks the finished file, and would notice if it were wrong."""

    subject = "files"
    about_the_end = True

    validates: WorkspacePath
    before: Selected | None = None
    using: Annotated[str, AfterValidator(_a_command)] | None = None
    kind: Literal["source", "data"] | None = Field(None, description="By default, told from the file's name")
    wrong: tuple[str, ...] = Field((), description="Texts of the file, each of which must be noticed")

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

        def nearness(call: Call) -> int:
            return (
                probed[call.index].nearness
                if call.index in probed
                else _STALE_BUT_NEAR * self._resembles(call)
            )

        call, reason = max(reversed(calls), key=lambda pair: nearness(pair[0]))
        reason = probed[call.index].reason if call.index in probed else reason or "it failed"
        # A call that has nothing to do with the file is not where the attempt went wrong.
        return Breach(expected, f"{shown(call.command)}: {reason}", call if nearness(call) else None)

    @property
    def _probe(self) -> ProbeResults:
        return ProbeResults(self.validates, self.using, self.kind, self.wrong, self._candidates)

    def _resembles(self, call: Call) -> bool:
        if self.using:
            return commands_in(self.using)[-1].program in call.command
        return self.validates.rpartition("/")[2] in call.command or bool(
            _LOOKS_LIKE_A_TEST.search(call.command)
        )

    def _closing(self, transcript: Transcript) -> Moment | None:
        return next(iter(self.before.successes(transcript)), None) if self.before else None

    def _candidates(self, whole: Transcript) -> list[Candidate]:
        """The calls that the trace alone does not rule out, latest first."""
        transcript = self.scope(whole)
        closing = self._closing(transcript)
        in_time = [m for m in transcript.moments if not closing or m.step < closing.step]
        calls = [call for call, reason in reversed(self._shell_calls(transcript)) if reason is None]
        return [_candidate(call, [m for m in in_time if m.index > call.index], transcript) for call in calls]

    def _shell_calls(self, transcript: Transcript) -> list[tuple[Call, str | None]]:
        """Each shell call, with the reason why the trace alone rules it out, if it does."""
        changes = (moment.step for moment, path in transcript.so_far.changes() if path == self.validates)
        changed, closing = max(changes, default=0), self._closing(transcript)

        def reason(call: Call) -> str | None:
            if call.step <= changed:
                return f"{self.validates} changed in {'the same' if call.step == changed else 'a later'} step"
            if closing and call.step >= closing.step:
                return f"its result was not seen before {self.before}"
            return "it had not finished" if call.output is None else None

        return [(call, reason(call)) for call in transcript.calls if call.tool == "bash"]


def _candidate(call: Call, afterwards: list[Moment], transcript: Transcript) -> Candidate:
    later = [moment for moment in afterwards if isinstance(moment, Call) and moment.step > call.step]
    told = [other.output or "" for other in later if not _ONLY_TALKS.fullmatch(other.command)]
    for request in (moment.event for moment in afterwards if isinstance(moment.event, ModelRequested)):
        told += [text for text in (*request.prompts, *request.results) if "<task-notification>" in text]
    in_background = call.arguments.get("background") or _IN_THE_BACKGROUND.match(call.output or "")
    return Candidate(
        call,
        folder=str(call.arguments.get("workdir") or call.folder or "."),
        is_awaited=not (in_background or call.late),
        is_reported=any(map(_REPORTS_SUCCESS.search, told)),
        told=tuple(told),
        patience=2 + 3 * (later[-1].event.at - call.event.at) if later else 0,
    )
