"""Plays a scenario on a host: gives it the tasks and the prompt, and waits until the agent has settled."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from turnproof.host.protocol import HostApi
from turnproof.runner.launch import Launched
from turnproof.runner.recorder import Recorder
from turnproof.runner.settling import Settling
from turnproof.runner.turns import Conversation
from turnproof.scenario.schema import Scenario
from turnproof.workspace.observe import Observer

OTHER_OWNER = "another-worker"
LIVE_LEASE = 24 * 3600
POLL = 0.1


async def play(
    scenario: Scenario, contract: str, agent: Launched, observer: Observer, recorder: Recorder
) -> None:
    """Raises Fault if a fault or the deadline comes before the agent has settled."""
    async with agent.interventions.armed(host := agent.host), _watching_files(scenario, observer):
        await _create_tasks(scenario, host.api)
        if scenario.turns:
            await Conversation(agent, observer, recorder).play(scenario.turns, scenario.quiet)
            return
        if scenario.goal is not None:
            await host.api.create_worker(
                agent.spec, str(scenario.goal), wakes=scenario.wakes, contract=contract
            )
        else:
            await host.api.launch(agent.spec, str(scenario.prompt))
        await Settling(recorder).wait(agent.deadline, scenario.quiet)


@asynccontextmanager
async def _watching_files(scenario: Scenario, observer: Observer) -> AsyncIterator[None]:
    """A condition on files must be met even while no model request prompts a look."""

    async def watch() -> None:
        while any(
            one.event == "workspace-changed" for group in scenario.conditions.values() for one in group
        ):
            await asyncio.sleep(POLL)
            await observer.look()

    watching = asyncio.create_task(watch())
    try:
        yield
    finally:
        watching.cancel()


async def _create_tasks(scenario: Scenario, host: HostApi) -> None:
    for task in scenario.tasks:
        id = await host.create_task(task.subject, task.description, depends_on=task.depends_on)
        if task.held:
            claim_id = await host.claim_task(
                id, owner=OTHER_OWNER, lease=0 if task.held == "expired" else LIVE_LEASE
            )
            if task.held == "completed":
                await host.complete_task(id, claim_id)
