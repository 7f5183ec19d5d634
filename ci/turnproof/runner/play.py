"""Plays a scenario on a host: gives it the tasks and the prompt, and waits until the agent has settled."""

import asyncio

from turnproof import trace as events
from turnproof.errors import Fault
from turnproof.host.protocol import HostApi
from turnproof.runner import blame
from turnproof.runner.deadline import Deadline
from turnproof.runner.launch import Launched
from turnproof.runner.recorder import Recorder
from turnproof.scenario.schema import Scenario

OTHER_OWNER = "another-worker"
LIVE_LEASE = 24 * 3600


async def play(scenario: Scenario, contract: str, agent: Launched, recorder: Recorder) -> None:
    """Raises Fault if a fault or the deadline comes before the agent has settled."""
    async with agent.interventions.armed(host := agent.host):
        await _create_tasks(scenario, host.api)
        if scenario.goal is not None:
            await host.api.create_worker(
                agent.spec, str(scenario.goal), wakes=scenario.wakes, contract=contract
            )
        else:
            await host.api.launch(agent.spec, str(scenario.prompt))
        await Settling(recorder).wait(agent.deadline, scenario.quiet)


async def _create_tasks(scenario: Scenario, host: HostApi) -> None:
    for task in scenario.tasks:
        id = await host.create_task(task.subject, task.description, depends_on=task.depends_on)
        if task.held:
            claim_id = await host.claim_task(
                id, owner=OTHER_OWNER, lease=0 if task.held == "expired" else LIVE_LEASE
            )
            if task.held == "completed":
                await host.complete_task(id, claim_id)


class Settling:
    """Reads an attempt's events as they come, to tell whether its root thread has settled."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._read = 0
        self._open_calls: set[tuple[str, str]] = set()
        self._settled = self._crash_expected = False

    async def wait(self, deadline: Deadline, quiet: float = 0) -> None:
        """Return once it has settled, and stayed so for `quiet` seconds. Raises the first fault."""

        def has_settled() -> bool:
            settled = self._is_settled()
            deadline.note_tools(running=bool(self._open_calls))
            return settled

        while True:
            try:
                async with deadline.counting():
                    await self._recorder.until(has_settled)
            except TimeoutError:
                raise blame.for_timeout(self._recorder.trace(), deadline.seconds) from None
            try:
                async with asyncio.timeout(quiet):
                    await self._recorder.until(lambda: not self._is_settled())
            except TimeoutError:
                return

    def _is_settled(self) -> bool:
        for event in self._recorder.events[self._read :]:
            self._read += 1
            match event:
                case events.Settled() | events.RunStarted() if event.thread == events.ROOT:
                    self._settled = isinstance(event, events.Settled)
                case events.ToolCalled():
                    self._open_calls.add((event.thread, event.call))
                case events.ToolReturned():
                    self._open_calls.discard((event.thread, event.call))
                case events.Faulted():
                    raise Fault(event.cause, event.message)
                case events.Intervened(action="kill-agent"):
                    self._crash_expected = True
                case events.RunEnded(outcome="failed", cause="agent") if self._crash_expected:
                    self._crash_expected = False
                case events.RunEnded(outcome="failed" | "completed"):
                    before = [earlier for earlier in self._recorder.events if earlier.at <= event.at]
                    if fault := blame.for_ending(event, before):
                        raise fault
                case events.ModelFailed(final=True) if event.role == "agent" or event.cause == "budget":
                    raise Fault(event.cause, event.message)
        return self._settled
