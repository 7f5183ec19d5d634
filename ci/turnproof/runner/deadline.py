"""The time that an agent has."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager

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
