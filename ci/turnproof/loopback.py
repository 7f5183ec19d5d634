"""Serves an ASGI application on a loopback port for the length of a block."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import ASGIApp

# Only the client closes an idle connection. A request that crossed our close would be lost, and no agent
# sends a tool call again.
KEEP_ALIVE_SECONDS = 10**9


def listener(port: int = 0) -> socket.socket:
    opened = socket.create_server(("127.0.0.1", port))
    # asyncio sets this only on sockets that name their protocol. Accepted sockets inherit it.
    opened.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return opened


@asynccontextmanager
async def listening(app: ASGIApp, port: int = 0) -> AsyncIterator[int]:
    """Yields the port."""
    with listener(port) as opened:
        async with serving(app, opened):
            yield opened.getsockname()[1]


@asynccontextmanager
async def serving(app: ASGIApp, opened: socket.socket) -> AsyncIterator[None]:
    """Leaving the block drops every connection and ends every request at once. The socket stays open."""
    import uvicorn  # It takes 25 ms, and an attempt on the built-in agent serves nothing.

    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        log_config=None,
        log_level="critical",
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    # Server.serve would take over the process's signals, and sleeps on its way out.
    await server.startup([opened.dup()])
    try:
        yield
    finally:
        server.servers[0].close()
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        for request in server.server_state.tasks:
            request.cancel()
        await asyncio.gather(*server.server_state.tasks, return_exceptions=True)
