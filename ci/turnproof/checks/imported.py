"""What a trace that was read from an agent's own session file can show, and what it cannot.

Such a file has the conversation and nothing else. It may also lack a part of that, as its `gaps` say.
"""

from collections.abc import Collection
from typing import Any, Self

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import CannotTell, Spending
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Moment, Transcript
from turnproof.toolnames import SUBAGENT
from turnproof.trace import ROOT, Gap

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


def require_certain(check: Check, breach: Breach | None, transcript: Transcript) -> None:
    """Raises CannotTell if a gap could hide what would change this outcome.

    What the agent did wrong stands. What it left undone may be in the part that is missing.
    """
    if not transcript.is_imported or (breach and not (breach.unmet or check.about_the_end)):
        return
    _require_no_gap(transcript, "lines")
    for selector in check.selectors:
        _require_known_paths(selector, transcript)
    if check.reads_outputs:
        _require_no_gap(transcript, "outputs")
    if not breach:
        if any(isinstance(need, Spending) and (need.tokens or need.cost) for need in check.needs):
            _require_no_gap(transcript, "subagents", "start")
        return
    part = check.scope(transcript)
    ends = part.of_kind("run-ended")
    if not ends or ends[-1] is transcript.of_kind("run-ended")[-1]:
        _require_no_gap(transcript, "end")
    if not check.about_the_end:
        since = breach.after.index if breach.after else -1
        if any(call.tool == SUBAGENT and call.index > since for call in part.calls):
            _require_no_gap(transcript, "subagents")
        if not breach.after:
            _require_no_gap(transcript, "start")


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


def _require_known_paths(selector: Selector, transcript: Transcript) -> None:
    """ATIF seldom names its workspace, and a session can move to another checkout."""
    if not (selector.tool and isinstance(wanted := selector.wanted.get("arguments", {}).get("path"), str)):
        return
    for path in (str(call.arguments.get("path")) for call in transcript.calls if call.tool == selector.tool):
        if path.startswith("/") and path.endswith(f"/{wanted}"):
            raise CannotTell(f"{path} may or may not be {wanted}", advice="Give the path with `matches`.")


def _require_no_gap(transcript: Transcript, *gaps: Gap) -> None:
    for gap in gaps:
        if gap in transcript.gaps:
            raise CannotTell("a part of the session is missing", advice=transcript.gaps[gap])


def _unseen(what: str) -> CannotTell:
    return CannotTell(f"a session does not show {what}", advice=_NEEDS_A_RUN)
