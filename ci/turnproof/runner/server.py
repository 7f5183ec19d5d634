"""The host as a real server process, which the runner reaches only through the public client."""

import asyncio
import os
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Self

from turnproof.agents.policy import Policy
from turnproof.agents.sandbox import Process, Sandbox
from turnproof.errors import Fault, UsageError
from turnproof.host.client import Client
from turnproof.host.protocol import HostApi, Projection
from turnproof.runner.recorder import Recorder

STOP_SECONDS = 10


class Server:
    """Its home and its log are in `folder`. Leaving the block ends it and all that it started."""

    api: HostApi

    def __init__(
        self, folder: Path, environment: Mapping[str, str], recorder: Recorder, died: Callable[[Fault], None]
    ) -> None:
        self._home = folder / "host"
        self._log = folder / "server.log"
        self._environment = environment
        self._recorder = recorder
        self._sandbox = Sandbox(Policy(root=folder, confined=False))
        self._running = AsyncExitStack()
        self._process: Process | None = None
        self._seq = 0
        self._died = died

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._process = None
        await self._running.aclose()

    async def start(self) -> None:
        self._running.push_async_callback(self._sandbox.close)
        argv = [sys.executable, "-P", "-m", "turnproof", "serve", "--home", os.fspath(self._home)]
        self._process = process = await self._sandbox.spawn(argv, env=self._environment, cwd=Path.cwd())
        self._beside(asyncio.create_task(self._keep(process.stderr)))
        if not await process.stdout.readline():
            raise Fault(
                "harness", f"The server exited {await process.wait()} as it started. See {self._log}."
            )
        self._beside(asyncio.create_task(self._keep(process.stdout)))
        self.api = await self._running.enter_async_context(Client.connect(self._home))
        self._beside(asyncio.create_task(self._follow()))

    async def restart(self, number: signal.Signals) -> None:
        assert self._process
        process, self._process = self._process, None
        process.signal(number)
        try:
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        except TimeoutError:
            raise Fault(
                "harness", f"The server did not stop within {STOP_SECONDS} s of {number.name}."
            ) from None
        await self._running.aclose()
        await self.start()

    async def projection(self) -> Projection:
        """Returns once every event behind it is in the trace."""
        projection = await self.api.projection()
        await self._recorder.until(lambda: self._seq >= projection.seq)
        return projection

    def _beside(self, task: asyncio.Task[None]) -> None:
        self._running.callback(task.cancel)

    async def _follow(self) -> None:
        with suppress(Fault, UsageError):
            async for seq, event in self.api.subscribe(self._seq):
                self._seq = seq
                self._recorder.add(event)
        if self._process:
            self._died(Fault("harness", f"The server stopped by itself. See {self._log}."))

    async def _keep(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65536):
            with suppress(OSError), self._log.open("ab") as log:
                log.write(chunk)
