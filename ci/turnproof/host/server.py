"""The host as a process: lock the home, take up its threads, listen, and log until a signal comes."""

import asyncio
import json
import signal
import sys
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from turnproof.errors import UsageError
from turnproof.host.access import local_only
from turnproof.host.clock import Clock
from turnproof.host.core import Host
from turnproof.host.home import Address, Home
from turnproof.host.log import EventLog
from turnproof.host.own_model import ServeOptions, own_model
from turnproof.host.protocol import OWN, Refused, ThreadSpec
from turnproof.host.routes import Routes
from turnproof.loopback import listening
from turnproof.redaction.collect import Secrets
from turnproof.redaction.mask import Mask
from turnproof.text import LogFormat
from turnproof.trace import host_thread


async def serve(
    path: Path, options: ServeOptions | None, log_format: LogFormat, port: int = 0, keys: Sequence[str] = ()
) -> int:
    """Returns the number of the signal that stopped it. `keys` are masked, beside those of its own models."""
    home, log = Home(path.absolute()), EventLog(sys.stderr, log_format)
    signalled = _signalled()
    async with AsyncExitStack() as stack:
        stack.enter_context(home.locked())
        own = None
        if options:
            own = await stack.enter_async_context(own_model(options, home.threads, log.write))
        secrets = Secrets(keys=frozenset(keys)) | (own.secrets if own else Secrets())
        log.hide(secrets)
        host = Host(
            home.database,
            observe=own.observe if own else None,
            bind=own.bind if own else _self_contained,
            mask=Mask(secrets.provider_keys()),
        )
        logged = host.seq
        await stack.enter_async_context(host)
        routes = Routes(host, own, Clock())
        try:
            port = await stack.enter_async_context(listening(local_only(routes), port))
        except OSError as error:
            raise UsageError(f"Port {port} cannot be used: {error.strerror}.") from None
        url = f"http://127.0.0.1:{port}"
        home.announce(Address(url=url, secret=routes.secret))
        print(json.dumps({"url": url}), flush=True)

        async def follow() -> None:
            async for _, event in host.subscribe(logged):
                log.write(event, host.spec(host_thread(event.thread)) if event.thread else None)

        following = asyncio.create_task(follow())
        stack.callback(following.cancel)
        ends: list[asyncio.Future[Any]] = [signalled, following]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        if following.done():
            following.result()  # The host has failed, and this raises its Fault.
        return signalled.result()


def _signalled() -> asyncio.Future[int]:
    loop = asyncio.get_running_loop()
    first: asyncio.Future[int] = loop.create_future()

    def note(number: int) -> None:
        if not first.done():
            first.set_result(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, note, number)
    return first


def _self_contained(spec: ThreadSpec) -> ThreadSpec:
    if spec.launch.model == OWN:
        raise Refused("A thread in this home uses the server's own model. Start the server with --model.")
    return spec
