"""The host's tools over MCP, for agents in other processes."""

import asyncio
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import HTTPConnection
from starlette.types import Receive, Scope, Send

from turnproof.agents.driver import HostTools, McpAddress
from turnproof.host import tokens
from turnproof.host.access import bearer, local_only, refuse
from turnproof.loopback import listening

Context = ServerRequestContext[Any]


class ToolServer:
    """One port serves every thread, with no sessions: a request's token says whose tools it reaches."""

    def __init__(self) -> None:
        self._tokens: dict[HostTools, str] = {}
        server = Server("turnproof", on_list_tools=_list_tools, on_call_tool=_call_tool)
        self._sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
        self._port: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        # The SDK must be entered and left by one task, and a thread's task does not last that long.
        self._serving = asyncio.create_task(self._serve())

    async def admit(self, tools: HostTools) -> McpAddress:
        token = self._tokens.setdefault(tools, tokens.new("mcp"))
        port = await asyncio.shield(self._port)
        return McpAddress(f"http://127.0.0.1:{port}/mcp", token, port)

    async def close(self) -> None:
        self._serving.cancel()
        await asyncio.wait([self._serving])

    async def _serve(self) -> None:
        try:
            async with self._sessions.run(), listening(local_only(self._answer)) as port:
                self._port.set_result(port)
                await asyncio.Future()
        except Exception as error:
            self._port.set_exception(error)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = bearer(HTTPConnection(scope))
        tools = next((tools for tools, token in self._tokens.items() if tokens.same(given, token)), None)
        if tools is None:
            await refuse(401, "This needs the bearer token of a thread.", scope, receive, send)
        elif scope["type"] != "http" or scope["path"] != "/mcp":
            await refuse(404, "MCP is served over HTTP at /mcp.", scope, receive, send)
        else:
            await self._sessions.handle_request({**scope, "tools": tools}, receive, send)


def _tools(context: Context) -> HostTools:
    assert context.request
    tools: HostTools = context.request.scope["tools"]
    return tools


async def _list_tools(context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
    return types.ListToolsResult(
        tools=[
            types.Tool(name=tool.name, description=tool.description, input_schema=tool.parameters)
            for tool in _tools(context).offered
        ]
    )


async def _call_tool(context: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
    result = await _tools(context).call(call.name, call.arguments or {})
    return types.CallToolResult(content=[types.TextContent(text=result.output)], is_error=not result.ok)
