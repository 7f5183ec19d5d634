"""What the runner does between one step of an agent and the next."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from turnproof.errors import Fault
from turnproof.runner.deadline import Deadline
from turnproof.runner.interventions import Interventions
from turnproof.runner.recorder import Recorder
from turnproof.runner.routing import Routing
from turnproof.trace import Faulted, ModelRequested, ToolReturned
from turnproof.workspace.observe import Observer


@dataclass(frozen=True)
class StepBoundary:
    """A model request marks the end of a step. On a login, where none is seen, a tool's result does."""

    routing: Routing
    observer: Observer
    deadline: Deadline
    interventions: Interventions
    recorder: Recorder

    async def on_request(self, request: ModelRequested) -> None:
        """The endpoint answers the request once this returns, and refuses it if this raises Fault."""
        if self.recorder.ignores_agent:
            await asyncio.Future()  # A late wake of the agent's must not spend, nor change what is checked.
        self.routing.require_budget(request.role)
        self.routing.require_offered(request)
        with self.deadline.paused():
            await self.observer.look(request.thread)
        await self.interventions.hold(request)

    @asynccontextmanager
    async def following(self, *, on_login: bool) -> AsyncIterator[None]:
        """During the block, follow an agent that is on its own login by its events."""
        if not on_login:
            yield
            return
        following = asyncio.create_task(self._follow(self.recorder))
        try:
            yield
        finally:
            following.cancel()
            self.routing.collect_login()

    async def _follow(self, recorder: Recorder) -> None:
        seen = 0
        try:
            while events := await recorder.after(seen):
                seen += len(events)
                self.routing.collect_login()
                for returned in (event for event in events if isinstance(event, ToolReturned)):
                    await self.observer.look(returned.thread, returned.at)
        except Fault as fault:
            recorder.add(Faulted(cause=fault.cause, message=str(fault)))
