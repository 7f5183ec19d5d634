"""What a trace that was read from an agent's own session file can show, and what it cannot.

Such a file has the conversation and nothing else. It may also lack a part of that, as its `gaps` say.
"""

import math
import re
from collections.abc import Collection, Sequence
from typing import Any, Self

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import CannotTell, Spending
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.toolnames import SUBAGENT
from turnproof.trace import ROOT, Gap, RunEnded, ToolReturned

# Each kind of event that a session has, with those of its fields that are not known there.
RECORDED: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("thread-started", "prompted", "run-started", "run-ended", "settled"), ()),
    **dict.fromkeys(("step-started", "said", "tool-called", "tool-returned", "noted"), ()),
    "attempt-started": ("values",),
    "agent-ready": ("protections",),
    "turn-started": ("kind",),
    "model-responded": ("cost", "part"),
}
_SUBJECTS = {
    "files": "the workspace",
    "tasks": "the host's backlog",
    "outcome": "a validator's outcome",
    "prompts": "all that the model was sent",
}
_OF_THE_MAIN_THREAD = ("prompted", "run-started", "run-ended", "settled", "turn-started", "agent-ready")
_TROUBLE = re.compile(
    r"(?<!\b0 )(?<!\bno )\b(?:[a-z]{0,30}(?:error|exception)|fail|fatal|denied|refus|reject|invalid"
    r"|no such|cannot|not (?:found|allowed|permitted|exist)|could not"
    r"|unable to|timed out|did not)(?![a-z]{0,30}_)",
    re.IGNORECASE,
)
_NEEDS_A_RUN = "Only `turnproof run` sees that."


def require_recorded(check: Check, transcript: Transcript, fake_commands: Collection[str]) -> None:
    """Raises CannotTell if the check asks for what no session has, or what this one leaves out."""
    if check.subject in _SUBJECTS:
        raise _unseen(_SUBJECTS[check.subject])
    for selector in check.selectors:
        if selector.tool in fake_commands:
            raise _unseen(f"the runs of the fake {selector.tool}")
        _require_event(selector)
        if "ok" in selector.wanted:
            _require_no_gap(transcript, "outcomes")
        if selector.thread not in (None, ROOT) or selector.event == "thread-started":
            _require_no_gap(transcript, "subagents")
    if any(isinstance(need, Spending) and need.seconds for need in check.needs):
        _require_no_gap(transcript, "times")


def require_certain(check: Check, applies: bool, breach: Breach | None, transcript: Transcript) -> None:
    """Raises CannotTell if this outcome rests on something being absent, and a gap could hide that.

    A `never` that holds does, as does an `order` that fails. A `never` that fails always stands.
    A session that is still being written, or was compacted, passes as far as it goes.
    """
    sought = check.sought if applies or not check.when else [check.when]
    if applies and not _rests_on_absence(check, breach):
        if breach and isinstance(breach.at, Call):
            _require_known_paths(sought, [breach.at])
        return
    _require_no_gap(transcript, "lines")
    _require_known_paths(sought, transcript.calls)
    if check.reads_outputs:
        _require_no_gap(transcript, "outputs")
    if any(selector.tool in ("bash", "edit", "write") for selector in sought):
        _require_no_gap(transcript, "tools")
    # Only what lies between these two could change the outcome. None is the session's own start, or end.
    after, before = (breach.after, breach.before) if breach and check.holds_by_absence else (None, None)
    if any(map(_could_be_a_subagents, sought)) and _delegates_between(after, before, transcript):
        _require_no_gap(transcript, "subagents")
    if not (after or check.turn or (applies and check.subject == "answer")):
        _require_no_gap(transcript, "start")
        if breach or any(isinstance(need, Spending) for need in check.needs):
            _require_no_gap(transcript, "compacted")
    if breach and not before and _reaches_the_end(check, transcript):
        _require_no_gap(transcript, "end")
        if any(end.outcome != "completed" for _, end in transcript.each(RunEnded)[-1:]):
            raise CannotTell("its last turn was stopped", advice="The agent may have been about to do it.")


def with_assumed_calls_failed(transcript: Transcript) -> Transcript | None:
    """The other way to read a session in which some calls may have failed. None if it has no such call.

    Where a file does not say how a call ended, its result is the evidence, unless that is empty or troubling.
    """
    doubtful = {
        moment.index
        for moment, result in transcript.each(ToolReturned)
        if result.assumed and (not result.output.strip() or _TROUBLE.search(result.output))
    }
    if not doubtful:
        return None
    trace = [
        moment.event.model_copy(update={"ok": False}) if moment.index in doubtful else moment.event
        for moment in transcript.moments
    ]
    return Transcript(trace, transcript.results)


