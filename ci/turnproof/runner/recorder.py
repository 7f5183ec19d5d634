"""Keeps an attempt's events and secrets, saves each at once, and lets the other steps wait for events."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter

from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Results, Transcript
from turnproof.evidence.folder import AttemptEvidence
from turnproof.models.player import Cue
from turnproof.redaction.collect import Secrets
from turnproof.trace import ROOT, Event, RunStarted, ThreadStarted, TurnStarted, host_thread


class Recorder:
    """Every source adds its events here. `events` are in order of arrival, and are only ever appended to."""

    def __init__(self, evidence: AttemptEvidence, secrets: Secrets) -> None:
        self.evidence = evidence
        self.events: list[Event] = []
        self.results = Results()
        self.waits: set[int] = set()
        """The numbers of the scenario's turns that wait."""
        self.ignores_agent = False
        self._transcript = Transcript((), self.results)
        self._secrets = secrets
        self._saved: Secrets | None = None
        self._grown = asyncio.Event()
        self._subagents: dict[str, str] = {}

    def add(self, event: Event) -> None:
        if self.ignores_agent and event.thread:
            return
        if (parent := host_thread(event.thread)) != event.thread:
            event = event.model_copy(update={"thread": self._number(event, parent)})
        if self._secrets is not self._saved:  # First, so that a killed attempt's trace can be redacted.
            self._saved = self._secrets
            self.evidence.keep_secrets(self._secrets)
        self.events.append(event)
        self.evidence.append(event)
        self._grown.set()
        self._grown.clear()

    @contextmanager
    def ignoring_agent(self) -> Iterator[None]:
        """For while a settled agent lives on only so that checks can reach its processes."""
        self.ignores_agent = True
        try:
            yield
        finally:
            self.ignores_agent = False

    def add_secrets(self, secrets: Secrets) -> None:
        if (more := self._secrets | secrets) != self._secrets:
            self._secrets = more

    def all_secrets(self) -> Secrets:
        """The secrets that were added, and those that appear in the events so far."""
        return self._secrets.with_trace(self.events)

    def trace(self) -> list[Event]:
        """In order of time. A server's events arrive a little after they happen."""
        return sorted(self.events, key=attrgetter("at"))

    def has_seen(self, conditions: Sequence[Selector]) -> bool:
        return all(condition.successes(self.transcript()) for condition in conditions)

    def transcript(self) -> Transcript:
        """The events so far, in order of arrival."""
        if len(self._transcript.moments) != len(self.events):
            self._transcript = Transcript(self.events, self.results)
        return self._transcript

    def cue(self, thread: str) -> Cue:
        starts = (event for event in reversed(self.events) if isinstance(event, RunStarted))
        is_woken = next((start.by_agent for start in starts if start.thread == thread), False)
        turn = next((event for event in reversed(self.events) if isinstance(event, TurnStarted)), None)
        cue = Cue("extension" if is_woken else "host")
        if not (turn and thread == ROOT):
            return cue
        is_early = is_woken and turn.kind == "say" and turn.turn + 1 in self.waits
        return cue._replace(turn=turn.turn, is_unprompted=turn.kind != "say", is_early=is_early)

    async def until(self, holds: Callable[[], bool]) -> None:
        """`holds` is asked now, and again whenever events have been added."""
        while not holds():
            await self._grown.wait()

    async def after(self, count: int) -> list[Event]:
        """The events that follow the first `count`, once there are any."""
        await self.until(lambda: len(self.events) > count)
        return self.events[count:]

    def _number(self, event: Event, parent: str) -> str:
        """The driver and the endpoint know a subagent by its agent's id for it. The trace counts them."""
        if event.thread not in self._subagents:
            count = sum(host_thread(known) == parent for known in self._subagents)
            self._subagents[event.thread] = f"{parent}.{count + 1}"
            self.add(ThreadStarted(at=event.at, thread=event.thread, parent=parent))
        return self._subagents[event.thread]
