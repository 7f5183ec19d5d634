"""Spreads numbered work over forked copies of this process, since one Python process fills only one core."""

import asyncio
import mmap
import multiprocessing
import os
from collections.abc import Callable, Coroutine, Iterator
from itertools import takewhile
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

News = TypeVar("News")
Shift = Callable[[Iterator[int], Callable[[News], None]], Coroutine[Any, Any, None]]
"""Works on each number that it can take, and tells its news, which must be picklable."""

_FORK = multiprocessing.get_context("fork")


class Crew(Generic[News]):
    """Make it outside any event loop. All news is told in this process. A copy that dies tells no more."""

    def __init__(self, copies: int, count: int, shift: Shift[News]) -> None:
        self._shift = shift
        # multiprocessing's own shared value would keep two descriptors open for good.
        self._next, self._taking = memoryview(mmap.mmap(-1, 8)).cast("q"), _FORK.Lock()
        self._numbers = takewhile(lambda number: number < count, iter(self._take, None))
        self._copies: dict[Connection, multiprocessing.process.BaseProcess] = {}
        for _ in range(copies):
            ours, theirs = _FORK.Pipe(duplex=False)
            with theirs:
                self._copies[ours] = _FORK.Process(target=self._as_copy, args=[theirs], daemon=True)
                self._copies[ours].start()

    async def work(self, tell: Callable[[News], None]) -> None:
        await asyncio.gather(
            self._shift(self._numbers, tell), *(self._hear(line, tell) for line in self._copies)
        )

    def stop(self) -> None:
        """The copies have this process's signal handlers, and so stop as it does."""
        for copy in self._copies.values():
            copy.terminate()

    def _take(self) -> int:
        with self._taking:
            self._next[0] += 1
            return self._next[0] - 1

    def _as_copy(self, line: Connection) -> None:
        async def work() -> None:
            parent = multiprocessing.parent_process()
            assert parent
            # If the first process is killed this one ends too, and its launcher then ends its agents.
            asyncio.get_running_loop().add_reader(parent.sentinel, os._exit, 1)
            await self._shift(self._numbers, line.send)

        asyncio.run(work())

    async def _hear(self, line: Connection, tell: Callable[[News], None]) -> None:
        loop, readable = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(line, readable.set)
        try:
            while await readable.wait():
                readable.clear()
                while line.poll():
                    try:
                        news = line.recv()
                    except (EOFError, OSError):
                        copy = self._copies.pop(line)
                        copy.join()
                        return copy.close()
                    tell(news)
        finally:
            loop.remove_reader(line)
            line.close()
