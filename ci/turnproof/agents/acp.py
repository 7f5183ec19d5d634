"""Any agent that speaks the Agent Client Protocol, version 1. OpenCode is the default."""

import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnproof.agents import opencode, opencode_faults
from turnproof.agents.driver import WORK_TOOLS, Launch, McpAddress, Session
from turnproof.agents.process.driver import text_of
from turnproof.agents.process.jsonrpc import CLIENT, JsonRpcDriver
from turnproof.agents.process.lines import Line
from turnproof.agents.process.runs import provider_fault
from turnproof.agents.registry import locate
from turnproof.errors import Fault
from turnproof.models.tools import canonical_name, unmarked_servers
from turnproof.records import MALFORMED, load_json
from turnproof.stops import CUT_OFF, cut_off
from turnproof.trace import Asked, ExtensionFailed

KINDS = {"execute": "bash", "read": "read", "edit": "edit"}
AUTH_REQUIRED = -32000
PROMPT = "prompt"
WORD_JOINER = "\u2060"


@dataclass
class OpenCall:
    """A call's fields arrive over several updates, and only the first names the tool.

    Before ACP 1.2 there is only a title, which is `named` if it is the tool's name.
    """

    name: str
    named: bool
    fields: Line = field(default_factory=dict)
    reported: bool = False


