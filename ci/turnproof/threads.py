"""Runs blocking work beside the event loop, so that one attempt's work does not hold up another attempt."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile

INLINE_SECONDS = 0.002


async def in_thread[**P, T](work: Callable[P, T], *arguments: P.args, **keywords: P.kwargs) -> T:
    """A thread cannot be stopped, so a cancellation is put off until it has finished.

    Whatever is cleaned up next is then no longer in use.
    """
    running = asyncio.ensure_future(asyncio.to_thread(work, *arguments, **keywords))
    try:
        return await asyncio.shield(running)
    except asyncio.CancelledError:
        while not running.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([running])
        raise


async def collect[T](items: Iterator[T]) -> list[T]:
    """Exhaust an iterator that does blocking work. It moves to a thread only if it proves to be slow."""
    found, until = [], time.monotonic() + INLINE_SECONDS
    task = asyncio.current_task()
    assert task
    cancellations = task.cancelling()
    for item in items:
        found.append(item)
        if time.monotonic() > until:
            await in_thread(found.extend, takewhile(lambda _: task.cancelling() <= cancellations, items))
            break
    return found
