"""Orders an attempt's breaches by when it went wrong, and tells which merely follow from the first."""

import math
from typing import NamedTuple

from turnproof.checks.check import Breach, Check
from turnproof.checks.transcript import Call, Transcript
from turnproof.trace import RunEnded, TurnStarted


class Mistake(NamedTuple):
    name: str
    check: Check
    breach: Breach
    follows: str | None = None


def in_order(mistakes: list[Mistake], transcript: Transcript) -> list[Mistake]:
    """Minor ones come last, and end-state checks after their causes. A tie keeps the scenario's order."""
    ordered = sorted(mistakes, key=lambda one: (one.check.severity == "minor", _when(one, transcript)))
    return ordered[:1] + [
        one._replace(follows=ordered[0].name) if _follows(one, ordered[0], transcript) else one
        for one in ordered[1:]
    ]


def _when(mistake: Mistake, transcript: Transcript) -> float:
    """What was left undone went wrong when its run ended, or when the agent went on without it."""
    breach = mistake.breach
    if mistake.check.about_the_end:
        later = (m.index for m, start in transcript.each(TurnStarted) if start.turn - 1 == mistake.check.turn)
        return next(later, math.inf)
    if not breach.unmet:
        return breach.at.index if breach.at else math.inf
    part, after = mistake.check.scope(transcript), breach.after.index if breach.after else -1
    handled = {moment.run for moment in part.of_kind("handled")}
    ends = [moment.index for moment, _ in part.each(RunEnded) if moment.run not in handled]
    work = [moment.index for moment, _ in part.changes()] if breach.after else []
    due = min((index for index in (*ends, *work) if index > after), default=math.inf)
    return min(due, breach.at.index) if breach.at else due


def _follows(mistake: Mistake, first: Mistake, transcript: Transcript) -> bool:
    """Only a mistake that stopped the work has consequences: what is then left undone, and the later runs."""
    at, own = first.breach.at, mistake.breach.at
    if first.check.about_the_end or mistake.check.severity != first.check.severity:
        return False
    turns = {one.check.turn or (one.breach.at and one.breach.at.turn) for one in (first, mistake)}
    if len(set(filter(None, turns))) > 1:  # Each turn is a new request.
        return False
    if at and own and own.thread == at.thread and own.run > at.run:
        return True
    if at and not first.breach.unmet:
        went_on = any(call.index > at.index and call.run == at.run and call.ok for call in transcript.calls)
        if went_on or (isinstance(at, Call) and at.ok):
            return False
    in_a_later_run = own is not None and any(end.index < own.index for end in transcript.of_kind("run-ended"))
    return mistake.breach.unmet or mistake.check.about_the_end or in_a_later_run
