"""One thread's driver and sandbox, which are started when first needed, and again after a fault."""

import asyncio
from collections.abc import Callable

from turnproof.agents import registry
from turnproof.agents.driver import Driver, Launch, Session
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.protocol import Sandbox
from turnproof.trace import Emit, Noted

GRACE = 5.0


class Agent:
    """`session` makes the driver's Session from its sandbox, and from whether it is `resumed`."""

    def __init__(self, launch: Launch, session: Callable[..., Session], emit: Emit) -> None:
        self._session = session
        self._launch = launch
        self._emit = emit
        self._live: tuple[Driver, Sandbox] | None = None
        self._closing: asyncio.Task[None] | None = None

    @property
    def live(self) -> bool:
        return self._live is not None

    async def driver(self, *, resumed: bool) -> Driver:
        if self._live:
            return self._live[0]
        await self.close()  # The one before may still be closing.
        registry.require_able(self._launch.agent, self._launch.model)
        sandbox = open_sandbox(self._launch.policy.for_agent(self._launch.agent))
        driver = registry.driver_for(self._launch.agent.driver)(self._session(sandbox, resumed=resumed))
        self._live = driver, sandbox
        await driver.start()
        return driver

    async def kill(self) -> None:
        if self._live:
            await self._live[0].kill()

    async def close(self) -> None:
        """Cancelling the caller does not stop the closing, which the next call waits for."""
        if self._live:
            self._closing = asyncio.create_task(self._close(*self._live))
            self._live = None
        if self._closing:
            await asyncio.shield(self._closing)

    async def _close(self, driver: Driver, sandbox: Sandbox) -> None:
        try:
            async with asyncio.timeout(GRACE):
                await driver.close()
        except Exception as error:
            self._emit(Noted(text=f"The agent did not stop when asked ({error!r}), and was ended."))
        finally:
            strays = await sandbox.close()
        if strays:
            self._emit(Noted(text=f"Ended {strays} stray process(es) that the agent left running."))
