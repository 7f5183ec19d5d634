"""Claude Code, through its stream-json protocol in one lasting process."""

import asyncio
import re
import signal
from pathlib import Path
from typing import Any

from turnproof.agents.driver import MCP_CALL_SECONDS, McpAddress, Session
from turnproof.agents.process.driver import ProcessDriver, is_slash_command, text_of
from turnproof.agents.process.lines import Line
from turnproof.agents.process.runs import provider_fault
from turnproof.errors import Fault
from turnproof.models.thinking import BUDGETS, takes_a_budget
from turnproof.models.tools import HOST_SERVER, canonical_name
from turnproof.stops import CUT_OFF, cut_off
from turnproof.toolnames import SKILL, SUBAGENT, tool_key
from turnproof.trace import Asked, BackgroundChanged, ExtensionFailed

OWN_NAMES = {
    "bash": "Bash",
    "read": "Read",
    "write": "Write",
    "edit": "Edit",
    SKILL: "Skill",
    SUBAGENT: "Task",
}
STREAMS = ("-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json")
REPORTS = ("--replay-user-messages", "--include-hook-events", "--permission-prompt-tool", "stdio")
RESERVED = (
    *("--model", "--input-format", "--output-format", "--permission-prompt-tool", "--permission-prompts"),
    *("--resume", "-r", "--continue", "-c", "--no-session-persistence"),
)
# It offers these only because the driver answers permission requests. Nobody is there to use them.
INTERACTIVE = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")
# Its shell keeps its folder from one call to the next, and only a hook is told which that is.
FOLDER_HOOK = {"PreToolUse": [{"matcher": "Bash", "hookCallbackIds": ["folder"]}]}
ASKING = ("manual", "default", "acceptEdits")
AGENT_TASKS = ("local_agent", "local_workflow")
SWITCHES = (
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
    "DISABLE_AUTOUPDATER",
    "DISABLE_ERROR_REPORTING",
    "DISABLE_TELEMETRY",
)
POLL = 0.02


