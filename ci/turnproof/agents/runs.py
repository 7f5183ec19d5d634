"""What an agent's lines amount to: runs, and the canonical events within them. No I/O.

A run is open while the agent is busy or has yet to answer for a text that it was sent. So a steer that
crosses the agent's own end of a run on the wire keeps the run open, and is not lost.
"""

import os
import re
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from turnproof.agents.driver import Launch, Session
from turnproof.errors import Fault
from turnproof.models.tools import canonical, unmarked_servers
from turnproof.trace import Noted, Said, StepStarted, ToolCalled, ToolReturned

_STATUS = re.compile(r"([45]\d\d)\b")
_REFUSED = re.compile(r"\b40[13]\b|unauthori[sz]ed|authenticat|api[ _-]?key|oauth|/login", re.IGNORECASE)
_NO_NAMESPACES = re.compile(r"^bwrap: (loopback: Failed RTM_NEWADDR|setting up uid map).*", re.MULTILINE)


def provider_fault(message: str, status: int | None = None) -> Fault:
    """A failed model request as the agent reports it. Some agents give only text."""
    status = status or (int(found[1]) if (found := _STATUS.match(message)) else None)
    refused = status in (401, 403) if status else _REFUSED.search(message)
    said = f"{status}: {message}" if status and str(status) not in message else message
    return Fault("auth" if refused else "provider", f"The model request failed: {said}")


def tools_called(launch: Launch, call: str, name: str, given: dict[str, Any] | str) -> list[ToolCalled]:
    """A call in canonical terms. Each further file of a patch is a call of its own, with a numbered id."""
    events = []
    for number, (tool, arguments) in enumerate(canonical(name, given, unmarked_servers(launch.agent)), 1):
        if isinstance(path := arguments.get("path"), str):
            arguments = arguments | {"path": _relative(path, launch.policy.workspace)}
        id = call if number == 1 else f"{call}#{number}"
        events.append(ToolCalled(call=id, tool=tool, native=name, arguments=arguments))
    return events


def _relative(path: str, workspace: Path) -> str:
    """A path outside the workspace stays as it is."""
    for root in (workspace, workspace.resolve()):
        if (whole := Path(os.path.normpath(root / path))).is_relative_to(root):
            return str(whole.relative_to(root))
    return path


@dataclass
class Run:
    words: str = ""
    acted: bool = False
    fault: Fault | None = None
    over: bool = False


class Runs:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.busy = False
        self._announced: deque[Run] = deque()
        self.current: Run | None = None
        self.unanswered: set[str] = set()
        self.calls: dict[str, list[ToolCalled]] = {}
        """The calls that have not returned."""
        self.responding = False

    def prompted(self) -> Run:
        self.current = self.current or Run()
        return self.current

    def follow(self) -> Run:
        """The oldest run that the agent began by itself."""
        if not self._announced:
            raise Fault("unsupported", "The agent has begun no run of its own that could be followed.")
        run = self._announced.popleft()
        if self._announced:
            self._session.wake()
        return run

    def working(self) -> Run:
        """The agent is busy, or is about to be. If nobody asked it to, the host is woken."""
        self.busy = True
        if not self.current:
            self.current = Run()
            self._announced.append(self.current)
            if len(self._announced) == 1:
                self._session.wake()
        return self.current

    def idle(self) -> None:
        self.busy = False
        self.answered()

    def answered(self, *texts: str) -> None:
        self.unanswered.difference_update(texts)
        if self.current and not self.busy and not self.unanswered:
            self.current.over = True
            self.current = None

    def step(self) -> None:
        """A response from the model, which makes good any failed request before it."""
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

    def said(self, text: str) -> None:
        if text.strip():
            run = self.working()
            run.words, run.acted = f"{run.words}\n{text}" if run.words else text, True
            self._session.emit(Said(text=text))

    def called(self, call: str, name: str, given: dict[str, Any] | str) -> None:
        if call in self.calls:
            return
        self.calls[call] = tools_called(self._session.launch, call, name, given)
        if self.current:
            self.current.acted = True
        for event in self.calls[call]:
            self._session.emit(event)

    def returned(self, call: str, ok: bool, output: str) -> None:
        if not (events := self.calls.pop(call, None)):
            return
        for event in events:
            self._session.emit(ToolReturned(call=event.call, ok=ok, output=output))
        command = str(events[0].arguments.get("command", "bwrap"))
        if not ok and "bwrap" not in command and (refusal := _NO_NAMESPACES.search(output)):
            raise Fault(
                "agent",
                f"The agent's own sandbox cannot start on this machine ({refusal[0]}). "
                "Turn it off in the agent's settings: turnproof's sandbox already holds the agent.",
            )

    def note(self, text: str) -> None:
        self._session.emit(Noted(text=text))
