"""Any agent that speaks the Agent Client Protocol, version 1. OpenCode is the default."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnproof.agents import opencode
from turnproof.agents.driver import WORK_TOOLS, McpAddress, Session
from turnproof.agents.process.driver import text_of
from turnproof.agents.process.jsonrpc import CLIENT, JsonRpcDriver
from turnproof.agents.process.lines import Line
from turnproof.agents.process.runs import provider_fault
from turnproof.errors import Fault
from turnproof.models.tools import canonical_name, unmarked_servers

KINDS = {"execute": "bash", "read": "read", "edit": "edit"}
AUTH_REQUIRED = -32000
PROMPT = "prompt"


@dataclass
class OpenCall:
    """A call's fields arrive over several updates, and only the first title names the tool."""

    name: str
    fields: Line = field(default_factory=dict)
    reported: bool = False


class Acp(JsonRpcDriver):
    capabilities = frozenset({"resume"})
    dialects = ("chat", "responses", "messages")
    program = "opencode"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._is_opencode = self.name.startswith("opencode")
        self._session = ""
        self._commands: list[str] = []
        self._text = ""
        self._calls: dict[str, OpenCall] = {}

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        assert self.route
        self.refuse("extensions", self.agent.extensions)
        self.refuse("ready.tools", self.agent.ready.tools)
        if self._is_opencode:
            port = self.cleanup.enter_context(opencode.reserved_port())
            if "namespaces" not in self.session.sandbox.protections:  # Else its loopback is its own.
                self.session.sandbox.grant(ports=[port])
            arguments = ["acp", "--pure"] if self.agent.args is None else []
            url = self.route.base_url(self.session.thread)
            env = opencode.environment(self.launch, self.route, url, self.folder.path)
            return [*arguments, "--port", str(port)], env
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
        started = await self._open(able, cwd=str(self.launch.workspace), mcpServers=servers)
        if self._is_opencode:
            chosen = {option["id"]: option["currentValue"] for option in started["configOptions"]}["model"]
            self.confirm_model(chosen.removeprefix(f"{self.provider}/"))
        await self.lines.until(lambda: self.has((), (), self._commands))
        return str((greeting.get("agentInfo") or {}).get("version", "unknown"))

    async def _open(self, able: Line, **place: object) -> Any:
        self._session = self.folder.read("session") if self.session.resumed else ""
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
        prompt = [{"type": "text", "text": text}]
        self.lines.send(self.request(PROMPT, "session/prompt", sessionId=self._session, prompt=prompt))
        return True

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
        self.runs.idle()

    def _fault(self, error: Line) -> Fault:
        fault = provider_fault(error["message"], 401 if error["code"] == AUTH_REQUIRED else None)
        from_provider = fault.cause == "auth" or "APIError" in str(error.get("data"))
        return fault if from_provider else self.lines.blame(f"failed its run: {error['message']}")

    def asked(self, method: str, params: Line) -> Line | None:
        if method != "session/request_permission":
            return None
        allow = [option["optionId"] for option in params["options"] if option["kind"] == "allow_once"]
        title = params["toolCall"].get("title")
        decision = "Allowed" if allow else "Declined"
        self.runs.note(f"{decision} a call for which {self.name} asked permission: {title}")
        outcome = {"outcome": "selected", "optionId": allow[0]} if allow else {"outcome": "cancelled"}
        return {"outcome": outcome}

    def notified(self, method: str, params: Line) -> None:
        match update := params["update"] if method == "session/update" else {}:
            case {"sessionUpdate": "available_commands_update", "availableCommands": commands}:
                self._commands = [command["name"] for command in commands]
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
            self._calls[key] = OpenCall(update["title"])
        fields = self._calls[key].fields
        fields |= {name: value for name, value in update.items() if value is not None}
        if fields.get("status", "pending") != "pending":
            self._report(key)
        if fields.get("status") in ("completed", "failed"):
            # OpenCode 1.19 says `completed` of a nonzero exit too, and of an unknown tool, which it retitles.
            ok = fields["status"] == "completed" and not _exit_code(fields.get("rawOutput"))
            output = text_of([block["content"] for block in fields.get("content", ()) if "content" in block])
            self.runs.returned(key, ok and fields["title"] != "invalid", output)
            del self._calls[key]
            # ACP does not mark responses. What follows the end of every open call is taken for a new one.
            self.runs.responding = bool(self._calls)

    def _report(self, key: str) -> None:
        call = self._calls[key]
        if not call.reported:
            call.reported = True
            # Other agents give a sentence for a title, so the kind of call has to name the tool.
            named = canonical_name(call.name, unmarked_servers(self.agent)) in self.launch.all_tools
            name = call.name if named else KINDS.get(call.fields.get("kind", ""), call.name)
            self.runs.called(key, name, call.fields.get("rawInput") or {})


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