class Acp(JsonRpcDriver):
    capabilities = frozenset({"resume", "ask"})
    dialects = ("chat", "responses", "messages")
    program = "opencode"
    housekeeping = opencode.HOUSEKEEPING
    # OpenCode 1.19 adds `$schema` to its settings.
    rewritten_at_start = (
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
    )

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._is_opencode = _is_opencode(self.launch)
        self._session = ""
        self._commands: list[str] = []
        self._text = ""
        self._calls: dict[str, OpenCall] = {}
        self._subagents: list[str] = []
        self._traced_parts: set[str] = set()
        self._env: dict[str, str] = {}
        self._port = 0
        self._thrown: set[tuple[str, str]] = set()

    @staticmethod
    def require_offered(launch: Launch, offered: Sequence[str]) -> None:
        """ACP does not list an agent's tools, so only its request shows that one is missing."""
        if _is_opencode(launch) and (lacking := opencode.lacking(launch, offered)):
            raise Fault("agent", f"OpenCode lacks the tool {lacking[0]}. It offers {', '.join(offered)}.")

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        assert self.route
        self.refuse("extensions", self.agent.extensions)
        self.refuse("ready.tools", self.agent.ready.tools)
        if self._is_opencode:
            self._port = port = self.cleanup.enter_context(opencode.reserved_port())
            if "namespaces" not in self.session.sandbox.protections:  # Else its loopback is its own.
                self.session.sandbox.grant(ports=[port])
            arguments = ["acp"] if self.agent.args is None else []
            self.reserve("--port")
            url = self.route.base_url(self.session.thread)
            self._env = opencode.environment(self.launch, self.route, url, self.folder.path)
            if not self.launch.own_tools:
                self.refuse("env.OPENCODE_CONFIG", "OPENCODE_CONFIG" in self.agent.passed | self.agent.env)
                limits = self.folder.write("tools.json", opencode.only_listed_tools(self.launch))
                self._env["OPENCODE_CONFIG"] = str(limits)
            return [*arguments, "--port", str(port)], self._env
        self.refuse(f":{self.thinking}", self.thinking)
        self.refuse("tools", not set(WORK_TOOLS) <= set(self.launch.tools))
        self.runs.note(f"ACP can neither limit nor confirm the model and tools of {self.name}")
        vendor = "ANTHROPIC" if self.route.dialect == "messages" else "OPENAI"
        return [], {
            f"{vendor}_BASE_URL": self.route.sdk_url(self.session.thread),
            f"{vendor}_API_KEY": self.route.token,
            f"{vendor}_MODEL": self.model,
        }

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        greeting = await self.call("initialize", protocolVersion=1, clientCapabilities={}, clientInfo=CLIENT)
        if greeting["protocolVersion"] != 1:
            raise Fault(
                "unsupported", f"{self.name} speaks version {greeting['protocolVersion']} of ACP, not 1."
            )
        able = greeting.get("agentCapabilities", {})
        if mcp and not able.get("mcpCapabilities", {}).get("http"):
            raise Fault("unsupported", f"{self.name} cannot reach the host's tools: it has no MCP over HTTP.")
        self.awaited = "a session"
        servers = [_listed(name, server) for name, server in self.mcp_servers(mcp).items()]
        self._session = self.folder.read("session") if self.session.resumed else ""
        opening = self._open_in_opencode if self._is_opencode else self._open
        await opening(able, cwd=str(self.launch.workspace), mcpServers=servers)
        await self.lines.until(lambda: self.has((), (), self._commands))
        return str((greeting.get("agentInfo") or {}).get("version", "unknown"))

    async def _open_in_opencode(self, able: Line, **place: object) -> None:
        password = (self._env | self.agent.passed | self.agent.env)[opencode.PASSWORD]
        server = opencode_faults.Server(self.session.sandbox, self._port, password)
        failures: list[str] = []
        if self._session:
            started = await self._open(able, **place)
        else:
            async with server.watching_plugins() as failures:
                started = await self._open(able, **place)
        if failures := failures + opencode_faults.plugins_not_started(self.lines.stderr):
            raise Fault("agent", f"{self.name} started without a plugin. {failures[0]}")
        self.awaited = "its MCP servers"
        if unconnected := await server.unconnected(str(self.launch.workspace)):
            raise self.unconnected(*min(unconnected.items()))
        await self._choose({option["id"]: option for option in started["configOptions"]})

    async def _choose(self, options: dict[str, Line]) -> None:
        """Over ACP, OpenCode 1.19 starts on a model's first variant, which its own commands do not."""
        assert self.route
        self.confirm_model(
            options["model"]["currentValue"].removeprefix(f"{opencode.provider_of(self.route)}/")
        )
        variants = [choice["value"] for choice in options.get("effort", {}).get("options", ())]
        wanted = opencode.variant_of(self.route) or "default"
        if wanted in variants:
            await self.call(
                "session/set_config_option", sessionId=self._session, configId="effort", value=wanted
            )
        elif self.thinking:
            has = f"It has {', '.join(variants) or 'none'}."
            raise Fault(
                "unsupported", f"OpenCode has no thinking level {self.thinking} for {self.model}. {has}"
            )

    async def _open(self, able: Line, **place: object) -> Any:
        if not self._session:
            started = await self._new_session(**place)
            self._session = started["sessionId"]
            self.folder.write("session", self._session)
            return started
        if "resume" in able.get("sessionCapabilities", {}):
            return await self.call("session/resume", sessionId=self._session, **place)
        if able.get("loadSession"):
            return await self.call("session/load", sessionId=self._session, **place)
        raise Fault("unsupported", f"{self.name} cannot resume a session.")

    async def _new_session(self, **place: object) -> Any:
        try:
            return await self.call("session/new", **place)
        except Fault as fault:
            # On a busy machine OpenCode 1.19.5 sometimes fails in a call to its own HTTP server.
            if "OpenCode service failure" not in str(fault):
                raise
        self.runs.note(f"{self.name} failed to open a session, and was asked once more")
        return await self.call("session/new", **place)

    async def submit(self, text: str) -> bool:
        """Nothing marks the start of a run. The reply marks its end."""
        self.runs.working()
        if self._is_opencode and text[:1].isspace() and text.lstrip().startswith("/"):
            text = WORD_JOINER + text  # OpenCode 1.19 trims a prompt before it looks for a command.
        prompt = [{"type": "text", "text": text}]
        self.lines.send(self.request(PROMPT, "session/prompt", sessionId=self._session, prompt=prompt))
        return True

    async def run(self, text: str | None, accepted: Callable[[], None]) -> str:
        words = await super().run(text, accepted)
        while self._subagents:
            await self._trace_subagent(self._subagents.pop(0))
        for plugin, error in sorted(
            {*opencode_faults.thrown_by_event_hooks(self.lines.stderr)} - self._thrown
        ):
            self._thrown.add((plugin, error))
            self.session.emit(ExtensionFailed(extension=f"{Path(plugin).name} (event)", error=error))
        return words

    async def _trace_subagent(self, session: str) -> None:
        """OpenCode 1.19 sends nothing of a subagent's work over ACP, so its saved session is read."""
        command = [str(locate(self.agent)), "export", session]
        # Into a pipe, it cuts a long export short.
        script = f'f=$(mktemp); {shlex.join(command)} >"$f" 2>/dev/null; cat "$f"'
        export = await self.session.sandbox.spawn(["bash", "-c", script], env=self._env)
        try:
            for part in opencode.parts_of(load_json(await export.stdout.read())):
                if part["id"] not in self._traced_parts:
                    self._traced_parts.add(part["id"])
                    self._trace_part(part, session)
        except MALFORMED:
            raise self.lines.blame(f"could not export the work of its subagent {session}") from None

    def _trace_part(self, part: Line, session: str) -> None:
        if part["type"] == "text":
            self.runs.said(part["text"], session)
            return
        state = part["state"]
        self.runs.called(part["callID"], part["tool"], state.get("input") or {}, session)
        ok = state["status"] == "completed" and not _exit_code(state) and part["tool"] != "invalid"
        self._returned(part["callID"], ok, state.get("output") or state.get("error") or "", state)

    def _returned(self, call: str, ok: bool, output: str, raw: object) -> None:
        self.runs.returned(call, ok, output)
        if not ok and output == opencode.NO_RIPGREP and not shutil.which("rg"):
            raise self.lines.blame("needs ripgrep, and cannot download it in the sandbox. Put `rg` on PATH")
        match raw:
            case {"metadata": {"parentSessionId": _, "sessionId": str(session)}} if self._is_opencode:
                self._subagents.append(session)

    def answered(self, key: str, reply: Line) -> None:
        if key != PROMPT:
            return
        self._say()
        for call in list(self._calls):
            self._report(call)
        self.runs.responding, self._calls = False, {}
        if error := reply.get("error"):
            self.runs.failed(self._fault(error))
        elif reply["result"]["stopReason"] == "cancelled":
            self.runs.failed(self.lines.blame("cancelled its run"))
        elif reply["result"]["stopReason"] in CUT_OFF:
            self.runs.failed(cut_off(reply["result"]["stopReason"]))
        self.runs.idle()

    def _fault(self, error: Line) -> Fault:
        fault = provider_fault(error["message"], 401 if error["code"] == AUTH_REQUIRED else None)
        from_provider = fault.cause == "auth" or "APIError" in str(error.get("data"))
        return fault if from_provider else self.lines.blame(f"failed its run: {error['message']}")

    def asked(self, method: str, params: Line) -> Line | None:
        if method != "session/request_permission":
            return None
        call = params["toolCall"]
        key, title = call.get("toolCallId", ""), call.get("title") or ""
        known = self._calls.get(key) or OpenCall(call.get("name") or title, "name" in call)
        # OpenCode 1.19 may ask before it has sent the call's arguments, and gives other ones for an edit.
        given = (known.fields.get("rawInput") or {}) | (call.get("rawInput") or {})
        given |= {"filePath": given["filepath"]} if "filepath" in given else {}
        calls = self.runs.open_or_new(key, self._tool_of(known, call | known.fields), given)
        kind = "allow_once" if self.runs.asked(Asked(text=title), calls).allowed else "reject_once"
        chosen = [option["optionId"] for option in params["options"] if option["kind"] == kind]
        outcome = {"outcome": "selected", "optionId": chosen[0]} if chosen else {"outcome": "cancelled"}
        return {"outcome": outcome}

    def notified(self, method: str, params: Line) -> None:
        match update := params["update"] if method == "session/update" else {}:
            case {"sessionUpdate": "available_commands_update", "availableCommands": commands}:
                self._commands = [command["name"] for command in commands]
                self.runs.loaded(commands=self._commands)
            # `session/load` replays the history, outside any run.
            case {"sessionUpdate": "agent_message_chunk", "content": content} if self.runs.current:
                self.runs.respond()
                self._text += content.get("text", "")
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": call} if self.runs.current:
                self._updated(call, update)

    def _say(self) -> None:
        text, self._text = self._text, ""
        self.runs.said(text)

    def _updated(self, key: str, update: Line) -> None:
        if key not in self._calls:
            if update["sessionUpdate"] != "tool_call":
                return
            self.runs.respond()
            self._say()
            self._calls[key] = OpenCall(
                update.get("name") or update["title"], self._is_opencode or "name" in update
            )
        fields = self._calls[key].fields
        fields |= {name: value for name, value in update.items() if value is not None}
        if fields.get("status", "pending") != "pending":
            self._report(key)
        if fields.get("status") in ("completed", "failed"):
            # OpenCode 1.19 says `completed` of a nonzero exit too, and of an unknown tool, which it retitles.
            ok = fields["status"] == "completed" and not _exit_code(fields.get("rawOutput"))
            output = text_of([block["content"] for block in fields.get("content", ()) if "content" in block])
            self._returned(key, ok and fields["title"] != "invalid", output, fields.get("rawOutput"))
            del self._calls[key]
            # ACP does not mark responses. What follows the end of every open call is taken for a new one.
            self.runs.responding = bool(self._calls)

    def _report(self, key: str) -> None:
        call = self._calls[key]
        if not call.reported:
            call.reported = True
            self.runs.called(key, self._tool_of(call, call.fields), call.fields.get("rawInput") or {})

    def _tool_of(self, call: OpenCall, fields: Line) -> str:
        """Other agents give a sentence for a title, so the kind of call has to name the tool."""
        named = call.named or canonical_name(call.name, unmarked_servers(self.agent)) in self.launch.all_tools
        return call.name if named else KINDS.get(fields.get("kind", ""), call.name)


def _is_opencode(launch: Launch) -> bool:
    return Path(launch.agent.command or Acp.program).name.startswith("opencode")


def _exit_code(output: object) -> object:
    """ACP has no field for it, so each agent has its own."""
    match output:
        case {"metadata": {"exit": code}} | {"exit_code": code} | {"exitCode": code}:
            return 1 if code is None else code
    return 0


def _listed(name: str, server: dict[str, Any]) -> Line:
    """ACP gives variables and headers as lists of names and values."""
    return {"name": name} | {
        key: [{"name": k, "value": v} for k, v in value.items()] if isinstance(value, dict) else value
        for key, value in server.items()
    }