def require_alike(check: Check, one: tuple[bool, Breach | None], other: tuple[bool, Breach | None]) -> None:
    """Raises CannotTell if the two readings differ in whether the check applies, or in how it is broken.

    `exactly: 1` of two such calls is too many on one reading and too few on the other, so it may well hold.
    """

    def gist(applies: bool, breach: Breach | None) -> object:
        reached = breach.after.index if breach and breach.after and not check.holds_by_absence else None
        return applies, breach and (breach.unmet, reached)

    if gist(*one) != gist(*other):
        raise CannotTell(
            "it depends on a call that may have failed", advice="The file does not say how that ended."
        )


def _rests_on_absence(check: Check, breach: Breach | None) -> bool:
    if breach is None:
        return check.holds_by_absence
    return bool(breach.unmet or breach.before or check.about_the_end or not check.holds_by_absence)


def _could_be_a_subagents(selector: Selector) -> bool:
    return selector.thread != ROOT and selector.event not in _OF_THE_MAIN_THREAD


def _delegates_between(after: Moment | None, before: Moment | None, transcript: Transcript) -> bool:
    """True also if no call shows where the missing subagent was started."""
    since, until = after.index if after else -1, before.index if before else math.inf
    starts = [call.index for call in transcript.calls if call.tool == SUBAGENT]
    return not starts or any(since < start < until for start in starts)


def _reaches_the_end(check: Check, transcript: Transcript) -> bool:
    """False for a check on one turn or run, if another came after that."""
    ends = check.scope(transcript).of_kind("run-ended") if check.turn or check.run else []
    return not ends or ends[-1] is transcript.of_kind("run-ended")[-1]


class Guarded(Transcript):
    """A session's transcript for a user's own function, which does not declare what it reads."""

    _asked: list[CannotTell]
    _walked: list[bool]

    @classmethod
    def of(cls, transcript: Transcript) -> Self:
        guarded = cls.__new__(cls)
        vars(guarded).update(vars(transcript), _asked=[], _walked=[])
        if transcript.whole is not transcript:
            guarded._whole = whole = cls.of(transcript.whole)
            whole._asked, whole._walked = guarded._asked, guarded._walked
        return guarded

    def __getattribute__(self, name: str) -> Any:
        if name == "moments":
            self._walked.append(True)
        return super().__getattribute__(name)

    def of_kind(self, kind: str) -> list[Moment]:
        if kind not in RECORDED:
            self._asked.append(_unseen(f"the event {kind}"))
        return super().of_kind(kind)

    def require_enough(self, held: bool) -> None:
        """Raises CannotTell if the function asked for what is not there, or may have sought it in vain."""
        if self._asked:
            raise self._asked[0]
        if held and self._walked:
            advice = "Have it read `calls`, or `each(KIND)`, so that it is known what it looks for."
            raise CannotTell("it reads `moments`, and a session has only some kinds of event", advice=advice)


def _require_event(selector: Selector) -> None:
    if selector.event is None:
        return
    if selector.event not in RECORDED:
        raise _unseen(f"the event {selector.event}")
    if unknown := selector.wanted.keys() & RECORDED[selector.event]:
        raise _unseen(f"the `{min(unknown)}` of {selector.event}")


def _require_known_paths(selectors: Sequence[Selector], calls: Sequence[Call]) -> None:
    """ATIF seldom names its workspace, and a session can move to another checkout."""
    for selector in selectors:
        if not isinstance(wanted := selector.wanted.get("arguments", {}).get("path"), str):
            continue
        for path in (str(call.arguments.get("path")) for call in calls if call.tool == selector.tool):
            if path.startswith("/") and path.endswith(f"/{wanted}"):
                raise CannotTell(f"{path} may or may not be {wanted}", advice="Give the path with `matches`.")


def _require_no_gap(transcript: Transcript, gap: Gap) -> None:
    if gap in transcript.gaps:
        raise CannotTell("a part of the session is missing", advice=transcript.gaps[gap])


def _unseen(what: str) -> CannotTell:
    return CannotTell(f"a session does not show {what}", advice=_NEEDS_A_RUN)
