"""Carries out a scenario's interventions: the crashes and cancellations that it asks for."""

import asyncio
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from turnproof.runner.hosts import AttemptHost
from turnproof.runner.recorder import Recorder
from turnproof.scenario.schema import Intervention
from turnproof.trace import ROOT, Faulted, Intervened, ModelRequested


class Interventions:
    def __init__(self, planned: Sequence[Intervention], recorder: Recorder) -> None:
        self._planned = [(intervention, asyncio.Event()) for intervention in planned]
        self._recorder = recorder
        self._one_at_a_time = asyncio.Lock()

    async def hold(self, request: ModelRequested) -> None:
        """Never returns for a request that an intervention waits for, since its agent is about to end."""
        texts = request.prompts + request.results
        for intervention, held in self._planned:
            pattern = intervention.hold
            if pattern and not held.is_set() and any(re.search(pattern, text) for text in texts):
                held.set()
                await asyncio.Future()

    @asynccontextmanager
    async def armed(self, host: AttemptHost) -> AsyncIterator[None]:
        """During the block, each is carried out when its conditions are met."""
        waiting = [asyncio.create_task(self._carry_out(*planned, host)) for planned in self._planned]
        try:
            yield
            async with self._one_at_a_time:  # Let one that is under way finish.
                pass
        finally:
            for task in waiting:
                task.cancel()

    async def _carry_out(self, intervention: Intervention, held: asyncio.Event, host: AttemptHost) -> None:
        if intervention.hold:
            await held.wait()
        await self._recorder.until(lambda: self._recorder.has_seen(intervention.after))
        try:
            async with self._one_at_a_time:
                self._recorder.add(Intervened(action=intervention.do))
                match intervention.do:
                    case "cancel":
                        await host.api.cancel(ROOT)
                    case "kill-agent":
                        await host.api.kill_agent(ROOT)
                    case "kill-host":
                        await host.crash()
        except Exception as error:
            message = f"The intervention {intervention.do} failed: {error}"
            self._recorder.add(Faulted(cause="harness", message=message))
