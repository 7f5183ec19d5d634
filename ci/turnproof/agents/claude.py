"""Claude Code, through its stream-json protocol in one lasting process."""

import asyncio
import signal
from pathlib import Path
from typing import Any

from turnproof.agents.driver import McpAddress, Session
from turnproof.agents.process.driver import RETRIES, ProcessDriver, text_of
from turnproof.agents.process.lines import Line
from turnproof.agents.process.runs import provider_fault
from turnproof.models.tools import canonical_name
from turnproof.trace import BackgroundChanged

OWN_NAMES = {"bash": "Bash", "read": "Read", "write": "Write", "edit": "Edit"}
EFFORTS = (None, "off", "low", "medium", "high", "xhigh", "max")
STREAMS = ("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")
ISOLATION = ("--setting-sources", "", "--strict-mcp-config")
PERMISSIONS = ("--permission-mode", "manual", "--permission-prompt-tool", "stdio")
SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)
POLL = 0.02


class Claude(ProcessDriver):
    capabilities = frozenset({"steer", "background", "resume", "login"})
    dialects = ("messages",)
    program = "claude"
    # With a background command running, the end of its input does not stop it.
    stop = signal.SIGTERM

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._prompted = False
        self._response = ""
        self._running: list[str] = []
        self._untold: set[str | None] = set()
        """Background commands that have ended, of which the model has yet to hear."""

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        self.refuse(f":{self.thinking}", self.thinking not in EFFORTS)
        servers = self.mcp_servers(mcp)
        own = [OWN_NAMES.get(tool, tool) for tool in self.launch.tools]
        allowed = [*own, *(f"mcp__{name}" for name in servers)]
        arguments = [*STREAMS, *ISOLATION, *PERMISSIONS, "--replay-user-messages", "--model", self.model]
        arguments += ["--tools", ",".join(own), "--allowedTools", ",".join(allowed)]
        arguments += ["--mcp-config", str(self.folder.write("mcp.json", {"mcpServers": servers}))]
        for plugin in self.agent.extensions:
            arguments += ["--plugin-dir", str(plugin)]
        env = dict.fromkeys(SWITCHES, "1") | {
            "CLAUDE_CONFIG_DIR": str(self.folder.path),
            "CLAUDE_CODE_TMPDIR": str(self.launch.policy.inside(self.launch.policy.tmp)),
            "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
            "MCP_TOOL_TIMEOUT": "3600000",
        }
        if self.thinking == "off":
            env["MAX_THINKING_TOKENS"] = "0"
        elif self.thinking:
            arguments += ["--effort", self.thinking]
        if route := self.route:
            env["ANTHROPIC_BASE_URL"] = route.sdk_url(self.session.thread)
            env["ANTHROPIC_API_KEY"] = route.token
        if self.session.resumed and (saved := self._saved_session()):
            arguments += ["--resume", saved]
        return arguments, env

    def _saved_session(self) -> str | None:
        """`--resume` exits when the transcript is missing, or holds no message yet."""
        for transcript in filter(Path.is_file, self.folder.real.glob("projects/*/*.jsonl")):
            with transcript.open("rb") as file:
                if b'"type":"user"' in file.read(1 << 24):
                    return transcript.stem
        return None

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        greeting = await self._control("initialize")
        self.confirm_model((await self._control("get_settings"))["applied"]["model"])
        served = await self._served_tools() if mcp or self.agent.mcp_servers else {}
        wanted = self.launch.all_tools
        if extra := [name for name, tool in served.items() if tool not in wanted]:
            await self._control("apply_flag_settings", settings={"permissions": {"deny": extra}})
        # It lists its own tools only once it is prompted, so `_started` confirms those.
        commands = [command["name"] for command in greeting["commands"]]
        if not self.has((*self.launch.tools, *served.values()), wanted, commands):
            raise self.lines.blame(f"lacks {self.awaited}")
        return str(greeting.get("claude_code_version", "unknown"))

    async def _served_tools(self) -> dict[str, str]:
        """A server that fails to connect does not fail a run: its tools are merely missing."""
        while True:
            servers = (await self._control("mcp_status"))["mcpServers"]
            if not (waiting := [server for server in servers if server["status"] != "connected"]):
                return {
                    f"mcp__{server['name']}__{tool['name']}": tool["name"]
                    for server in servers
                    for tool in server.get("tools", ())
                }
            self.awaited = f"the MCP server {waiting[0]['name']}"
            if waiting[0]["status"] != "pending":
                raise self.lines.blame(f"could not connect to {self.awaited}: {waiting[0].get('error')}")
            await asyncio.sleep(POLL)

    async def _control(self, subtype: str, **fields: object) -> Any:
        request = {"subtype": subtype, **fields}
        reply = await self.ask(lambda key: {"type": "control_request", "request_id": key, "request": request})
        if reply["subtype"] != "success":
            raise self.lines.blame(f"refused {subtype}: {reply.get('error')}")
        return reply.get("response")

    async def submit(self, text: str) -> bool:
        def message(key: str) -> Line:
            self.runs.unanswered.add(key)
            return {"type": "user", "uuid": key, "message": {"role": "user", "content": text}}

        self._prompted = True
        await self.ask(message)
        return True

    def receive(self, line: Line) -> None:
        match line:
            case {"type": "control_response", "response": response}:
                self.replied(response["request_id"], response)
            case {"type": "control_request"}:
                self._asked(line["request_id"], line["request"])
            case {"type": "command_lifecycle"}:
                self.replied(line["command_uuid"], line)
            case {"type": "system", "subtype": "init"}:
                self._started(line)
            case {"type": "assistant"} if not line.get("is_api_error_message"):
                self._responded(line["message"], own=not line.get("parent_tool_use_id"))
            case {"type": "user", "origin": {"kind": "task-notification"} as origin}:
                self._told(origin)
            case {"type": "user", "message": {"content": list(blocks)}}:
                self._returned(blocks, line.get("tool_use_result"))
            case {"type": "result"} if self.runs.current:
                self._finished(line)
            case {"type": "system", "subtype": "background_tasks_changed"}:
                # A task leaves the roster only with its notification, so that the host is woken first.
                self._report([*self._running, *(task["task_id"] for task in line["tasks"])])
            case {"type": "system", "subtype": "task_notification", "task_id": task} if task in self._running:
                if line["status"] != "stopped":
                    self._untold.add(line.get("run_id"))
                    self.runs.working()
                self._report([other for other in self._running if other != task])
            case {"type": "system", "subtype": "api_retry"}:
                self.runs.note(f"Claude Code retried a model request after {line.get('error')}")
            case {"type": "system", "subtype": "permission_denied"}:
                self.runs.note(f"Claude Code denied its own call of {line.get('tool_name')}")

    def ended(self) -> None:
        """It died with background commands running. Start a run, so that the host sees the failure."""
        if self._running:
            self.runs.working()
            self._report([])

    def _started(self, init: Line) -> None:
        if lacking := set(self.launch.all_tools) - set(map(canonical_name, init["tools"])):
            raise self.lines.blame(f"lacks the tool {min(lacking)}")
        # On resuming with a command outstanding it goes through an empty run, before any prompt.
        if self._prompted:
            self.runs.working()

    def _responded(self, message: Line, own: bool) -> None:
        """Each block of a response has a line of its own. Of a subagent, only the calls count."""
        if own and message["id"] != self._response:
            self._response = message["id"]
            self.runs.step()
        if own:
            self.runs.said(text_of(message["content"]))
        for block in message["content"]:
            if block["type"] == "tool_use":
                self.runs.called(block["id"], block["name"], block["input"])

    def _returned(self, blocks: list[Line], details: object) -> None:
        # An exit code of 1 from grep, diff or test is no error to Claude Code. It explains the code instead.
        nonzero = isinstance(details, dict) and details.get("returnCodeInterpretation")
        for block in blocks:
            if block["type"] == "tool_result":
                ok = not (block.get("is_error") or nonzero)
                self.runs.returned(block["tool_use_id"], ok, text_of(block.get("content")))

    def _told(self, origin: Line) -> None:
        if origin.get("kind") == "task-notification":
            self._untold -= {origin["runId"]} if "runId" in origin else set(self._untold)

    def _finished(self, result: Line) -> None:
        self._told(result.get("origin", {}))
        # 2.1.358 answers waiting notifications together, after an empty result for each but the last.
        if self._untold and result.get("num_turns") == 0 and not result["is_error"]:
            return
        # A failed request ends with the subtype `success`.
        if result.get("api_error_status") or result.get("terminal_reason") == "api_error":
            self.runs.failed(provider_fault(str(result.get("result")), result.get("api_error_status")))
        elif result["is_error"]:
            ending = f"ended its run with {result['subtype']}: {result.get('errors')}"
            self.runs.failed(self.lines.blame(ending))
        self.runs.unanswered.difference_update(result.get("user_message_uuids", ()))
        self.runs.idle()
        if self._untold:
            self.runs.working()

    def _asked(self, key: str, request: Line) -> None:
        if request["subtype"] == "can_use_tool":
            answer = {
                "subtype": "success",
                "response": {"behavior": "allow", "updatedInput": request["input"]},
            }
            self.runs.note(f"Allowed a call of {request['tool_name']} for which Claude Code asked permission")
        else:
            answer = {"subtype": "error", "error": "Nobody is here to answer."}
            self.runs.note(f"Declined Claude Code's request {request['subtype']}")
        self.lines.send({"type": "control_response", "response": {"request_id": key, **answer}})

    def _report(self, running: list[str]) -> None:
        if (running := list(dict.fromkeys(running))) != self._running:
            self._running = running
            self.session.emit(BackgroundChanged(running=tuple(running)))
