"""Keeps the events of a host or a driver, for a test to look through and to wait for."""

import asyncio

import pytest


def matches(event, kind, fields):
    return isinstance(event, kind) and all(getattr(event, name) == value for name, value in fields.items())


class Witness:
    def __init__(self, patience):
        self.events = []
        self._patience = patience
        self._changed = asyncio.Event()

    def observe(self, event):
        self.events.append(event)
        self._changed.set()

    def seen(self, kind, **fields):
        return [event for event in self.events if matches(event, kind, fields)]

    async def until(self, kind, times=1, **fields):
        try:
            async with asyncio.timeout(self._patience):
                while len(found := self.seen(kind, **fields)) < times:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            pytest.fail(f"No {kind.__name__} {fields} in:\n" + "\n".join(repr(e)[:300] for e in self.events))
        return found[times - 1]