class Claude(ProcessDriver):
    capabilities = frozenset({"steer", "background", "resume", "login", "ask"})
    dialects = ("messages",)
    program = "claude"
    # With a background command running, the end of its input does not stop it.
    stop = signal.SIGTERM

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._listed_tools = [OWN_NAMES.get(tool_key(tool), tool) for tool in self.launch.tools]
        self._prompted = self._is_command = False
        self._commands: list[str] = []
        self._effort: str | None = None
        self._folders: dict[str, str] = {}
        self._response = ""
        self._running: list[str] = []
        self._untold: set[str | None] = set()
        """Background commands that have ended, of which the model has yet to hear."""

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        self.reserve(
            *RESERVED, *["--tools"] * (not self.launch.own_tools), *["--effort"] * bool(self.thinking)
        )
        servers = self.mcp_servers(mcp)
        self.folder.write("settings.json", {"permissions": {"defaultMode": ASKING[0]}})
        if mcp:
            servers[HOST_SERVER]["alwaysLoad"] = True
        arguments = [*STREAMS, *REPORTS, "--model", self.model, *self._tool_arguments()]
        arguments += ["--mcp-config", str(self.folder.write("mcp.json", {"mcpServers": servers}))]
        for plugin in self.agent.extensions:
            arguments += ["--plugin-dir", str(plugin)]
        env = dict.fromkeys(SWITCHES, "1") | {
            "CLAUDE_CONFIG_DIR": str(self.folder.path),
            "CLAUDE_CODE_TMPDIR": str(self.launch.policy.inside(self.launch.policy.tmp)),
            "MCP_TOOL_TIMEOUT": str(1000 * MCP_CALL_SECONDS),
        }
        if self.thinking == "off" or (self.thinking and takes_a_budget(self.model)):
            env["MAX_THINKING_TOKENS"] = str(BUDGETS.get(self.thinking, 0))  # It would ignore an effort.
        elif self.thinking:
            self.refuse(":minimal", self.thinking == "minimal")
            self._effort = self.thinking
            arguments += ["--effort", self.thinking]
        if route := self.route:
            env["ANTHROPIC_BASE_URL"] = route.sdk_url(self.session.thread)
            env["ANTHROPIC_API_KEY"] = route.token
            if route.context:
                env["CLAUDE_CODE_MAX_CONTEXT_TOKENS"] = str(route.context)
                env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = str(route.output)
            env["CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST"] = "1"  # A workspace's settings cannot replace those.
        if self.session.resumed and (saved := self._saved_session()):
            arguments += ["--resume", saved]
        return arguments, env

    def _tool_arguments(self) -> list[str]:
        if not self.launch.own_tools:
            return ["--tools", ",".join(self._listed_tools)]
        withheld = [tool for tool in INTERACTIVE if tool not in self._listed_tools]
        # Its own TaskList would be taken for the host's.
        return ["--disallowedTools", ",".join([*withheld, *self.launch.host_tools])]

    def _permissions(self, settings: Line, served: dict[str, str]) -> Line:
        """What it would ask about is allowed beforehand. A mode of the user's or the workspace's stands."""
        mode = settings.get("effective", {}).get("permissions", {}).get("defaultMode", "manual")
        asks = mode in ASKING and not self.gives("--permission-mode", "--allowedTools", "--allowed-tools")
        allow = [f"mcp__{HOST_SERVER}"]
        if asks:
            allow += [*self._listed_tools, *served]
        return {"allow": allow, "deny": [name for name, tool in served.items() if not self.offers(tool)]}

    def _saved_session(self) -> str | None:
        """`--resume` exits when the transcript is missing, or holds no message yet."""
        for transcript in filter(Path.is_file, self.folder.real.glob("projects/*/*.jsonl")):
            with transcript.open("rb") as file:
                if b'"type":"user"' in file.read(1 << 24):
                    return transcript.stem
        return None

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        greeting = await self._control("initialize", hooks=FOLDER_HOOK)
        settings = await self._control("get_settings")
        self.confirm_model(settings["applied"]["model"])
        if self._effort and (applied := settings["applied"].get("effort", self._effort)) != self._effort:
            raise Fault(
                "unsupported", f"Claude Code would send the effort {applied} in place of {self._effort}."
            )
        served = await self._served_tools()
        await self._control(
            "apply_flag_settings", settings={"permissions": self._permissions(settings, served)}
        )
        # It lists its own tools only once it is prompted, so `_started` confirms those.
        self._commands = [command["name"] for command in greeting["commands"]]
        if not self.has((*self.launch.tools, *served.values()), self.launch.all_tools, self._commands):
            raise self.lines.blame(f"lacks {self.awaited}")
        return str(greeting.get("claude_code_version", "unknown"))

    async def _served_tools(self) -> dict[str, str]:
        """A server that fails to connect does not fail a run: its tools are merely missing."""
        while True:
            servers = (await self._control("mcp_status")).get("mcpServers", ())
            for server in servers:
                of_the_account = server.get("scope") == "claudeai"  # A login brings these along.
                if server["status"] not in ("connected", "pending", "disabled") and not of_the_account:
                    raise self.unconnected(server["name"], server.get("error") or server["status"])
            if not (waiting := [server["name"] for server in servers if server["status"] == "pending"]):
                return {
                    re.sub(r"[^\w-]", "_", f"mcp__{server['name']}__{tool['name']}"): tool["name"]
                    for server in servers
                    for tool in server.get("tools", ())
                }
            self.awaited = f"the MCP server {waiting[0]}"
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
        self._is_command = is_slash_command(text, self._commands)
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
            case {"type": "assistant", "message": {"model": "<synthetic>"}}:
                pass  # The output of a command, or an error. The result has it too.
            case {"type": "assistant"} if not line.get("is_api_error_message"):
                self._responded(line["message"], line.get("agent_id") or line.get("parent_tool_use_id") or "")
            case {"type": "system", "subtype": "hook_response"}:
                self._hook_ended(line)
            case {"type": "user", "origin": {"kind": "task-notification"} as origin}:
                self._told(origin)
            case {"type": "user", "message": {"content": list(blocks)}}:
                self._returned(blocks, line.get("tool_use_result"))
            case {"type": "result"} if self.runs.current:
                self._finished(line)
            case {"type": "system", "subtype": "background_tasks_changed"}:
                # A task leaves the roster only with its notification, so that the host is woken first.
                self._report([*self._running, *(task["task_id"] for task in line["tasks"])])
                # A subagent runs in the background by default. The run is not over until it has reported.
                self.runs.unanswered |= {
                    t["task_id"] for t in line["tasks"] if t.get("task_type") in AGENT_TASKS
                }
            case {"type": "system", "subtype": "task_notification", "task_id": task} if task in self._running:
                if line["status"] != "stopped":
                    self._untold.add(line.get("run_id"))
                    self.runs.working()
                self._report([other for other in self._running if other != task])
                self.runs.answered(task)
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
        tools = list(map(canonical_name, init["tools"]))
        self.runs.loaded(
            skills=init.get("skills", ()),
            commands=[name for name in init.get("slash_commands", ()) if name not in init.get("skills", ())],
            subagents=init.get("agents", ()),
            plugins=[plugin["name"] for plugin in init.get("plugins", ())],
            mcp_servers=[f"{server['name']} ({server['status']})" for server in init.get("mcp_servers", ())],
            tools=tools,
        )
        if lacking := [
            tool for tool in self.launch.required_tools if tool_key(tool) not in map(tool_key, tools)
        ]:
            raise self.lines.blame(f"lacks the tool {lacking[0]}")
        # On resuming with a command outstanding it goes through an empty run, before any prompt.
        if self._prompted:
            self.runs.working()

    def _responded(self, message: Line, subagent: str) -> None:
        """Each block of a response has a line of its own."""
        if not subagent and message["id"] != self._response:
            self._response = message["id"]
            self.runs.step()
        self.runs.said(text_of(message["content"]), subagent)
        for block in message["content"]:
            if block["type"] == "tool_use":
                self.runs.called(block["id"], block["name"], block["input"], subagent)

    def _hook_ended(self, hook: Line) -> None:
        """Exit code 2 is how a hook blocks."""
        timed_out = hook.get("outcome") == "cancelled" and (self.runs.current or not self._prompted)
        if timed_out or (hook.get("outcome") == "error" and hook.get("exit_code") != 2):
            said = hook.get("stderr") or hook.get("output") or f"exit code {hook.get('exit_code')}"
            error = "It reached its timeout." if timed_out else said
            self.session.emit(
                ExtensionFailed(extension=f"The hook {hook.get('hook_name')}", error=error.strip())
            )

    def _returned(self, blocks: list[Line], details: object) -> None:
        # An exit code of 1 from grep, diff or test is no error to Claude Code. It explains the code instead.
        nonzero = isinstance(details, dict) and details.get("returnCodeInterpretation")
        for block in blocks:
            if block["type"] == "tool_result":
                ok = not (block.get("is_error") or nonzero)
                call = block["tool_use_id"]
                self.runs.returned(
                    call, ok, text_of(block.get("content")), folder=self._folders.pop(call, None)
                )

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
        elif result.get("stop_reason") in CUT_OFF:
            self.runs.failed(cut_off(result["stop_reason"]))
        elif self._is_command and not self.runs.prompted().acted:
            self.runs.handled(str(result.get("result") or ""))
        self.runs.unanswered.difference_update(result.get("user_message_uuids", ()))
        self.runs.idle()
        if self._untold:
            self.runs.working()

    def _asked(self, key: str, request: Line) -> None:
        if request["subtype"] == "can_use_tool":
            answer = {"subtype": "success", "response": self._decision(request)}
        elif request.get("callback_id") == "folder":
            self._folders[request["input"]["tool_use_id"]] = request["input"]["cwd"]
            answer = {"subtype": "success", "response": {}}
        else:
            answer = {"subtype": "error", "error": "Nobody is here to answer."}
            self.runs.note(f"Declined Claude Code's request {request['subtype']}")
        self.lines.send({"type": "control_response", "response": {"request_id": key, **answer}})

    def _decision(self, request: Line) -> Line:
        name, given = request["tool_name"], request["input"]
        calls = self.runs.open_or_new(request.get("tool_use_id", ""), name, given)
        if name == INTERACTIVE[0]:  # Its user may always enter a text of their own.
            asked = [
                self.runs.asked(
                    Asked(
                        kind="input", text=one["question"], options=tuple(o["label"] for o in one["options"])
                    ),
                    calls,
                )
                for one in given["questions"]
            ]
            given = given | {"answers": {one.text: one.answer for one in asked}}
        else:
            asked = [self.runs.asked(Asked(text=str(request.get("decision_reason") or "")), calls)]
        if all(one.allowed for one in asked):
            return {"behavior": "allow", "updatedInput": given}
        return {"behavior": "deny", "message": "The user declined."}

    def _report(self, running: list[str]) -> None:
        if (running := list(dict.fromkeys(running))) != self._running:
            self._running = running
            self.session.emit(BackgroundChanged(running=tuple(running)))
