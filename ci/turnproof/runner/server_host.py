"""The host as a real server process, which the runner reaches only through the public client."""

import asyncio
import json
import os
import signal
import sys
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Self

from turnproof.errors import Fault, UsageError
from turnproof.host.client import Client
from turnproof.host.protocol import HostApi
from turnproof.runner.recorder import Recorder
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import Policy
from turnproof.sandbox.protocol import Process
from turnproof.settings import AgentSettings
from turnproof.trace import Faulted, Intervened, Projected

STOP_SECONDS = 10
_SERVE = (sys.executable, "-P", "-m", "turnproof", "serve", "--mask-input")


class ServerHost:
    """An AttemptHost whose home and log are in the evidence.

    If the block ends without a fault, the server is restarted once, to show that what had settled stays so.
    """

    api: HostApi

    def __init__(self, agent: AgentSettings, recorder: Recorder) -> None:
        self._recorder = recorder
        self._home = recorder.evidence.path / "host"
        self._log = recorder.evidence.path / "server.log"
        self._sandbox = open_sandbox(Policy(root=recorder.evidence.path, confined=False))
        self._environment = recorder.all_secrets().environment(keep=agent.pass_env)
        self._running = AsyncExitStack()
        self._process: Process | None = None
        self._seq = 0

    async def __aenter__(self) -> Self:
        try:
            await self._start()
        except BaseException:
            await self._stop()
            raise
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if not failure:
                await self._project(restarted=False)
                self._recorder.add(Intervened(action="restart-host"))
                await self._restart(signal.SIGTERM)
                await self._project(restarted=True)
        finally:
            await self._stop()

    async def crash(self) -> None:
        await self._restart(signal.SIGKILL)

    async def _start(self) -> None:
        self._running.push_async_callback(self._sandbox.close)
        argv = [*_SERVE, "--home", os.fspath(self._home)]
        self._process = process = await self._sandbox.spawn(argv, env=self._environment, cwd=Path.cwd())
        process.stdin.write(f"{json.dumps(list(self._recorder.evidence.mask.keys))}\n".encode())
        self._while_running(self._save_log(process.stderr))
        if not await process.stdout.readline():
            raise Fault(
                "harness", f"The server exited {await process.wait()} as it started. See {self._log}."
            )
        self._while_running(self._save_log(process.stdout))
        self.api = await self._running.enter_async_context(Client.connect(self._home))
        self._while_running(self._record_events())

    async def _stop(self) -> None:
        self._process = None
        await self._running.aclose()

    async def _restart(self, number: signal.Signals) -> None:
        assert self._process
        process, self._process = self._process, None
        process.signal(number)
        try:
            await asyncio.wait_for(process.wait(), STOP_SECONDS)
        except TimeoutError:
            raise Fault(
                "harness", f"The server did not stop within {STOP_SECONDS} s of {number.name}."
            ) from None
        await self._stop()
        await self._start()

    async def _project(self, *, restarted: bool) -> None:
        """Put the projection in the trace, after every event that it is derived from."""
        projection = await self.api.projection()
        await self._recorder.until(lambda: self._seq >= projection.seq)
        name = "projection-after-restart.json" if restarted else "projection.json"
        self._recorder.evidence.write(name, projection.model_dump_json())
        for id, thread in projection.threads.items():
            kinds = [item.kind for item in thread.items]
            event = Projected(
                thread=id,
                restarted=restarted,
                runs=tuple(run.outcome or "open" for run in thread.runs),
                user_messages=kinds.count("user-message"),
                notifications=kinds.count("notification"),
                acknowledged=list(thread.deliveries.values()).count("acknowledged"),
                background=len(thread.background),
            )
            self._recorder.add(event)

    def _while_running(self, work: Coroutine[Any, Any, None]) -> None:
        self._running.callback(asyncio.create_task(work).cancel)

    async def _record_events(self) -> None:
        with suppress(Fault, UsageError):
            async for seq, event in self.api.subscribe(self._seq):
                self._seq = seq
                self._recorder.add(event)
        if self._process:
            self._recorder.add(
                Faulted(cause="harness", message=f"The server stopped by itself. See {self._log}.")
            )

    async def _save_log(self, stream: asyncio.StreamReader) -> None:
        while chunk := await stream.read(65536):
            with suppress(OSError), self._log.open("ab") as log:
                log.write(chunk)
