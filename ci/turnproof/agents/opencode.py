"""OpenCode's configuration. ACP itself cannot name a provider, limit tools or turn telemetry off."""

import json
import secrets
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from turnproof.agents.driver import MCP_CALL_SECONDS, WORK_TOOLS, Launch
from turnproof.models import patches
from turnproof.models.conversation import Route
from turnproof.models.thinking import openai_effort
from turnproof.models.tools import HOST_SERVER
from turnproof.settings import COMPATIBLE
from turnproof.toolnames import SUBAGENT, tool_key

PACKAGES = {
    "chat": "@ai-sdk/openai-compatible",
    "responses": "@ai-sdk/openai",
    "messages": "@ai-sdk/anthropic",
}
OWN_PROVIDERS = {"anthropic": "messages", "openai": "responses"}
DISABLED = ("AUTOUPDATE", "LSP_DOWNLOAD", "MODELS_FETCH")
# What it writes into a workspace that has this folder, to install its plugins' packages.
HOUSEKEEPING = tuple(f"/.opencode/{name}" for name in (".gitignore", "package*.json", "bun.lock"))
PASSWORD = "OPENCODE_SERVER_PASSWORD"
NO_RIPGREP = "ripgrep execution failed"
PERMISSIONS = {"write": "edit", SUBAGENT: "task"}  # One permission covers both `write` and `edit`.
OWN_PERMISSIONS = frozenset({
    *("bash", "read", "edit", "glob", "grep", "task", "skill", "todowrite", "webfetch", "websearch", "lsp"),
})  # fmt: skip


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


def provider_of(route: Route) -> str:
    """Under a vendor's own name, a model keeps what OpenCode's catalogue says of it."""
    return route.vendor if route.vendor and route.vendor != COMPATIBLE else "turnproof"


def environment(launch: Launch, route: Route, url: str, folder: Path) -> dict[str, str]:
    """This configuration outranks the workspace's."""
    name = provider_of(route)
    provider: dict[str, object] = {"options": {"baseURL": url, "apiKey": route.token}}
    model: dict[str, object] = {}
    if OWN_PROVIDERS.get(name) != route.dialect:
        provider["npm"] = PACKAGES[route.dialect]
        if route.thinking:
            setting = {"effort" if route.dialect == "messages" else "reasoningEffort": variant_of(route)}
            model = {"reasoning": True, "variants": {variant_of(route): setting}}
    if name == "turnproof":
        model["tool_call"] = True
    if name == "turnproof" or route.context:  # With a context of 0, it compacts when the server refuses.
        model["limit"] = {"context": route.context or 0, "output": route.output}
    config = {
        "model": f"{name}/{route.model}",
        "enabled_providers": [name],
        "provider": {name: provider | {"models": {route.model: model}}},
        "permission": _permissions(launch),
        "agent": {"title": {"disable": True}},
        "share": "disabled",
        "experimental": {"mcp_timeout": 1000 * MCP_CALL_SECONDS},
        "autoupdate": False,
        "snapshot": False,
    }
    return (
        {f"OPENCODE_DISABLE_{name}": "1" for name in DISABLED}
        | {f"XDG_{name}_HOME": str(folder / name.lower()) for name in ("CONFIG", "DATA", "CACHE")}
        # A killed OpenCode leaves locks in its state, which would hold up the next one for a minute.
        | {"XDG_STATE_HOME": str(folder / f"state-{secrets.token_hex(4)}")}
        | {"OPENCODE_CONFIG_CONTENT": json.dumps(config), PASSWORD: secrets.token_hex(16)}
        | {"OPENCODE_PRINT_LOGS": "1", "OPENCODE_LOG_LEVEL": "ERROR"}
        # It loads no plugin until it has tried to install their packages, which with retries takes 70 s.
        | ({} if launch.policy.network else {"npm_config_fetch_retries": "0"})
    )


def variant_of(route: Route) -> str | None:
    return route.thinking and openai_effort(route.thinking)


def _permissions(launch: Launch) -> dict[str, str]:
    """These outrank the workspace's. The sandbox guards other folders, and the step limit stops a loop."""
    withheld = [] if launch.own_tools else sorted(OWN_PERMISSIONS - set(_listed(launch)))
    always = ["external_directory", "doom_loop", *(f"{HOST_SERVER}_{tool}" for tool in launch.host_tools)]
    return _rules(withheld, "deny") | _rules(always, "allow")


def only_listed_tools(launch: Launch) -> dict[str, object]:
    """A configuration that the workspace's outranks, so that its rules for the listed tools still hold."""
    served = [f"*_{tool}" for tool in launch.tools if tool not in WORK_TOOLS]  # any MCP server's
    return {"permission": _rules(["*"], "deny") | _rules([*_listed(launch), *served], "allow")}


def _listed(launch: Launch) -> list[str]:
    return [PERMISSIONS.get(tool_key(tool), tool) for tool in launch.tools]


def _rules(names: Iterable[str], action: str) -> dict[str, str]:
    """The last rule that fits decides, but one key takes another's place when configurations are merged.

    `NAME *` fits NAME too, and is no key of the user's.
    """
    return {f"{name} *": action for name in names}


def lacking(launch: Launch, offered: Sequence[str]) -> list[str]:
    """The required tools that a request does not offer. An MCP server's have its name before theirs."""
    keys = [tool_key(tool) for tool in (*offered, *("write", "edit") * (patches.TOOL in offered))]
    return [
        tool
        for tool in launch.required_tools
        if not any(f"_{key}".endswith(f"_{tool_key(tool)}") for key in keys)
    ]


def parts_of(exported: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """What the model said and called, in the output of `opencode export`."""
    for message in exported["messages"]:
        if message["info"]["role"] == "assistant":
            yield from (part for part in message["parts"] if part["type"] in ("text", "tool"))
