"""A real host with the built-in agent, whose model the test plays one reply at a time."""

import asyncio
import json
from collections import defaultdict
from contextlib import asynccontextmanager
from itertools import count

from support.witness import Witness
from turnproof.agents.driver import Launch
from turnproof.host.core import Host
from turnproof.host.protocol import ThreadSpec, Validation
from turnproof.host.tools import TOOLS
from turnproof.models.conversation import Message, Reply, Route, ToolCall
from turnproof.sandbox.policy import Policy, create_folders
from turnproof.settings import AgentSettings

PATIENCE = 30
AGENT = Route(url="", token="agent-route-0a1b2c3d4e5f", dialect="chat", model="agent")
JUDGE = Route(url="", token="judge-route-9f8e7d6c5b4a", dialect="chat", model="judge")
_call_ids = count(1)


def spec_in(root, *, route=AGENT, driver="builtin", host_tools=tuple(TOOLS), ports=(), **validation):
    policy = Policy(root=root, ports=ports)
    create_folders(policy)
    (root / "logs").mkdir(exist_ok=True)
    agent = AgentSettings(driver=driver)
    launch = Launch(agent=agent, model=route, policy=policy, host_tools=host_tools, logs=root / "logs")
    return ThreadSpec(
        launch=launch, validation=Validation(**{"judge": JUDGE} | validation) if validation else None
    )


class Puppet:
    def __init__(self):
        self._requests = asyncio.Queue()
        self._open = None

    async def complete(self, request):
        reply = asyncio.get_running_loop().create_future()
        self._requests.put_nowait((request, reply))
        return await reply

    async def asked(self):
        """The request that is waiting for a reply."""
        while not self._open or self._open[1].done():
            self._open = await asyncio.wait_for(self._requests.get(), PATIENCE)
        return self._open[0]

    async def told(self):
        return (await self.asked()).messages[-1].text

    async def say(self, text="Done.", *calls):
        await self.asked()
        self._open[1].set_result(Reply(Message("assistant", text, calls)))

    async def start(self, tool, **arguments):
        await self.say("", ToolCall(f"call_{next(_call_ids)}", tool, arguments))

    async def call(self, tool, **arguments):
        """Call one of the host's tools, and return its result."""
        await self.start(tool, **arguments)
        result = next(
            message for message in reversed((await self.asked()).messages) if message.role == "tool"
        )
        parsed = json.loads(result.text)
        assert result.failed == ("error" in parsed)
        return parsed

    async def fail(self, error):
        await self.asked()
        self._open[1].set_exception(error)


class ManualClock:
    def __init__(self):
        self._now = 1000.0
        self._alarms = []

    def now(self):
        return self._now

    def call_at(self, when, callback):
        handle = asyncio.get_running_loop().create_future()
        self._alarms.append((when, callback, handle))
        return handle

    def advance(self, seconds):
        self._now += seconds
        due = [alarm for alarm in self._alarms if alarm[0] <= self._now]
        self._alarms = [alarm for alarm in self._alarms if alarm not in due]
        for _, callback, handle in due:
            if not handle.cancelled():
                callback()


class Stage(Witness):
    def __init__(self, folder):
        super().__init__(PATIENCE)
        self.folder = folder
        self.clock = ManualClock()
        self.agents = defaultdict(Puppet)
        self.judge = Puppet()

    def spec(self, **options):
        return spec_in(self.folder / "attempt", **options)

    @asynccontextmanager
    async def running(self, durable=False):
        database = self.folder / "host.db"
        async with Host(
            database, connect=self._connect, clock=self.clock, durable=durable, observe=self.observe
        ) as self.host:
            yield self.host

    async def runs(self, thread="1"):
        """Whatever was due when this was called has started by the time that it looks."""
        await asyncio.sleep(0)
        return [(run.trigger, run.outcome) for run in (await self.host.projection()).threads[thread].runs]

    def _connect(self, route, thread):
        return self.judge if route == JUDGE else self.agents[thread]
