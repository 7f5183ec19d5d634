"""Codex, through `codex app-server`, with its own sandbox off inside ours."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from turnproof.agents.driver import WORK_TOOLS, McpAddress, Session
from turnproof.agents.process.driver import RETRIES, text_of
from turnproof.agents.process.jsonrpc import CLIENT, JsonRpcDriver
from turnproof.agents.process.lines import Line
from turnproof.agents.process.runs import provider_fault
from turnproof.errors import Fault
from turnproof.models import patches
from turnproof.models.dialects.fields import decode_call
from turnproof.models.tools import HOST_SERVER
from turnproof.records import load_json

FEATURES_OFF = (
    "apps",
    "goals",
    "image_generation",
    "plugins",
    "shell_snapshot",
    "sleep_tool",
    "unbounded_connection_retries",
    "view_image",
)
CONFIG = """\
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
mcp_oauth_credentials_store = "file"
project_doc_max_bytes = 0
web_search = "disabled"
agents.enabled = false
analytics.enabled = false
feedback.enabled = false
skills.include_instructions = false
skills.bundled.enabled = false
tools.experimental_request_user_input.enabled = false
""" + "".join(f"features.{feature} = false\n" for feature in FEATURES_OFF)
# In code mode the model writes JavaScript, and the calls that count are those that the script makes.
CODE_MODE = ("exec", "wait")
_STATUS = re.compile(r"httpStatusCode': (\d+)")
_GOING_WELL = re.compile(r"^Process (exited with code 0|running)\b", re.MULTILINE)


class Codex(JsonRpcDriver):
    capabilities = frozenset({"steer", "resume"})
    dialects = ("responses",)
    program = "codex"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._thread = ""
        self._completed: set[str] = set()
        self._items = self.launch.logs / f"thread-{session.thread}.items.jsonl"
        self._executing: set[str] = set()

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        self.refuse("extensions", self.agent.extensions)
        self.refuse("ready.command", self.agent.ready.command)
        self.refuse("ready.tools", set(self.agent.ready.tools) - set(self.launch.all_tools))
        if "bash" not in self.launch.tools and set(WORK_TOOLS) & set(self.launch.tools):
            raise Fault("unsupported", "Codex reads and writes through its shell. Add bash to the tools.")
        self.folder.write("config.toml", CONFIG)
        return ["app-server"], {"CODEX_HOME": str(self.folder.path)}

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        greeting = await self.call("initialize", clientInfo=CLIENT, capabilities={"experimentalApi": True})
        self.lines.send(self.request(None, "initialized"))
        self.awaited = "a thread"
        started = await self.call(
            "thread/start",
            cwd=str(self.launch.workspace),
            model=self.model,
            modelProvider=self.provider,
            approvalPolicy="never",
            sandbox="danger-full-access",
            config=self._thread_config(mcp),
            # Without raw events, a call of an unknown tool or with bad arguments leaves no trace.
            experimentalRawEvents=True,
        )
        self.confirm_model(started["model"])
        self._thread = started["thread"]["id"]
        await self._restore()
        served = []
        if mcp or self.agent.mcp_servers:
            servers = await self.call(
                "mcpServerStatus/list", threadId=self._thread, detail="toolsAndAuthOnly"
            )
            served = [tool for server in servers["data"] for tool in server["tools"]]
        if not self.has((*WORK_TOOLS, *served), self.launch.all_tools):
            raise self.lines.blame(f"lacks {self.awaited}")
        return str(greeting["userAgent"]).partition("/")[2].partition(" ")[0]

    async def _restore(self) -> None:
        """`thread/resume` has no raw events in 0.177, so a new thread is given the old one's items."""
        if self.session.resumed and self._items.exists():
            # A kill can leave half a line at the end.
            *lines, _ = self._items.read_bytes().split(b"\n")
            self._items.write_bytes(b"".join(line + b"\n" for line in lines))
            await self.call("thread/inject_items", threadId=self._thread, items=list(map(load_json, lines)))

    def _thread_config(self, mcp: McpAddress | None) -> dict[str, Any]:
        assert self.route
        provider = {
            "name": self.provider,
            "base_url": self.route.base_url(self.session.thread),
            "experimental_bearer_token": self.route.token,
            "request_max_retries": 0,
            "stream_max_retries": RETRIES,
        }
        servers = self.mcp_servers(mcp)
        for name, server in servers.items():
            if name == HOST_SERVER:
                del server["type"]
                server["http_headers"] = server.pop("headers")
            else:
                server["enabled_tools"] = self.launch.tools
            server |= {
                "required": True,
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["deferred", "code_mode"],
                "startup_timeout_sec": self.agent.ready.timeout,
                "tool_timeout_sec": 3600,
            }
        config = {
            f"model_providers.{self.provider}": provider,
            "mcp_servers": servers,
            "features.shell_tool": "bash" in self.launch.tools,
        }
        if self.thinking:
            config["model_reasoning_effort"] = "none" if self.thinking == "off" else self.thinking
        return config

    async def submit(self, text: str) -> bool:
        def turn(key: str) -> Line:
            self.runs.unanswered.add(key)
            # Unlike `turn/steer`, this joins the turn in progress or starts the next.
            message = [{"type": "text", "text": text}]
            return self.request(key, "turn/start", threadId=self._thread, input=message)

        return "error" not in await self.ask(turn)

    def answered(self, key: str, reply: Line) -> None:
        if key in self.runs.unanswered:
            if "error" in reply:
                self.runs.note(f"Codex refused a message: {reply['error'].get('message')}")
            elif (turn := reply["result"]["turn"]["id"]) not in self._completed:
                # The next turn can be granted before the last one is reported complete.
                self.runs.unanswered.add(turn)
            self.runs.answered(key)

    def asked(self, method: str, params: Line) -> Line | None:
        if method not in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            return None
        self.runs.note(f"Allowed a call for which Codex asked permission: {params.get('command') or method}")
        return {"decision": "accept"}

    def notified(self, method: str, params: Line) -> None:
        if params.get("threadId") != self._thread:
            return
        match method:
            case "turn/started":
                self.runs.working()
            case "rawResponseItem/completed" if self.runs.current:
                self._raw(params["item"])
            case "rawResponse/completed":
                self.runs.respond()
                self.runs.responding = False
            case "item/started" | "item/completed":
                self._item(params["item"], done=method == "item/completed")
            case "error" if params["willRetry"]:
                self.runs.responding = False
                self.runs.note(f"Codex retried a model request after {params['error']['message']}")
            case "turn/completed":
                self._finished(params["turn"])

    def _raw(self, item: Line) -> None:
        if item.get("role") != "developer":
            with self._items.open("a") as items:
                items.write(self.session.mask.text(json.dumps(item)) + "\n")
        match item:
            case {"type": "message", "role": "assistant"}:
                self.runs.respond()
                self.runs.said(text_of(item["content"]))
            case {"type": "function_call" | "custom_tool_call", "call_id": call, "name": name}:
                self.runs.respond()
                arguments = decode_call(call, name, item.get("arguments", item.get("input"))).arguments
                if (namespace := item.get("namespace", "functions")) != "functions":
                    self.runs.called(call, f"{namespace}.{name}", arguments)
                elif name not in CODE_MODE:
                    self.runs.called(call, name, arguments)
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": call}:
                # A command that outlasts its yield time answers here first, and gives its exit code later.
                if call not in self._executing:
                    output = text_of(item["output"])
                    self.runs.returned(call, bool(_GOING_WELL.search(output)), output)

    def _item(self, item: Line, done: bool) -> None:
        arguments: dict[str, Any]
        match item:
            case {"type": "commandExecution"}:
                output = item.get("aggregatedOutput") or ""
                name, arguments = "exec_command", {"cmd": _unwrapped(item["command"])}
            case {"type": "fileChange", "changes": [_, *_] as changes}:
                output, name, arguments = item["status"], patches.TOOL, {"input": _patch(changes)}
            case {"type": "mcpToolCall"}:
                result, error = item.get("result") or {}, item.get("error") or {}
                output = text_of(result.get("content")) or error.get("message", "")
                name, arguments = f"mcp__{item['server']}.{item['tool']}", item["arguments"] or {}
            case _:
                return
        if done:
            self._executing.discard(item["id"])
            self.runs.returned(item["id"], item["status"] == "completed" and not item.get("exitCode"), output)
        else:
            self._executing.add(item["id"])
            self.runs.called(item["id"], name, arguments)

    def _finished(self, turn: Line) -> None:
        self.runs.responding = False
        self._completed.add(turn["id"])
        self.runs.unanswered.discard(turn["id"])
        if error := turn.get("error"):
            status = _STATUS.search(str(error.get("codexErrorInfo")))
            self.runs.failed(provider_fault(error["message"], int(status[1]) if status else None))
        elif turn["status"] != "completed":
            self.runs.failed(self.lines.blame(f"ended its turn as {turn['status']}"))
        self.runs.idle()


def _patch(changes: list[Line]) -> str:
    """The patch that these changes came from."""
    lines = []
    for change in changes:
        kind, diff = change["kind"], change["diff"].removesuffix("\n").split("\n")
        lines.append(f"*** {kind['type'].capitalize()} File: {change['path']}")
        lines += [f"*** Move to: {kind['move_path']}"] if kind.get("move_path") else []
        lines += [f"+{line}" for line in diff] if kind["type"] == "add" else diff
    return "\n".join(lines)


def _unwrapped(command: str) -> str:
    """The model's own command, from `/bin/bash -lc '...'`."""
    wrapped = re.fullmatch(r"\S*sh -l?c (.+)", command, re.DOTALL)
    return " ".join(shlex.split(wrapped[1])) if wrapped else command
