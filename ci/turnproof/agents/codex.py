"""Codex, through `codex app-server`, with its own sandbox off inside ours."""

import json
import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from turnproof.agents.driver import MCP_CALL_SECONDS, WORK_TOOLS, McpAddress, Session
from turnproof.agents.process.driver import text_of
from turnproof.agents.process.jsonrpc import CLIENT, JsonRpcDriver
from turnproof.agents.process.lines import Line
from turnproof.agents.process.runs import provider_fault
from turnproof.errors import Fault
from turnproof.models import patches
from turnproof.models.dialects.fields import decode_call
from turnproof.models.thinking import openai_effort
from turnproof.models.tools import HOST_SERVER
from turnproof.records import load_json
from turnproof.toolnames import SKILL, SUBAGENT
from turnproof.trace import Asked, ExtensionFailed

CONFIG: dict[str, object] = {
    "check_for_update_on_startup": False,
    "cli_auth_credentials_store": "file",
    "mcp_oauth_credentials_store": "file",
    "analytics.enabled": False,
    "feedback.enabled": False,
    "features.shell_snapshot": False,  # It would keep the endpoint's token on disk.
}
# What turns off each tool that a scenario's `tools` leaves out.
WITHHOLDING: dict[str, dict[str, object]] = {
    "bash": {"features.shell_tool": False},
    SUBAGENT: {"agents.enabled": False},
    "web_search": {"web_search": "disabled"},
    "view_image": {"features.view_image": False},
    "sleep": {"features.sleep_tool": False},
    "create_goal": {"features.goals": False},
    "image_generation": {"features.image_generation": False},
    "request_user_input": {"tools.experimental_request_user_input.enabled": False},
    "request_plugin_install": {"features.apps": False, "features.tool_suggest": False},
}
# It cannot be asked for a list of its own tools.
OWN_TOOLS = (
    *(*WORK_TOOLS, SKILL, *WITHHOLDING),
    *("write_stdin", "tool_search", "update_plan", "wait_agent", "send_input", "send_message", "close_agent"),
)
RESERVED = ("model", "model_provider", "sandbox_mode", "approval_policy")
LISTED = {"skills": "name", "hooks": "eventName"}
# In code mode the model writes JavaScript, and the calls that count are those that the script makes.
CODE_MODE = ("exec", "wait")
_STATUS = re.compile(r"httpStatusCode': (\d+)")
_STILL_RUNNING = re.compile(r"^Process running\b", re.MULTILINE)
_GOING_WELL = re.compile(
    r"\A\{|\APlan updated|^Sleep completed|^Process (exited with code 0|running)\b", re.MULTILINE
)


