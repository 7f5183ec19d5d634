"""The host's tools over MCP, for agents in other processes."""

import asyncio
from functools import partial

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from turnproof.agents.driver import HostTools, McpAddress
from turnproof.host import tokens
from turnproof.host.access import bearer, local_only, refuse
from turnproof.loopback import listener, serving
lazy from turnproof.host.mcp_protocol import request_handler  # It is imported while the agent starts.

HEAD_START = 0.02  # seconds in which to start the agent, which then loads while the SDK does


class ToolServer:
    """One port serves every thread, with no sessions: a request's token says whose tools it reaches."""

    def __init__(self) -> None:
        self._tokens: dict[HostTools, str] = {}
        self._listener = listener()  # A connection waits here until it is served.
        # The SDK must be entered and left by one task, and a thread's task does not last that long.
        self._serving = asyncio.create_task(self._serve())
        self._serving.add_done_callback(lambda _: self._listener.close())
        self._port: int = self._listener.getsockname()[1]

    def admit(self, tools: HostTools) -> McpAddress:
        token = self._tokens.setdefault(tools, tokens.new("mcp"))
        return McpAddress(f"http://127.0.0.1:{self._port}/mcp", token, self._port)

    async def close(self) -> None:
        """Raises what kept it from serving, if anything did."""
        self._serving.cancel()
        await asyncio.wait([self._serving])
        if not self._serving.cancelled():
            self._serving.result()

    async def _serve(self) -> None:
        await asyncio.sleep(HEAD_START)
        handler = request_handler()
        app = local_only(partial(self._answer, handler.handle_request))
        async with handler.run(), serving(app, self._listener):
            await asyncio.Future()

    async def _answer(self, handle: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        given = bearer(HTTPConnection(scope))
        tools = next((tools for tools, token in self._tokens.items() if tokens.same(given, token)), None)
        if tools is None:
            await refuse(401, "This needs the bearer token of a thread.", scope, receive, send)
        elif scope["type"] != "http" or scope["path"] != "/mcp":
            await refuse(404, "MCP is served over HTTP at /mcp.", scope, receive, send)
        else:
            await handle({**scope, "tools": tools}, receive, send)
