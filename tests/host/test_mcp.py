import json

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from turnproof.agents.builtin.agent import Builtin
from turnproof.host.tools import TASK_TOOLS

DELEGATION_TOOLS = ("delegate_task", "task_status")

pytestmark = pytest.mark.anyio


@pytest.fixture
async def addresses(stage, host, monkeypatch):
    """Of a thread with the task tools, and of one with the delegation tools."""
    found, start = [], Builtin.start

    async def serve_and_start(self):
        found.append(await self._session.tools.serve())
        await start(self)

    monkeypatch.setattr(Builtin, "start", serve_and_start)
    await host.create_task("s", "d")
    for tools in (TASK_TOOLS, DELEGATION_TOOLS):
        await stage.agents[await host.launch(stage.spec(host_tools=tools), "Go.")].asked()
    return found


async def post(address, method, params=None, **headers):
    headers = {
        "authorization": f"Bearer {address.token}",
        "accept": "application/json, text/event-stream",
    } | headers
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    async with httpx.AsyncClient(trust_env=False, verify=False) as http:
        return await http.post(address.url, headers=headers, json=body)


async def test_the_sdks_client_lists_and_calls_the_tools(addresses):
    headers = {"authorization": f"Bearer {addresses[0].token}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False) as http,
        Client(streamable_http_client(addresses[0].url, http_client=http)) as client,
    ):
        assert client.protocol_version == "2026-07-28"
        assert tuple(tool.name for tool in (await client.list_tools()).tools) == TASK_TOOLS
        granted = await client.call_tool("TaskClaim", {"id": 1})
        refused = await client.call_tool("TaskClaim", {"id": "2"})
    assert (granted.is_error, granted.structured_content, refused.is_error) == (False, None, True)
    assert "claimId" in json.loads(granted.content[0].text)
    assert json.loads(refused.content[0].text) == {"error": "There is no task '2'."}


@pytest.mark.parametrize("version", ["2025-06-18", "2025-11-25"])
async def test_a_client_that_shakes_hands_is_served(addresses, version):
    hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    assert (await post(addresses[0], "initialize", hello)).json()["result"]["protocolVersion"] == version
    listed = await post(addresses[0], "tools/call", {"name": "TaskList"}, **{"mcp-protocol-version": version})
    assert json.loads(listed.json()["result"]["content"][0]["text"])["tasks"][0]["id"] == "1"


async def test_a_token_reaches_only_its_own_threads_tools(addresses):
    listed = (await post(addresses[1], "tools/list")).json()["result"]["tools"]
    assert tuple(tool["name"] for tool in listed) == DELEGATION_TOOLS
    assert (await post(addresses[1], "tools/call", {"name": "TaskList"})).json()["result"]["isError"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"authorization": ""}, 401),
        ({"authorization": "Bearer wrong"}, 401),
        ({"origin": "https://example.invalid"}, 403),
        ({"host": "example.invalid"}, 403),
    ],
)
async def test_a_stranger_is_turned_away(addresses, headers, status):
    assert (await post(addresses[0], "tools/list", **headers)).status_code == status
