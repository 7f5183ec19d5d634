"""`turnproof serve`, as a client in another process sees it."""

import asyncio
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from figures import Figure
from jobs import require
from rig import TURNPROOF, Rig
from turnproof.host.client import Client

CALLS = 10


def rpc(rig: Rig) -> Iterator[Figure]:
    """The server's start, a call, a projection and a replay, with 10 tasks stored and with 5,000."""
    sizes = CALLS, rig.size(5000, 2 * CALLS)
    runs = [[_session(rig, tasks) for tasks in sizes] for _ in range(rig.runs)]
    for step in runs[0][0]:
        for index, tasks in enumerate(sizes):
            yield Figure(f"{step}, {tasks:,} tasks", "ms", [1000 * run[index][step] for run in runs])


def _session(rig: Rig, tasks: int) -> dict[str, float]:
    home = rig.folder()
    with _serving(rig, home):
        seconds = asyncio.run(_calls(home, tasks))
    start = perf_counter()
    with _serving(rig, home):
        return seconds | {"start": perf_counter() - start}


@contextmanager
def _serving(rig: Rig, home: Path) -> Iterator[None]:
    argv = [str(TURNPROOF), "serve", "--home", str(home)]
    with (
        home.with_suffix(".log").open("wb") as log,
        subprocess.Popen(argv, cwd=rig.scratch, env=rig.env, stdout=subprocess.PIPE, stderr=log) as server,
    ):
        try:
            require(server.stdout and b'"url"' in server.stdout.readline(), "the server started")
            yield
        finally:
            server.terminate()


async def _calls(home: Path, tasks: int) -> dict[str, float]:
    async with Client.connect(home) as host:
        times = []
        for number in range(tasks):
            times.append(perf_counter())
            await host.create_task(f"Task {number}", "Write the receipt, and check it.")
        created = perf_counter()
        projection = await host.projection()
        projected = perf_counter()
        events = host.subscribe()
        replayed = [await anext(events) for _ in range(projection.seq)]
        end = perf_counter()
    require(len(projection.tasks) == len(replayed) == tasks, "every task was stored and replayed")
    call = (created - times[-CALLS]) / CALLS
    return {"create_task": call, "projection": projected - created, "replay": end - projected}
