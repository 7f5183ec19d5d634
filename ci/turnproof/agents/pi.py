"""pi, through `pi --mode rpc`."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnproof.agents.driver import McpAddress, Session
from turnproof.agents.process.driver import RETRIES, ProcessDriver, text_of
from turnproof.agents.process.lines import GRACE, Line
from turnproof.agents.process.runs import provider_fault
from turnproof.errors import Fault
from turnproof.models.tools import HOST_SERVER, canonical_name
from turnproof.records import load_json

APIS = {"chat": "openai-completions", "responses": "openai-responses", "messages": "anthropic-messages"}
ISOLATION = ("--offline", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes")
SETTINGS: dict[str, object] = {
    "cacheWarming": "off",
    "steeringMode": "all",
    "retry": {"maxRetries": RETRIES, "baseDelayMs": 100},
}
DIALOGS = ("select", "confirm", "input", "editor")


class Pi(ProcessDriver):
    capabilities = frozenset({"steer", "resume", "login"})
    dialects = ("chat", "responses", "messages")
    program = "pi"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._registered: dict[str, list[str]] | None = None

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        self.folder.write("settings.json", SETTINGS)
        if route := self.route:
            model: dict[str, object] = {"id": self.model}
            if self.thinking and self.thinking != "off":
                model |= {"reasoning": True, "thinkingLevelMap": {self.thinking: self.thinking}}
            provider = {
                "baseUrl": route.sdk_url(self.session.thread),
                "api": APIS[route.dialect],
                "apiKey": route.token,
                "models": [model],
            }
            self.folder.write("models.json", {"providers": {self.provider: provider}})
        tools = [*self.launch.tools, *self.agent.ready.tools]
        tools += [f"mcp__*__{tool}" for tool in tools if self.agent.mcp_servers]
        tools += [f"mcp__{HOST_SERVER}__{tool}" for tool in self.launch.host_tools]
        reporter = Path(__file__).with_name("pi_registered.mjs").read_text()
        extensions = [self.folder.write("registered.mjs", reporter), *self.agent.extensions]
        arguments = ["--mode", "rpc", *ISOLATION, "--no-context-files", "--no-approve"]
        arguments += ["--session-id", "thread", "--provider", self.provider, "--model", self.model]
        arguments += ["--thinking", self.thinking] if self.thinking else []
        arguments += ["--tools", ",".join(tools)] if tools else ["--no-tools"]
        if servers := self.mcp_servers(mcp):
            # Without direct exposure the model is not offered a server's tools.
            exposed = {
                name: server | {"exposure": "direct", "timeout": 3600} for name, server in servers.items()
            }
            self.folder.write("mcp.json", {"mcpServers": exposed})
            arguments += ["-e", "builtin:mcp"]
        for extension in extensions:
            arguments += ["-e", str(extension)]
        env = {
            "PI_CODING_AGENT_DIR": str(self.folder.path),
            "PI_SKIP_VERSION_CHECK": "1",
            "PI_TELEMETRY": "0",
            "NODE_DISABLE_COMPILE_CACHE": "1",  # Each attempt has a new cache folder, so it cannot help.
            "TURNPROOF_UNOFFERED": ",".join(set(self.agent.ready.tools) - set(self.launch.all_tools)),
        }
        return arguments, env

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        state = (await self.ask(lambda key: {"id": key, "type": "get_state"}))["data"]
        # `--model` matches loosely, and a level that the model lacks is lowered, both in silence.
        self.confirm_model(state.get("model", {}).get("id"))
        if self.thinking and state["thinkingLevel"] != self.thinking:
            raise Fault("unsupported", f"pi has no thinking level {self.thinking} for {self.model}.")
        await self.lines.until(self._ready)
        manifests = (folder / "package.json" for folder in program.resolve().parents)
        manifest = next(filter(Path.exists, manifests), None)
        package = load_json(manifest.read_bytes()) if manifest else {}
        return str(package["version"]) if "pi-coding-agent" in package.get("name", "") else "unknown"

    def _ready(self) -> bool:
        if self._registered is None:
            self.awaited = "a list of its tools"
            return False
        wanted = self.launch.all_tools
        return self.has(map(canonical_name, self._registered["tools"]), wanted, self._registered["commands"])

    async def submit(self, text: str) -> bool:
        def prompt(key: str) -> Line:
            self.runs.unanswered.add(key)
            # Unlike `steer`, this starts a run if the last one has just ended.
            return {"id": key, "type": "prompt", "message": text, "streamingBehavior": "steer"}

        reply = await self.ask(prompt)
        if _handled(reply):
            # An extension took the text, and may start a run of its own with it.
            run = self.runs.prompted()
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE):
                    await self.lines.until(lambda: self.runs.busy or run.acted)
            self.runs.answered(reply["id"])
        if not reply["success"]:
            if (fault := provider_fault(reply["error"])).cause == "auth":
                raise fault
            self.runs.note(f"pi refused a message: {reply['error']}")
        return bool(reply["success"])

    def receive(self, line: Line) -> None:
        match line:
            case {"type": "response", "id": key}:
                self.replied(key, line)
                if key in self.runs.unanswered and not _handled(line):
                    if line["success"]:
                        self.runs.working()
                    self.runs.answered(key)
            case {"type": "agent_start"}:
                self.runs.working()
            # `agent_end` also comes before each retry and compaction.
            case {"type": "agent_settled"}:
                self.runs.idle()
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._responded(message)
            case {"type": "tool_execution_start"}:
                self.runs.called(_call(line["toolCallId"]), line["toolName"], line["args"])
            case {"type": "tool_execution_end"}:
                output = text_of(line["result"]["content"])
                self.runs.returned(_call(line["toolCallId"]), not line["isError"], output)
            case {"type": "auto_retry_start"}:
                self.runs.note(f"pi retried a model request after {line['errorMessage']}")
            case {"type": "extension_error"}:
                self.runs.note(f"An extension failed: {line['error']}")
            case {"type": "extension_ui_request", "statusKey": "turnproof"}:
                self._registered = load_json(line["statusText"])
            case {"type": "extension_ui_request", "method": method} if method in DIALOGS:
                self.lines.send({"type": "extension_ui_response", "id": line["id"], "cancelled": True})
                self.runs.note(f"Declined an extension's question: {line.get('title')}")

    def _responded(self, message: dict[str, Any]) -> None:
        if message["stopReason"] == "error":
            self.runs.failed(provider_fault(message["errorMessage"]))
        elif message["stopReason"] == "aborted":
            self.runs.failed(self.lines.blame("aborted its run"))
        else:
            self.runs.step()
            self.runs.said(text_of(message["content"]))
            for block in message["content"]:
                if block["type"] == "toolCall":
                    self.runs.called(_call(block["id"]), block["name"], block["arguments"])


def _call(key: str) -> str:
    """In the Responses dialect, pi adds the item's id to the model's call id."""
    return key.partition("|")[0]


def _handled(reply: Line) -> bool:
    return bool(reply.get("data", {}).get("disposition") == "handled")
