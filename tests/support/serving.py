"""A real `turnproof serve` process."""

import asyncio
import json
import os
import sys
from contextlib import aclosing, asynccontextmanager, suppress

from support.witness import matches


@asynccontextmanager
async def serving(home, *options, env=None):
    """Yields the process, with its `url`. Its log is added to the file `home`.log."""
    with home.with_suffix(".log").open("ab") as log:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "turnproof", "serve", "--home", home, *options),
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            cwd=home.parent,
            env=os.environ | (env or {}),
        )
    try:
        ready = await process.stdout.readline()
        assert ready, home.with_suffix(".log").read_text()
        process.url = json.loads(ready)["url"]
        yield process
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


async def events_until(host, kind, after=0, **fields):
    """Every event up to the first of this kind, with its sequence number."""
    events = []
    async with asyncio.timeout(120), aclosing(host.subscribe(after)) as stream:
        async for seq, event in stream:
            events.append((seq, event))
            if matches(event, kind, fields):
                return events
    raise AssertionError(f"The events ended with no {kind.__name__}: {events}")
