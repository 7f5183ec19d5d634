"""One agent behind the real host and a scripted endpoint, with every event kept."""

import sys
from contextlib import AsyncExitStack
from pathlib import Path
from textwrap import dedent

import pytest

from support.witness import Witness
from turnproof.agents.driver import Launch, Session
from turnproof.agents.registry import driver_for
from turnproof.host.core import Host
from turnproof.host.protocol import ThreadSpec
from turnproof.models.endpoint import Endpoint
from turnproof.models.script import Script
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy, create_folders
from turnproof.settings import AgentSettings
from turnproof.trace import RunEnded, Settled

PATIENCE = 90


def drivers(*names):
    return [pytest.param(name, marks=() if name == "builtin" else pytest.mark.agents) for name in names]


def bash(command, **more):
    return {"bash": {"command": command, **more}}


def held(name):
    """A shell command that waits until `Rig.release(name)`."""
    return f"until [ -e {name} ]; do sleep 0.02; done"


class Woken:
    """Stands among the events for a call of `wake`."""


class Rig(Witness):
    def __init__(self, root, before=None):
        super().__init__(PATIENCE)
        self.policy = Policy(root=root / "attempt")
        self.workspace, self.logs, self._database = self.policy.workspace, root / "logs", root / "host.db"
        self.endpoint = Endpoint(self.observe, before=before)
        self._exits = AsyncExitStack()

    async def __aenter__(self):
        create_folders(self.policy)
        await self._exits.enter_async_context(self.endpoint)
        await self.endpoint.listen()
        host = Host(self._database, connect=self.endpoint.connect, durable=False, observe=self.observe)
        self.host = await self._exits.enter_async_context(host)
        return self

    async def __aexit__(self, *_):
        await self._exits.aclose()

    async def launch(self, agent, script=(), prompt="Go.", **options):
        """`agent` is a driver's name or AgentSettings. `script` is in the written form."""
        return await self.host.launch(ThreadSpec(launch=self._launch(agent, script, **options)), prompt)

    async def start(self, agent, script=(), thread="1", **options):
        """A started driver with no host, for a test that must choose the moment of each call."""
        launch = self._launch(agent, script, **options)
        sandbox = await self._exits.enter_async_context(open_sandbox(self.policy))
        session = Session(thread, launch, sandbox, None, None, self.observe, lambda: self.observe(Woken()))
        driver = driver_for(launch.agent.driver)(session)
        self._exits.push_async_callback(driver.close)
        await driver.start()
        return driver

    def _launch(self, agent, script, *, dialect=None, model=None, **fields):
        agent = AgentSettings(driver=agent) if isinstance(agent, str) else agent
        model = model or self.route(agent, script, dialect)
        return Launch(agent=agent, model=model, policy=self.policy, logs=self.logs, **fields)

    def route(self, agent, script, dialect=None):
        dialect = dialect or driver_for(agent.driver).dialects[0]
        return self.endpoint.route(
            Script.model_validate(list(script)), dialect=dialect, servers=agent.mcp_servers
        )

    async def run(self, *args, **kwargs):
        """Launch a thread, wait until it has settled, and return how its last run ended."""
        thread = await self.launch(*args, **kwargs)
        await self.until(Settled, thread=thread)
        return self.seen(RunEnded, thread=thread)[-1]

    def release(self, name):
        (self.workspace / name).touch()


def fake(driver, code="text('Done.'); end(prompt)", start="", **settings):
    """The settings of a fake agent: see fake_agent.py."""
    program = Path(__file__).with_name("fake_agent.py")
    args = ("-SE", str(program), driver, dedent(code), dedent(start))
    return AgentSettings(driver=driver, command=sys.executable, args=args, **settings)
