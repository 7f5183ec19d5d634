"""Plays a scenario's `turns` on the root thread, one after another."""

import math
import time
from collections.abc import Sequence

from turnproof import trace as events
from turnproof.checks.selectors import PART_OF_A_RUN, Selector
from turnproof.checks.transcript import Moment
from turnproof.runner import blame
from turnproof.runner.launch import Launched
from turnproof.runner.recorder import Recorder
from turnproof.runner.settling import Settling
from turnproof.scenario.conversation import Turn
from turnproof.trace import ROOT, host_thread
from turnproof.workspace.observe import Observer


class Conversation:
    def __init__(self, agent: Launched, observer: Observer, recorder: Recorder) -> None:
        self._agent = agent
        self._observer = observer
        self._recorder = recorder
        self._settling = Settling(recorder)
        self._used = 0
        """How many events are too early to end a wait."""

    async def play(self, turns: Sequence[Turn], quiet: float) -> None:
        """A wait that runs out of time ends the conversation, as does a cancelled thread."""
        for number, turn in enumerate(turns, 1):
            if turn.wait is None:
                await self._act(number, turn)
            elif not await self._wait(number, turn.wait):
                return
            await self._settling.wait(self._agent.deadline, quiet if number == len(turns) else 0)
            await self._observer.end_turn(number)
            if self._recorder.has_seen([Selector(event="thread-cancelled", thread=ROOT)]):
                return

    async def _act(self, number: int, turn: Turn) -> None:
        host = self._agent.host.api
        self._recorder.add(events.TurnStarted(turn=number, kind=turn.kind))
        self._used = len(self._recorder.events)
        self._settling.expect(events.Prompted if turn.say else events.AgentReady)
        if turn.say is None:
            await host.restart_agent(ROOT)
        elif number == 1:
            await host.launch(self._agent.spec, turn.say)
        else:
            await host.send(ROOT, turn.say)

    async def _wait(self, number: int, selector: Selector) -> bool:
        agent, early = self._agent, self._match(selector)
        self._recorder.add(events.TurnStarted(at=self._start_for(early), turn=number, kind="wait"))
        if number == 1:
            self._settling.expect(events.AgentReady)
            await agent.host.api.start(agent.spec)
        await self._settling.until(agent.deadline, lambda: self._match(selector))
        match = self._match(selector)
        if not (match or self._settling.is_settled()):
            raise blame.for_timeout(self._recorder.trace(), agent.deadline.seconds)
        self._recorder.add(events.Waited(met=bool(match)))
        self._used = match.index + 1 if match else self._used
        return bool(match)

    def _match(self, selector: Selector) -> Moment | None:
        """It may have come before the wait began. What was done in answer to a `say` does not count."""
        for moment in selector.successes(self._recorder.transcript()):
            is_an_answer = moment.trigger == "prompt" and host_thread(moment.thread) == ROOT
            if moment.index >= self._used and not (is_an_answer and selector.event in PART_OF_A_RUN):
                return moment
        return None

    def _start_for(self, early: Moment | None) -> float:
        """A run that came early belongs to the wait all the same, so that timing decides no check."""
        if early and early.trigger not in (None, "prompt") and host_thread(early.thread) == ROOT:
            own = [
                m
                for m in self._recorder.transcript().moments[self._used : early.index + 1]
                if m.thread == ROOT
            ]
            for position, moment in enumerate(own):
                if isinstance(moment.event, events.RunStarted) and moment.run == early.run:
                    has_text = position and isinstance(own[position - 1].event, events.Prompted)
                    return math.nextafter(own[position - bool(has_text)].event.at, 0)
        return time.monotonic()
