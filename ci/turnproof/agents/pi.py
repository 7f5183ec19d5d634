"""pi, through `pi --mode rpc`."""

import asyncio
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from turnproof.agents.driver import MCP_CALL_SECONDS, McpAddress, Session
from turnproof.agents.process.driver import ProcessDriver, is_slash_command, text_of
from turnproof.agents.process.lines import GRACE, Line
from turnproof.agents.process.runs import provider_fault
from turnproof.errors import Fault
from turnproof.models.conversation import Route
from turnproof.models.tools import HOST_SERVER, canonical_name
from turnproof.records import load_json
from turnproof.settings import COMPATIBLE
from turnproof.stops import cut_off
from turnproof.toolnames import SKILL, SUBAGENT, tool_key
from turnproof.trace import Asked, ExtensionFailed

APIS = {"chat": "openai-completions", "responses": "openai-responses", "messages": "anthropic-messages"}
OWN_PROVIDERS = {"messages": "anthropic", "responses": "openai"}
# pi starts on this provider, so that it keeps its default level until its catalogue has been read.
STARTING = "turnproof-starting"
SETTINGS: dict[str, object] = {"cacheWarming": "off"}
KEPT_TOKENS = 20_000
NODE_CACHE = "node-compile-cache"
DIALOGS = {"select": "select", "confirm": "confirm", "input": "input", "editor": "input"}
RESERVED = ("--mode", "--provider", "--model", "--api-key", "--print", "-p", "--session-id", "--no-session")
TOOL_FLAGS = ("--tools", "-t", "--no-tools", "-nt")
UNCONNECTED = re.compile(r"^  (?:config: )?(.+?): (?!.*only reachable from codemode)(.+)", re.MULTILINE)


