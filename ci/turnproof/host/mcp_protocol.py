"""Speaks MCP for the host's tools. Import it only when it is needed: the SDK takes half a second."""

from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from turnproof.agents.driver import HostTools

Context = ServerRequestContext[Any]


def request_handler() -> StreamableHTTPSessionManager:
    """A request's scope must have the caller's HostTools under `tools`."""
    server = Server("turnproof", on_list_tools=_list_tools, on_call_tool=_call_tool)
    return StreamableHTTPSessionManager(server, json_response=True, stateless=True)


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
