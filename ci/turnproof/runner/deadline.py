"""The time that an agent has."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

TICK = 0.05


class Deadline:
    """Counts the agent's time, and not turnproof's.

    It counts at every tick and every change of state. A count that comes late was held up by other work in
    this process. The agent was then waiting too, so the delay is left out, unless a tool was running.
    """

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._used = 0.0
        self._pauses = 0
        self._is_tool_running = False
        self._counted_at: float | None = None

    def left(self) -> float:
        return self.seconds - self._used

    @asynccontextmanager
    async def counting(self) -> AsyncIterator[None]:
        """Count the block's time, and raise TimeoutError when none is left."""
        async with asyncio.timeout(None) as timeout:
            self._counted_at = time.monotonic()
            ticking = asyncio.create_task(self._tick(timeout))
            try:
                yield
            finally:
                ticking.cancel()
                self._count()
                self._counted_at = None
        if self.left() <= 0:
            raise TimeoutError

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a block in which the agent waits for turnproof."""
        self._count()
        self._pauses += 1
        try:
            yield
        finally:
            self._count()
            self._pauses -= 1

    def note_tools(self, *, running: bool) -> None:
        self._count()
        self._is_tool_running = running

    def _count(self) -> None:
        if self._counted_at is None:
            return
        now = time.monotonic()
        elapsed, self._counted_at = now - self._counted_at, now
        if not self._pauses:
            self._used += elapsed if self._is_tool_running else min(elapsed, 1.2 * TICK)

    async def _tick(self, timeout: asyncio.Timeout) -> None:
        while self.left() > 0:
            await asyncio.sleep(min(TICK, self.left()))
            self._count()
        timeout.reschedule(0)
