"""Collects an attempt's events from every source, saves each at once, and lets the runner wait for them."""

import asyncio
from collections.abc import Callable, Sequence
from operator import attrgetter

from turnproof.checks.selectors import Selector
from turnproof.evidence.folder import AttemptEvidence
from turnproof.trace import Emit, Event


class Recorder:
    def __init__(self, evidence: AttemptEvidence) -> None:
        self.events: list[Event] = []
        self.observers: list[Emit] = []
        self._evidence = evidence
        self._grown = asyncio.Event()

    def add(self, event: Event) -> None:
        self.events.append(event)
        self._evidence.append(event)
        for observe in self.observers:
            observe(event)
        self._grown.set()
        self._grown.clear()

    def trace(self) -> list[Event]:
        """In order of time. A server's events arrive a little after they happen."""
        return sorted(self.events, key=attrgetter("at"))

    def has_seen(self, conditions: Sequence[Selector]) -> bool:
        return all(any(map(condition.picks, self.events)) for condition in conditions)

    async def until(self, holds: Callable[[], bool]) -> None:
        while not holds():
            await self._grown.wait()
