"""The time that an agent has, and who is to blame when it runs out."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

from turnproof import trace as events
from turnproof.errors import Fault

LONGEST_SILENCE = 120
TICK = 0.05


class Deadline:
    """Counts the agent's time, and not turnproof's.

    It counts in ticks. A tick that comes late was held up by other work in this process. The agent was then
    waiting too, so the delay is not counted, unless one of its tools was running.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._used = 0.0
        self._pauses = 0

    def left(self) -> float:
        return self.seconds - self._used

    @asynccontextmanager
    async def counting(self, tool_running: Callable[[], bool]) -> AsyncIterator[None]:
        """Count the block's time, and raise TimeoutError in it when none is left."""
        async with asyncio.timeout(None) as timeout:
            ticking = asyncio.create_task(self._tick(timeout, tool_running))
            try:
                yield
            finally:
                ticking.cancel()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a block in which the agent waits for turnproof."""
        self._pauses += 1
        try:
            yield
        finally:
            self._pauses -= 1

    async def _tick(self, timeout: asyncio.Timeout, tool_running: Callable[[], bool]) -> None:
        while self.left() > 0:
            began, was_running = time.monotonic(), tool_running()
            await asyncio.sleep(min(TICK, self.left()))
            if not self._pauses:
                elapsed = time.monotonic() - began
                self._used += elapsed if was_running else min(elapsed, 1.2 * TICK)
        timeout.reschedule(0)


def blame(trace: events.Trace, seconds: float) -> Fault:
    """Why the time ran out. Only an agent that was still working has failed.

    Silence is the fault of its provider, or of its program.
    """
    open_calls: dict[str, str] = {}
    asking: dict[str, events.ModelRequested | events.ModelFailed] = {}
    background: dict[str, tuple[str, ...]] = {}
    lost = 0.0
    for event in trace:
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
    after = f"after {seconds:g} s"
    silent = time.monotonic() - trace[-1].at > min(seconds / 2, LONGEST_SILENCE)
    if tool := next(iter(open_calls.values()), "background command" if any(background.values()) else None):
        return Fault("timeout", f"The agent's {tool} was still running {after}.")
    for request in asking.values():
        if request.role == "judge":
            return Fault("judge", f"The judge had not answered {after}.")
        if isinstance(request, events.ModelFailed):
            return Fault("provider", f"The provider was still failing {after}: {request.message}")
        if silent:
            return Fault("provider", f"The provider had not answered {after}.")
    if lost > seconds / 2:
        return Fault("provider", f"The provider's failures took {lost:.1f} s of the {seconds:g} s.")
    if silent or not any(isinstance(event, events.ToolCalled | events.Said) for event in trace):
        return Fault(
            "agent", f"The agent was silent, and timed out {after}. The last event was {trace[-1].event}."
        )
    return Fault("timeout", f"The agent was still working {after}.")