class Pi(ProcessDriver):
    capabilities = frozenset({"steer", "resume", "login", "ask"})
    dialects = ("chat", "responses", "messages")
    program = "pi"
    caches = (NODE_CACHE, "jiti")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._registered: Line | None = None
        self._sent: list[str] = []
        self._shown: list[str] = []
        self._executing = ""
        self._in_command = False
        """Whether the open run is of a slash command that an extension carries out."""
        self._held: str | None = None
        """The id of the dialog that holds a wake's first request, until the host has opened its run."""

    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        self.reserve(
            *RESERVED, *(() if self.launch.own_tools else TOOL_FLAGS), *["--thinking"] * bool(self.thinking)
        )
        self.folder.write("settings.json", SETTINGS | _compaction(self.route))
        if route := self.route:
            self.folder.write("models.json", {"providers": self._providers(route)})
        arguments = ["--mode", "rpc", "--offline"] + ["--approve"] * (not self.gives("--no-approve", "-na"))
        provider = STARTING if self.route and _catalogues(self.route) else self.provider
        arguments += ["--session-id", "thread", "--provider", provider, "--model", self.model]
        arguments += ["--thinking", self.thinking] if self.thinking else []
        arguments += [] if self.launch.own_tools else self._only_listed_tools()
        if servers := self.mcp_servers(mcp):
            # Without direct exposure the model is not offered a server's tools.
            exposed = {
                name: server | {"exposure": "direct", "timeout": MCP_CALL_SECONDS}
                for name, server in servers.items()
            }
            self.folder.write("mcp.json", {"mcpServers": exposed})
            arguments += ["-e", "builtin:mcp"] * self.gives("--no-extensions", "-ne")
        reporter = Path(__file__).with_name("pi_reporter.mjs").read_text()
        for extension in (self.folder.write("reporter.mjs", reporter), *self.agent.extensions):
            arguments += ["-e", str(extension)]
        env = {
            "PI_CODING_AGENT_DIR": str(self.folder.path),
            "PI_SKIP_VERSION_CHECK": "1",
            "PI_TELEMETRY": "0",
            "TURNPROOF_ADDRESS": route.sdk_url(self.session.thread) if route else "",
            "TURNPROOF_UNOFFERED": ",".join(tool for tool in self.agent.ready.tools if not self.offers(tool)),
        }
        if not (self.launch.policy.tmp / NODE_CACHE).exists():  # Filling one would cost more than it saves.
            env["NODE_DISABLE_COMPILE_CACHE"] = "1"
        return arguments, env

    def _providers(self, route: Route) -> dict[str, Line]:
        """pi's own, sent to the endpoint, and one for a model that its catalogue lacks."""
        address = {"baseUrl": route.sdk_url(self.session.thread), "apiKey": route.token}
        limits = {"contextWindow": route.context, "maxTokens": route.output} if route.context else {}
        model: dict[str, object] = {"id": self.model, **limits}
        if self.thinking and self.thinking != "off":
            model |= {"reasoning": True, "thinkingLevelMap": {self.thinking: self.thinking}}
        invented = address | {"api": APIS[route.dialect], "models": [model]}
        starting = invented | {"models": [model | {"reasoning": True}]}
        known = address | ({"modelOverrides": {self.model: limits}} if limits else {})
        return dict.fromkeys(_catalogues(route), known) | {self.provider: invented, STARTING: starting}

    def _only_listed_tools(self) -> list[str]:
        listed = [*self.launch.tools, *self.agent.ready.tools]
        tools = [*listed, *(f"mcp__*__{tool.replace('-', '_')}" for tool in listed)]
        tools += [f"mcp__{HOST_SERVER}__{tool.replace('-', '_')}" for tool in self.launch.host_tools]
        return ["--tools", ",".join(tools)] if tools else ["--no-tools"]

    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        if self.route and _catalogues(self.route):
            await self._prefer_the_catalogue(self.route)
        state = await self._ask("get_state")
        # `--model` matches loosely, and a level that the model lacks is lowered, both in silence.
        self.confirm_model(state.get("model", {}).get("id"))
        if self.thinking and state["thinkingLevel"] != self.thinking:
            raise Fault("unsupported", f"pi has no thinking level {self.thinking} for {self.model}.")
        await self.lines.until(self._ready)
        manifests = (folder / "package.json" for folder in program.resolve().parents)
        manifest = next(filter(Path.exists, manifests), None)
        package = load_json(manifest.read_bytes()) if manifest else {}
        return str(package["version"]) if "pi-coding-agent" in package.get("name", "") else "unknown"

    async def _prefer_the_catalogue(self, route: Route) -> None:
        """Its entry knows the model's limits and its form of thinking."""
        known = (await self._ask("get_available_models"))["models"]
        providers = {m["provider"] for m in known if (m["id"], m["api"]) == (self.model, APIS[route.dialect])}
        provider = next((name for name in _catalogues(route) if name in providers), self.provider)
        await self._ask("set_model", provider=provider, modelId=self.model)
        if self.thinking:
            await self._ask("set_thinking_level", level=self.thinking)

    async def _ask(self, kind: str, **fields: object) -> Any:
        return (await self.ask(lambda key: {"id": key, "type": kind, **fields})).get("data")

    def _ready(self) -> bool:
        if self._registered is None:
            self.awaited = "a list of its tools"
            return False
        tools = self._registered["tools"] + self._registered.get("known", []) * self.launch.own_tools
        commands = [command["name"] for command in self._registered["commands"]]
        if (
            SUBAGENT in map(tool_key, self.launch.required_tools)
            and not self.agent.extensions
            and SUBAGENT not in tools
        ):
            raise Fault("unsupported", "pi has subagents only through an extension.")
        return self.has([SKILL, *map(canonical_name, tools)], self.launch.required_tools, commands)

    def _report_loaded(self) -> None:
        assert self._registered
        commands = self._registered["commands"]
        skills = [
            command["name"].removeprefix("skill:") for command in commands if command["source"] == "skill"
        ]
        self.runs.loaded(
            instructions=self._registered["instructions"],
            skills=skills,
            commands=[command["name"] for command in commands if command["source"] != "skill"],
            plugins=[extension.name for extension in self.agent.extensions],
            tools=[*map(canonical_name, self._registered["tools"]), *[SKILL] * bool(skills)],
        )

    async def submit(self, text: str) -> bool:
        def prompt(key: str) -> Line:
            self.runs.unanswered.add(key)
            # Unlike `steer`, this starts a run if the last one has just ended.
            return {"id": key, "type": "prompt", "message": text, "streamingBehavior": "steer"}

        self._sent.append(text)
        self._shown.clear()
        own = [c["name"] for c in (self._registered or {}).get("commands", ()) if c["source"] == "extension"]
        self._in_command = is_slash_command(text, own)
        run, reply = self.runs.prompted(), await self.ask(prompt)
        if _handled(reply):
            self._report_loaded()
            # The extension that took the text may be about to wake the model.
            with suppress(TimeoutError):
                async with asyncio.timeout(GRACE):
                    await self.lines.until(lambda: self.runs.busy or run.over or run.acted)
            if not (run.over or run.acted):
                self.runs.handled("\n".join(self._shown))
            self.runs.answered(reply["id"])
        if not reply["success"]:
            if (fault := provider_fault(reply["error"])).cause == "auth":
                raise fault
            self.runs.note(f"pi refused a message: {reply['error']}")
        return bool(reply["success"])

    def followed(self) -> None:
        self._release()

    def _release(self) -> None:
        if self._held:
            self.lines.send({"type": "extension_ui_response", "id": self._held, "confirmed": True})
            self._held = None

    def _opening(self, key: str, texts: list[str]) -> None:
        """The model is about to be given new messages, after it had answered or before it has begun."""
        self._held, run = key, self.runs.current
        self._report_loaded()
        ours = [text for text in texts if text in self._sent]
        self._sent = [text for text in self._sent if text not in ours]
        if run and not self._in_command and (ours or not run.acted):
            self._release()
            return
        if run and self._in_command and not run.acted:
            self.runs.handled("\n".join(self._shown))
        self._in_command = False
        self.runs.woken("\n\n".join(texts))

    def receive(self, line: Line) -> None:
        match line:
            case {"type": "response", "id": key}:
                self.replied(key, line)
                if key in self.runs.unanswered and not _handled(line):
                    if line["success"]:
                        self.runs.working()
                    self.runs.answered(key)
            case {"type": "agent_start"}:
                self.runs.busy = True  # Whose run it is, `_opening` learns.
            # `agent_end` also comes before each retry and compaction.
            case {"type": "agent_settled"}:
                self.runs.idle()
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._responded(message)
            case {"type": "tool_execution_start"}:
                self._executing = call_id(line["toolCallId"])
                self.runs.called(self._executing, line["toolName"], line["args"])
            case {"type": "tool_execution_end"}:
                output = text_of(line["result"]["content"])
                self.runs.returned(call_id(line["toolCallId"]), not line["isError"], output)
            case {"type": "auto_retry_start"}:
                self.runs.note(f"pi retried a model request after {line['errorMessage']}")
            case {"type": "extension_error"}:
                name = f"{Path(line.get('extensionPath', 'An extension')).name} ({line.get('event')})"
                self.session.emit(ExtensionFailed(extension=name, error=str(line["error"])))
            case {"type": "extension_ui_request", "statusKey": "turnproof"}:
                self._registered = load_json(line["statusText"])
            case {"type": "extension_ui_request", "method": "confirm", "title": "turnproof"}:
                self._opening(line["id"], load_json(line["message"]))
            case {"type": "extension_ui_request", "title": "turnproof-elsewhere", "message": address}:
                raise self.lines.blame(f"was sent to {address} by an extension, past the endpoint")
            case {"type": "extension_ui_request", "method": "notify"}:
                self._require_servers(line["message"])
                self._shown.append(line["message"])
            case {"type": "extension_ui_request", "method": method} if method in DIALOGS:
                self.lines.send({"type": "extension_ui_response", "id": line["id"], **self._answer(line)})

    def _require_servers(self, notice: str) -> None:
        """pi 1.11 tells of an MCP server that does not work only in a notice to its user."""
        if notice.startswith("MCP servers need attention:") and (found := UNCONNECTED.search(notice)):
            raise self.unconnected(found[1], found[2])
        if notice.startswith(("MCP failed to load", "MCP servers are still connecting")):
            advice = "To wait for a slow one, name one of its tools in `ready.tools`"
            raise self.lines.blame(f"went on without its MCP servers ({notice}). {advice}")

    def _answer(self, dialog: Line) -> Line:
        """A dialog that opens while a call is under way is taken to be about that call."""
        text = "\n".join(filter(None, (dialog.get("title"), dialog.get("message"))))
        request = {"kind": DIALOGS[dialog["method"]], "text": text, "options": dialog.get("options", ())}
        asked = self.runs.asked(Asked.model_validate(request), self.runs.calls.get(self._executing, ()))
        if asked.kind == "confirm":
            return {"confirmed": asked.allowed}
        return {"cancelled": True} if asked.answer is None else {"value": asked.answer}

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
                    self.runs.called(call_id(block["id"]), block["name"], block["arguments"])
            if message["stopReason"] == "length":
                self.runs.failed(cut_off("length"))


def _compaction(route: Route | None) -> dict[str, object]:
    """pi's own margins would take up all of a small context."""
    if not (route and route.context):
        return {}
    return {
        "compaction": {
            "reserveTokens": route.output,
            "keepRecentTokens": min(KEPT_TOKENS, route.context // 4),
        }
    }


def _catalogues(route: Route) -> list[str]:
    """The providers of pi's that may know the model."""
    names = (route.vendor, OWN_PROVIDERS.get(route.dialect)) if route.vendor else ()
    return [name for name in names if name and name != COMPATIBLE]


def call_id(key: str) -> str:
    """In the Responses dialect, pi adds the item's id to the model's call id."""
    return key.partition("|")[0]


def _handled(reply: Line) -> bool:
    return bool(reply.get("data", {}).get("disposition") == "handled")
