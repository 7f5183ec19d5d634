"""Tells when an attempt's root thread has settled."""

import asyncio
from collections.abc import Callable

from turnproof import trace as events
from turnproof.errors import Fault
from turnproof.runner import blame
from turnproof.runner.deadline import Deadline
from turnproof.runner.recorder import Recorder


class Settling:
    """Reads an attempt's events as they come, to tell whether its root thread has settled."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._read = 0
        self._open_calls: set[tuple[str, str]] = set()
        self._settled = self._crash_expected = False
        self._expected: type[events.Stamped] | None = None

    def expect(self, kind: type[events.Stamped]) -> None:
        """The thread does not count as settled until it has had such an event, and has settled after it."""
        self.is_settled()
        self._settled, self._expected = False, kind

    async def wait(self, deadline: Deadline, quiet: float = 0) -> None:
        """Return once it has settled, and stayed so for `quiet` seconds. Raises the first fault."""
        while True:
            if not await self.until(deadline, lambda: self._settled):
                raise blame.for_timeout(self._recorder.trace(), deadline.seconds)
            try:
                async with asyncio.timeout(quiet):
                    await self._recorder.until(lambda: not self.is_settled())
            except TimeoutError:
                return

    async def until(self, deadline: Deadline, holds: Callable[[], object]) -> bool:
        """False if the time runs out first. Raises the first fault."""

        def is_over() -> bool:
            self.is_settled()
            deadline.note_tools(running=bool(self._open_calls))
            return bool(holds())

        try:
            async with deadline.counting():
                await self._recorder.until(is_over)
        except TimeoutError:
            return False
        return True

    def is_settled(self) -> bool:
        for event in self._recorder.events[self._read :]:
            self._read += 1
            if type(event) is self._expected and event.thread == events.ROOT:
                self._expected = None
            match event:
                case events.Settled() | events.RunStarted() if event.thread == events.ROOT:
                    self._settled = isinstance(event, events.Settled) and not self._expected
                case events.ToolCalled():
                    self._open_calls.add((event.thread, event.call))
                case events.ToolReturned():
                    self._open_calls.discard((event.thread, event.call))
                case events.Faulted():
                    raise Fault(event.cause, event.message)
                case events.Intervened(action="kill-agent"):
                    self._crash_expected = True
                case events.RunEnded(outcome="failed", cause="agent") if self._crash_expected:
                    self._crash_expected = False
                case events.RunEnded(outcome="failed" | "completed"):
                    before = [earlier for earlier in self._recorder.events if earlier.at <= event.at]
                    if fault := blame.for_ending(event, before):
                        raise fault
                case events.ModelFailed(final=True) if event.role == "agent" or event.cause == "budget":
                    raise Fault(event.cause, event.message)
        return self._settled
