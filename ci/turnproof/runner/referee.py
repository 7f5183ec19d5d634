"""Decides when an attempt is over: settled, cut short by a fault, or out of time."""

import asyncio
import time

from turnproof import trace as events
from turnproof.errors import Fault
from turnproof.runner.recorder import Recorder

LONGEST_SILENCE = 120


class Referee:
    def __init__(self, recorder: Recorder, timeout: float) -> None:
        self.deadline = time.monotonic() + timeout
        self._timeout = timeout
        self._recorder = recorder
        self._settled = self._crash_expected = False
        self._fault: Fault | None = None
        self._changed = asyncio.Event()
        recorder.observers.append(self._observe)

    def stop(self, fault: Fault) -> None:
        """The first fault is the cause, and those that follow are its effects."""
        self._fault = self._fault or fault
        self._changed.set()

    async def settled(self, quiet: float = 0) -> None:
        """Return once the agent has settled, and stayed so for `quiet` seconds. Raises Fault otherwise."""
        while not self._fault:
            if self._settled and not quiet:
                return
            self._changed.clear()
            try:
                async with asyncio.timeout(quiet if self._settled else self.deadline - time.monotonic()):
                    await self._changed.wait()
            except TimeoutError:
                if self._settled:
                    return
                self.stop(self._overdue())
        raise self._fault

    def _observe(self, event: events.Event) -> None:
        match event:
            case events.Settled() | events.RunStarted() if event.thread == events.ROOT:
                self._settled = isinstance(event, events.Settled)
                self._changed.set()
            case events.Faulted():
                self.stop(Fault(event.cause, event.message))
            case events.Intervened(action="kill-agent"):
                self._crash_expected = True
            case events.RunEnded(outcome="failed", cause="agent") if self._crash_expected:
                self._crash_expected = False
            case events.RunEnded(outcome="failed"):
                self.stop(Fault(event.cause or "agent", event.error or "The run failed."))
            case events.ModelFailed(final=True) if event.role == "agent" or event.cause == "budget":
                self.stop(Fault(event.cause, event.message))

    def _overdue(self) -> Fault:
        """Only an agent that was still working has failed. Silence is its provider's or program's fault."""
        open_calls: dict[str, str] = {}
        asking: dict[str, events.ModelRequested | events.ModelFailed] = {}
        background: dict[str, tuple[str, ...]] = {}
        lost = 0.0
        for event in (trace := self._recorder.trace()):
            match event:
                case events.ToolCalled():
                    open_calls[event.call] = event.tool
                case events.ToolReturned():
                    open_calls.pop(event.call, None)
                case events.ModelRequested() | events.ModelFailed() | events.ModelResponded():
                    earlier = asking.pop(event.thread, None)
                    if earlier and events.ModelFailed in (type(earlier), type(event)):
                        lost += event.at - earlier.at
                    if not isinstance(event, events.ModelResponded):
                        asking[event.thread] = event
                case events.BackgroundChanged():
                    background[event.thread] = event.running
        after = f"after {self._timeout:g} s"
        silent = time.monotonic() - trace[-1].at > min(self._timeout / 2, LONGEST_SILENCE)
        if tool := next(
            iter(open_calls.values()), "background command" if any(background.values()) else None
        ):
            return Fault("timeout", f"The agent's {tool} was still running {after}.")
        for request in asking.values():
            if request.role == "judge":
                return Fault("judge", f"The judge had not answered {after}.")
            if isinstance(request, events.ModelFailed):
                return Fault("provider", f"The provider was still failing {after}: {request.message}")
            if silent:
                return Fault("provider", f"The provider had not answered {after}.")
        if lost > self._timeout / 2:
            return Fault("provider", f"The provider's failures took {lost:.1f} s of the {self._timeout:g} s.")
        if silent or not any(isinstance(event, events.ToolCalled | events.Said) for event in trace):
            return Fault(
                "agent", f"The agent was silent, and timed out {after}. The last event was {trace[-1].event}."
            )
        return Fault("timeout", f"The agent was still working {after}.")
