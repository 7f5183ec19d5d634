"""What OpenCode 1.19 could not load. It says none of this over ACP, and works on without it.

Its HTTP server knows of MCP servers, and of plugins that cannot be imported. A plugin that throws later is
only on its stderr.
"""

import base64
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from signal import SIGKILL
from typing import Any
from urllib.parse import quote

from turnproof.errors import Fault
from turnproof.records import load_json
from turnproof.sandbox.protocol import Process, Sandbox

# The server is on the sandbox's own loopback, so it is asked from there.
_GET = """
exec 3<>/dev/tcp/127.0.0.1/"$0" && printf %s "$REQUEST" >&3 &&
while read -r line || [[ $line ]]; do printf '%s\\n' "$line"; done <&3
"""
_NOT_STARTED = re.compile(r'level=ERROR .*message="(failed to load plugin|plugin config hook failed)" (.*)')
_EVENT_HOOK_THREW = re.compile(
    r"^\w*[Ee]rror: (.*)\n(?:.*\n){0,20}? +at (?:async )?event \((/(?!\$bunfs).+?):\d", re.MULTILINE
)


@dataclass(frozen=True)
class Server:
    sandbox: Sandbox
    port: int
    password: str

    async def unconnected(self, workspace: str) -> dict[str, str]:
        """The MCP servers that are enabled and do not work, each with the reason."""
        async with self._get(f"/mcp?directory={quote(workspace)}") as reply:
            servers = await _next_object(reply)
        return {
            name: server.get("error") or server["status"]
            for name, server in servers.items()
            if server["status"] not in ("connected", "disabled")
        }

    @asynccontextmanager
    async def watching_plugins(self) -> AsyncIterator[list[str]]:
        """Afterwards, the list says which plugins could not be imported while the block made a session."""
        failures: list[str] = []
        async with self._get("/global/event") as stream:
            await _next_object(stream)  # It greets a listener.
            yield failures
            while (event := (await _next_object(stream))["payload"])["type"] != "session.created":
                match event:
                    case {"type": "session.error", "properties": {"error": {"data": {"message": text}}}}:
                        failures += [text] * ("plugin" in text.lower())

    @asynccontextmanager
    async def _get(self, path: str) -> AsyncIterator[Process]:
        login = base64.b64encode(f"opencode:{self.password}".encode()).decode()
        request = f"GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\nAuthorization: Basic {login}\r\n\r\n"
        process = await self.sandbox.spawn(["bash", "-c", _GET, str(self.port)], env={"REQUEST": request})
        try:
            yield process
        finally:
            process.signal(SIGKILL)
            await process.wait()


async def _next_object(reply: Process) -> Any:
    """The JSON of a response's body, or of a stream's next event."""
    while line := await reply.stdout.readline():
        if (data := line.removeprefix(b"data: ")).startswith(b"{"):
            return load_json(data)
    raise Fault("agent", "OpenCode's server did not say whether its plugins and MCP servers have started.")


def plugins_not_started(stderr: str) -> list[str]:
    return [f"{what}: {details}" for what, details in _NOT_STARTED.findall(stderr)]


def thrown_by_event_hooks(stderr: str) -> Iterator[tuple[str, str]]:
    """Each plugin's file, with its exception."""
    return ((path, error) for error, path in _EVENT_HOOK_THREW.findall(stderr))