class Codex(JsonRpcDriver):
    capabilities = frozenset({"steer", "resume", "ask"})
    dialects = ("responses",)
    program = "codex"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._thread = ""
        self._completed: set[str] = set()
        self._items = self.launch.logs / f"thread-{session.thread}.items.jsonl"
        self._executing: set[str] = set()
        self._handed_back: set[str] = set()

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        for key in (*RESERVED, *["model_reasoning_effort"] * bool(self.thinking)):
            sets_it = re.compile(rf"(-c|--config=)?{key} *=")
            self.refuse_argument(key, any(map(sets_it.match, self.agent.args or ())))
        self.refuse("extensions", self.agent.extensions)
        self.refuse("ready.command", self.agent.ready.command)
        self.refuse("ready.tools", not all(map(self.offers, self.agent.ready.tools)))
        if "bash" not in self.launch.tools and set(WORK_TOOLS) & set(self.launch.tools):
            raise Fault("unsupported", "Codex reads and writes through its shell. Add bash to the tools.")
        trusted = {f"projects.{json.dumps(str(self.launch.workspace))}.trust_level": "trusted"}
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in (CONFIG | trusted).items())
        self.folder.write("config.toml", "".join(lines))
        return ["app-server"], {"CODEX_HOME": str(self.folder.path)}

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        greeting = await self.call("initialize", clientInfo=CLIENT, capabilities={"experimentalApi": True})
        self.lines.send(self.request(None, "initialized"))
        self.awaited = "a thread"
        place = str(self.launch.workspace)
        own_servers: dict[str, Line] = {}
        if os.path.lexists(self.launch.policy.workspace / ".codex/config.toml"):
            own_servers = (await self.call("config/read", cwd=place))["config"].get("mcp_servers") or {}
        started = await self.call(
            "thread/start",
            cwd=place,
            model=self.model,
            modelProvider=self.provider,
            approvalPolicy="on-request" if self.launch.permissions else "never",
            sandbox="danger-full-access",
            config=self._thread_config(mcp, own_servers),
            # Without raw events, a call of an unknown tool or with bad arguments leaves no trace.
            experimentalRawEvents=True,
        )
        self.confirm_model(started["model"])
        self._thread = started["thread"]["id"]
        await self._restore()
        servers = []
        if mcp or self.agent.mcp_servers or own_servers:
            servers = (
                await self.call("mcpServerStatus/list", threadId=self._thread, detail="toolsAndAuthOnly")
            )["data"]
        served = [tool for server in servers for tool in server["tools"]]
        for kind in LISTED:  # Nothing waits for the answers.
            self.lines.send(self.request(kind, f"{kind}/list", cwds=[place]))
        self.runs.loaded(
            instructions=started.get("instructionSources", ()),
            mcp_servers=[server["name"] for server in servers],
            tools=[*filter(self.offers, OWN_TOOLS), *served],
        )
        if not self.has((*OWN_TOOLS, *served), self.launch.required_tools):
            raise self.lines.blame(f"lacks {self.awaited}")
        return str(greeting["userAgent"]).partition("/")[2].partition(" ")[0]

    async def _restore(self) -> None:
        """`thread/resume` has no raw events in 0.177, so a new thread is given the old one's items."""
        if self.session.resumed and self._items.exists():
            # A kill can leave half a line at the end.
            *lines, _ = self._items.read_bytes().split(b"\n")
            self._items.write_bytes(b"".join(line + b"\n" for line in lines))
            await self.call("thread/inject_items", threadId=self._thread, items=list(map(load_json, lines)))

    def _thread_config(self, mcp: McpAddress | None, own_servers: Iterable[str]) -> dict[str, Any]:
        """It outranks the workspace's configuration, in which `own_servers` are."""
        assert self.route
        provider = {
            "name": self.provider,
            "base_url": self.route.base_url(self.session.thread),
            "experimental_bearer_token": self.route.token,
        }
        servers = self.mcp_servers(mcp)
        for name, server in servers.items():
            if name == HOST_SERVER:
                del server["type"]
                server["http_headers"] = server.pop("headers")
            elif not self.launch.own_tools:
                server["enabled_tools"] = self.launch.tools
            server |= {
                "required": True,
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["deferred", "code_mode"],
                "startup_timeout_sec": self.agent.ready.timeout,
                "tool_timeout_sec": MCP_CALL_SECONDS,
            }
        config = CONFIG | {f"model_providers.{self.provider}": provider, "bypass_hook_trust": True}
        config |= {f"mcp_servers.{name}": server for name, server in servers.items()}
        config |= {f"mcp_servers.{name}.required": True for name in own_servers}
        if not self.launch.own_tools:
            config |= {f"mcp_servers.{name}.enabled_tools": self.launch.tools for name in own_servers}
        for tool in (tool for tool in WITHHOLDING if not self.offers(tool)):
            config |= WITHHOLDING[tool]
        if self.route.context:
            config["model_context_window"] = self.route.context
        if self.thinking:
            config["model_reasoning_effort"] = openai_effort(self.thinking)
        return config

    async def submit(self, text: str) -> bool:
        def turn(key: str) -> Line:
            self.runs.unanswered.add(key)
            # Unlike `turn/steer`, this joins the turn in progress or starts the next.
            message = [{"type": "text", "text": text}]
            return self.request(key, "turn/start", threadId=self._thread, input=message)

        return "error" not in await self.ask(turn)

    def answered(self, key: str, reply: Line) -> None:
        if key in LISTED and "result" in reply:
            self.runs.loaded(
                **{key: [each[LISTED[key]] for found in reply["result"]["data"] for each in found[key]]}
            )
        elif key in self.runs.unanswered:
            if "error" in reply:
                self.runs.note(f"Codex refused a message: {reply['error'].get('message')}")
            elif (turn := reply["result"]["turn"]["id"]) not in self._completed:
                # The next turn can be granted before the last one is reported complete.
                self.runs.unanswered.add(turn)
            self.runs.answered(key)

    def asked(self, method: str, params: Line) -> Line | None:
        if method not in ("item/commandExecution/requestApproval", "item/fileChange/requestApproval"):
            return None
        command = {"cmd": _unwrapped(params.get("command") or "")}
        calls = self.runs.open_or_new(params.get("itemId", ""), "exec_command", command)
        asked = self.runs.asked(Asked(text=params.get("reason") or ""), calls)
        return {"decision": "accept" if asked.allowed else "decline"}

    def notified(self, method: str, params: Line) -> None:
        if method == "hook/completed" and (hook := params["run"])["status"] == "failed":
            error = " ".join(entry["text"] for entry in hook["entries"])
            self.session.emit(ExtensionFailed(extension=f"The hook {hook['eventName']}", error=error))
        if (thread := params.get("threadId")) != self._thread:
            self._of_a_subagent(thread or "", method, params)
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

    def _of_a_subagent(self, thread: str, method: str, params: Line) -> None:
        """The run is not over while one is at work."""
        match method:
            case "turn/started" if self.runs.current:
                self.runs.unanswered.add(thread)
            case "turn/completed":
                self.runs.answered(thread)
            case "item/completed" if params["item"]["type"] == "agentMessage":
                self.runs.said(params["item"]["text"], thread)
            case "item/started" | "item/completed":
                self._item(params["item"], done=method == "item/completed", subagent=thread)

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
            case {"type": "web_search_call"}:  # The provider runs it.
                self.runs.respond()
                self.runs.called(call := item.get("id") or "search", "web_search", item.get("action") or {})
                self.runs.returned(call, item.get("status") == "completed", "")
            case {"type": "function_call_output" | "custom_tool_call_output", "call_id": call}:
                # A command that outlasts its yield time answers here first, and gives its exit code later.
                output = text_of(item["output"])
                if call in self._executing and _STILL_RUNNING.search(output):
                    self._handed_back.add(call)
                elif call not in self._executing:
                    self.runs.returned(call, is_a_success(item["output"]), output)

    def _item(self, item: Line, done: bool, subagent: str = "") -> None:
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
            ok = item["status"] == "completed" and not item.get("exitCode")
            self.runs.returned(
                item["id"], ok, output, folder=item.get("cwd"), late=item["id"] in self._handed_back
            )
        else:
            self._executing.add(item["id"])
            self.runs.called(item["id"], name, arguments, subagent)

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


def is_a_success(output: str | list[Line]) -> bool:
    """Whether a call that has no item of its own succeeded, judged by what the model was told.

    Codex 0.177 does not mark a refusal, which is plain text in any words. A success is JSON, content blocks
    such as an image, or one of a few sentences.
    """
    return not isinstance(output, str) or bool(_GOING_WELL.search(output))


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
