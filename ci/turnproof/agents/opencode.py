"""OpenCode's configuration. ACP itself cannot name a provider, limit tools or turn telemetry off."""

import json
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from turnproof.agents.driver import Launch
from turnproof.models.conversation import Route
from turnproof.models.tools import HOST_SERVER

PACKAGES = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "messages": "@ai-sdk/anthropic",
}
DISABLED = (
    "AUTOUPDATE",
    "CLAUDE_CODE",
    "DEFAULT_PLUGINS",
    "EXTERNAL_SKILLS",
    "LSP_DOWNLOAD",
    "MODELS_FETCH",
    "PROJECT_CONFIG",
)


@contextmanager
def reserved_port() -> Iterator[int]:
    """OpenCode 1.19 calls its own HTTP server, so the sandbox must know that port in advance.

    A socket that is bound but not listening lets OpenCode take the port, and keeps it from being handed out.
    """
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def environment(launch: Launch, route: Route, url: str, folder: Path) -> dict[str, str]:
    # One permission covers both `write` and `edit`.
    allowed = ["edit" if tool == "write" else tool for tool in launch.tools]
    allowed += [f"{server}_{tool}" for server in launch.agent.mcp_servers for tool in launch.tools]
    allowed += [f"{HOST_SERVER}_{tool}" for tool in launch.host_tools]
    model: dict[str, object] = {"tool_call": True, "limit": {"context": 128_000, "output": 16_384}}
    if route.thinking:
        effort = "none" if route.thinking == "off" else route.thinking
        model |= {
            "reasoning": True,
            "options": {"effort" if route.dialect == "messages" else "reasoningEffort": effort},
        }
    config = {
        "model": f"turnproof/{route.model}",
        "small_model": f"turnproof/{route.model}",
        "enabled_providers": ["turnproof"],
        "provider": {
            "turnproof": {
                "npm": PACKAGES[route.dialect],
                "options": {"baseURL": url, "apiKey": route.token},
                "models": {route.model: model},
            }
        },
        # The sandbox guards the other folders, and the step limit stops a loop.
        "permission": {"*": "deny"} | dict.fromkeys([*allowed, "external_directory", "doom_loop"], "allow"),
        "agent": {"title": {"disable": True}},
        "share": "disabled",
        "experimental": {"mcp_timeout": 3_600_000},
    } | dict.fromkeys(("autoupdate", "snapshot", "lsp", "formatter"), False)
    return (
        {f"OPENCODE_DISABLE_{name}": "1" for name in DISABLED}
        | {f"XDG_{name}_HOME": str(folder / name.lower()) for name in ("CONFIG", "DATA", "CACHE")}
        # A killed OpenCode leaves locks in its state, which would hold up the next one for a minute.
        | {"XDG_STATE_HOME": str(folder / f"state-{secrets.token_hex(4)}")}
        | {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_SERVER_PASSWORD": secrets.token_hex(16)}
    )
