"""Turns what an agent reports into runs and events. It does no I/O.

A run is open while the agent is busy or has yet to answer for a text that it was sent. So text that is
sent just as the agent ends its run keeps that run open, and is not lost.
"""

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from turnproof.agents.calls import tools_called
from turnproof.agents.driver import Session
from turnproof.agents.permissions import answered
from turnproof.agents.process.failed_calls import fault_behind
from turnproof.errors import Fault
from turnproof.trace import Asked, Handled, Loaded, Noted, Said, StepStarted, ToolCalled, ToolReturned

_STATUS = re.compile(r"([45]\d\d)\b")
_REFUSED = re.compile(r"\b40[13]\b|unauthori[sz]ed|authenticat|api[ _-]?key|oauth|/login", re.IGNORECASE)


def provider_fault(message: str, status: int | None = None) -> Fault:
    """A failed model request as the agent reports it. Some agents give only text."""
    status = status or (int(found[1]) if (found := _STATUS.match(message)) else None)
    refused = status in (401, 403) if status else _REFUSED.search(message)
    said = f"{status}: {message}" if status and str(status) not in message else message
    return Fault("auth" if refused else "provider", f"The model request failed: {said}")


@dataclass
class TrackedRun:
    """`words` are the last that the model said. It has `acted` once it has said or called anything."""

    words: str = ""
    acted: bool = False
    fault: Fault | None = None
    over: bool = False


class RunTracker:
    """Follows an agent's runs as its driver reports them, and emits their events."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.busy = False
        self._announced: deque[TrackedRun] = deque()
        self.current: TrackedRun | None = None
        self.unanswered: set[str] = set()
        """The ids of what keeps the run open: texts that were sent, and subagents that are at work."""
        self.calls: dict[str, list[ToolCalled]] = {}
        """The calls that have not returned."""
        self.responding = False
        self._loaded: dict[str, Sequence[str]] = {}

    def prompted(self) -> TrackedRun:
        self.current = self.current or TrackedRun()
        return self.current

    def follow(self) -> TrackedRun:
        """The oldest run that the agent began by itself."""
        if not self._announced:
            raise Fault("unsupported", "The agent has begun no run of its own that could be followed.")
        run = self._announced.popleft()
        if self._announced:
            self._session.wake()
        return run

    def woken(self, text: str) -> None:
        """An extension has given the model `text`. That ends the run before it, and begins another."""
        if self.current:
            self.current.over = True
        self.busy, self.current = True, TrackedRun()
        self._announced.append(self.current)
        self._session.wake(text)

    def handled(self, output: str) -> None:
        """The prompt was a slash command, and needed no model."""
        run = self.prompted()
        run.words, run.acted = output, True
        self._session.emit(Handled(output=output))

    def working(self) -> TrackedRun:
        """The agent is busy, or is about to be. If nobody asked it to, the host is woken."""
        self.busy = True
        if not self.current:
            self.current = TrackedRun()
            self._announced.append(self.current)
            if len(self._announced) == 1:
                self._session.wake()
        return self.current

    def idle(self) -> None:
        self.busy = False
        self.answered()

    def answered(self, *ids: str) -> None:
        self.unanswered.difference_update(ids)
        if self.current and not self.busy and not self.unanswered:
            self.current.over = True
            self.current = None

    def step(self) -> None:
        """A response from the model, which clears the fault of any failed request before it."""
        run = self.working()
        run.words, run.fault = "", None
        self._session.emit(StepStarted())

    def respond(self) -> None:
        """For a wire that gives a response in parts. Its driver clears `responding` after the last."""
        if not self.responding:
            self.responding = True
            self.step()

    def failed(self, fault: Fault) -> None:
        self.working().fault = fault

    def said(self, text: str, subagent: str = "") -> None:
        """`subagent`, here and below, is the agent's own id for one."""
        if text.strip() and subagent:
            self._session.emit(Said(thread=f".{subagent}", text=text))
        elif text.strip():
            run = self.working()
            run.words, run.acted = f"{run.words}\n{text}" if run.words else text, True
            self._session.emit(Said(text=text))

    def called(self, call: str, name: str, given: dict[str, Any] | str, subagent: str = "") -> None:
        if call in self.calls:
            return
        events, thread = tools_called(self._session.launch, call, name, given), subagent and f".{subagent}"
        self.calls[call] = [event.model_copy(update={"thread": thread}) for event in events]
        if self.current:
            self.current.acted = True
        for event in self.calls[call]:
            self._session.emit(event)

    def returned(
        self, call: str, ok: bool, output: str, *, folder: str | None = None, late: bool = False
    ) -> None:
        if not (events := self.calls.pop(call, None)):
            return
        for event in events:
            self._session.emit(
                ToolReturned(
                    thread=event.thread, call=event.call, ok=ok, output=output, folder=folder, late=late
                )
            )
        if not ok and (fault := fault_behind(events[-1], output, self._session.launch)):
            raise fault

    def asked(self, request: Asked, calls: Sequence[ToolCalled] = ()) -> Asked:
        """Answer a request that concerns these parts of one call, or none. One refusal refuses them all.

        With no rule for it, a permission is given and a dialog is cancelled.
        """
        parts = [{"thread": call.thread, "about": call.tool, "arguments": call.arguments} for call in calls]
        requests = [request.model_copy(update=part) for part in parts] or [request]
        rules = self._session.launch.permissions
        decisions = [decision for one in requests if (decision := answered(one, rules))]
        decision = min(decisions, key=lambda one: one.allowed, default=None)
        if decision is None:
            decision = requests[-1].model_copy(update={"allowed": request.kind == "permission"})
            verb = "Allowed" if decision.allowed else "Declined"
            self.note(
                f"{verb} a request that no rule in `permissions` selects: {request.text or decision.about}"
            )
        self._session.emit(decision)
        return decision

    def open_or_new(self, call: str, name: str, given: dict[str, Any]) -> list[ToolCalled]:
        """The parts of a call, which the agent may ask about before it has reported it."""
        return self.calls.get(call) or tools_called(self._session.launch, call, name, given)

    def loaded(self, **names: Sequence[str]) -> None:
        """It is traced only when it has changed."""
        if any(names.values()) and names != self._loaded:
            self._loaded = names
            self._session.emit(Loaded.model_validate(names))

    def note(self, text: str) -> None:
        self._session.emit(Noted(text=text))
