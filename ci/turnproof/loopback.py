"""Serve an ASGI application on a loopback port for the length of a block."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.types import ASGIApp


@asynccontextmanager
async def listening(app: ASGIApp, port: int = 0) -> AsyncIterator[int]:
    """Yield the port. Leaving the block drops every connection and ends every request at once."""
    config = uvicorn.Config(app, lifespan="off", log_config=None, log_level="critical", proxy_headers=False)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        # asyncio sets this only on sockets that name their protocol. Accepted sockets inherit it.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Server.serve would take over the process's signals, and sleeps on its way out.
        await server.startup([listener])
        try:
            yield listener.getsockname()[1]
        finally:
            server.servers[0].close()
            for connection in list(server.server_state.connections):
                connection.transport.abort()
            for request in server.server_state.tasks:
                request.cancel()
            await asyncio.gather(*server.server_state.tasks, return_exceptions=True)
