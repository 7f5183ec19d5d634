"""What an agent caches as it starts, made once and copied into each attempt.

It is made by a start of its own, with an empty workspace and a fixed script that calls a tool of each kind.
So neither a model nor another attempt has had it.
"""

import asyncio
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from turnproof.agents import registry
from turnproof.host.assembly import RoutedAgent
from turnproof.host.core import Host
from turnproof.models.endpoint import Endpoint
from turnproof.models.script import Script
from turnproof.runner.plan import Job
from turnproof.sandbox import namespaces
from turnproof.sandbox.policy import Policy, create_folders
from turnproof.settings import AgentSettings, Readiness
from turnproof.threads import collect
from turnproof.trace import Settled
from turnproof.workspace.copying import copy_tree

LEAST_ATTEMPTS = 16  # Fewer would not win back the extra start.
SECONDS = 20


class StartCaches:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._made: dict[str, Path] = {}

    def lacking(self, jobs: Sequence[Job]) -> list[AgentSettings]:
        agents = [job.agent for job in jobs if job.confined and _names(job.agent)]
        counts = Counter(map(repr, agents))
        often = {repr(agent): agent for agent in agents if counts[repr(agent)] >= LEAST_ATTEMPTS}
        return [agent for key, agent in often.items() if key not in self._made]

    async def make(self, agents: Sequence[AgentSettings]) -> None:
        """An agent that fails here merely has less of a cache. Its attempts will say what is wrong."""
        for agent in agents:
            policy = Policy(root=self._folder / f"caches{len(self._made)}", fixed_root=namespaces.available())
            create_folders(policy)
            for name in _names(agent):  # A driver turns a cache on only if its folder is there.
                (policy.tmp / name).mkdir()
            self._made[repr(agent)] = policy.tmp
            with suppress(TimeoutError):
                await asyncio.wait_for(_start_once(agent, policy), SECONDS)

    async def copy(self, agent: AgentSettings, tmp: Path) -> None:
        if self._made and (source := self._made.get(repr(agent))):
            names = _names(agent)
            await collect(copy_tree(source, tmp, lambda path: path.partition("/")[0] in names))


def _names(agent: AgentSettings) -> tuple[str, ...]:
    """The folders that it keeps in the temporary folder."""
    return getattr(registry.driver_for(agent.driver), "caches", ())


async def _start_once(agent: AgentSettings, policy: Policy) -> None:
    async with Endpoint(lambda event: None) as endpoint:
        await endpoint.listen()
        unready = agent.model_copy(update={"ready": Readiness()})
        script = Script.model_validate([{"TaskList": {}}, {"bash": {"command": "true"}}, {"say": "Ready."}])
        routed = RoutedAgent.through(endpoint, unready, script, None, judge_history=1)
        logs = policy.root.with_suffix(".logs")
        logs.mkdir()
        spec = routed.spec(
            policy, logs, own_tools=True, host_tools=("TaskList",), criteria=None, on_exhausted="accept"
        )
        async with Host(logs / "host.db", durable=False) as host:
            await host.launch(spec, "Say that you are ready.")
            async for _, event in host.subscribe():
                if isinstance(event, Settled):
                    return
