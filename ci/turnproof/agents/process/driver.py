"""The steps that every agent in a process of its own shares. A driver adds its configuration and its wire."""

import asyncio
import shutil
import signal
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, ClassVar

from turnproof.agents.driver import Capability, Login, McpAddress, Session
from turnproof.agents.process.config import ConfigFolder
from turnproof.agents.process.lines import JsonLines, Line
from turnproof.agents.process.login import lendable, model_name
from turnproof.agents.process.runs import RunTracker
from turnproof.agents.registry import locate
from turnproof.errors import Fault
from turnproof.models.tools import HOST_SERVER
from turnproof.records import MALFORMED
from turnproof.sandbox.toolchains import install_tree
from turnproof.settings import Dialect
from turnproof.toolnames import tool_key
from turnproof.trace import AgentReady

SILENCE = 600.0
SCRIPTS = (".cjs", ".js", ".mjs", ".py", ".sh", ".ts")


def text_of(content: Any) -> str:
    """The text in a string, or in a list of content blocks."""
    if isinstance(content, str):
        return content
    return "\n".join(block["text"] for block in content or () if "text" in block)


def is_slash_command(prompt: str, names: Container[str]) -> bool:
    return prompt.startswith("/") and prompt[1:].partition(" ")[0].strip() in names


class ProcessDriver(ABC):
    """A Driver for an agent that exchanges lines of JSON on its standard streams."""

    capabilities: ClassVar[frozenset[Capability]]
    dialects: ClassVar[tuple[Dialect, ...]]
    program: ClassVar[str | None]
    stop: ClassVar[signal.Signals | None] = None
    """For an agent that the end of its input does not stop."""

    lines: JsonLines

    def __init__(self, session: Session) -> None:
        self.session, self.launch, self.agent = session, session.launch, session.launch.agent
        model = self.launch.model
        self.name = Path(self.agent.command or self.program or "").name
        self.route = None if isinstance(model, Login) else model
        if isinstance(model, Login):
            self.provider, self.model, self.thinking = model_name(model.model)
        else:
            self.provider, self.model, self.thinking = "turnproof", model.model, model.thinking
        # Threads share the home and may run at once, so each has its own configuration in it.
        folder = self.launch.policy.home / f".{self.program}-{session.thread}"
        self.folder = ConfigFolder(self.launch.policy.inside(folder), folder)
        self.runs = RunTracker(session)
        self.awaited = "an answer to its first request"
        """What start-up is waiting for, to be named if it never comes."""
        self._replies: dict[str, Line | None] = {}
        self.cleanup = AsyncExitStack()
        """What `close` undoes, in reverse order."""
        self._spawned = False

    @abstractmethod
    def configure(self, mcp: McpAddress | None) -> tuple[list[str], dict[str, str]]:
        """Write the agent's configuration, and return its arguments and environment."""

    @abstractmethod
    async def handshake(self, program: Path, mcp: McpAddress | None) -> str:
        """Wait until the agent is ready with the right model and tools, and return its version."""

    @abstractmethod
    async def submit(self, text: str) -> bool:
        """Give text to the agent, busy or not. False when it will not take it now."""

    @abstractmethod
    def receive(self, line: Line) -> None: ...

    def ended(self) -> None:  # noqa: B027
        """The agent will say no more."""

    def followed(self) -> None:  # noqa: B027
        """The host has opened a run for one that the agent began by itself."""

    async def start(self) -> None:
        try:
            program, mcp = await self._spawn()
            try:
                async with asyncio.timeout(self.agent.ready.timeout):
                    version = await self.handshake(program, mcp)
            except TimeoutError:
                late = f"was not ready in {self.agent.ready.timeout:g} s: it lacks {self.awaited}"
                raise self.lines.blame(late) from None
            except MALFORMED as error:
                raise self.lines.blame(f"broke its protocol at start-up ({error!r})") from None
        except BaseException:
            await self.kill()
            await self.close()
            raise
        self.session.emit(AgentReady(version=version, protections=self.session.sandbox.protections))

    async def run(self, text: str | None, accepted: Callable[[], None]) -> str:
        run = self.runs.follow() if text is None else self.runs.prompted()
        if text is None:
            self.followed()
        elif not await self.submit(text):
            raise self.lines.blame("did not take the prompt")
        accepted()
        await self.lines.until(lambda: run.over, lambda: None if self.runs.calls else SILENCE)
        if run.fault:
            raise run.fault
        if not run.acted:
            raise self.lines.blame("ended its run with no tool call and no text")
        return run.words

    async def steer(self, text: str) -> bool:
        return "steer" in self.capabilities and self.runs.current is not None and await self.submit(text)

    async def kill(self) -> None:
        if self._spawned:
            await self.lines.kill()

    async def close(self) -> None:
        await self.cleanup.aclose()

    async def ask(self, request: Callable[[str], Line]) -> Line:
        """Send a request under a new id, and wait for the driver to pass its reply to `replied`."""
        key = str(uuid.uuid4())
        self._replies[key] = None
        self.lines.send(request(key))
        await self.lines.until(lambda: self._replies[key] is not None, lambda: SILENCE)
        return self._replies.pop(key) or {}

    def replied(self, key: object, reply: Line) -> None:
        if isinstance(key, str) and key in self._replies:
            self._replies[key] = reply

    def refuse(self, setting: str, given: object) -> None:
        """Raises Fault if this setting is `given`."""
        if given:
            raise self._unsupported(f"`{setting}`")

    def refuse_argument(self, argument: str, given: bool) -> None:
        if given:
            raise self._unsupported(f"`{argument}` in `args`")

    def gives(self, *flags: str) -> bool:
        """Whether the user's `args` have any of these flags."""
        return any(word.partition("=")[0] in flags for word in self.agent.args or ())

    def reserve(self, *flags: str) -> None:
        """Refuse these flags in the user's `args`, since the driver's own would silently override them."""
        for flag in flags:
            self.refuse_argument(flag, self.gives(flag))

    def offers(self, tool: str) -> bool:
        return self.launch.own_tools or tool_key(tool) in map(tool_key, self.launch.all_tools)

    def mcp_servers(self, mcp: McpAddress | None) -> dict[str, dict[str, Any]]:
        """The user's servers and the host's, in the form of `mcpServers` that most agents read."""
        servers = {name: server.model_dump() for name, server in self.agent.mcp_servers.items()}
        self.refuse(f"mcp_servers.{HOST_SERVER}", HOST_SERVER in servers)
        if mcp:
            headers = {"Authorization": f"Bearer {mcp.token}"}
            servers[HOST_SERVER] = {"type": "http", "url": mcp.url, "headers": headers}
        return servers

    def confirm_model(self, model: object) -> None:
        if model != self.model:
            raise self.lines.blame(f"chose the model {model!r} in place of {self.model!r}. Name it in full")

    def unconnected(self, server: str, reason: object) -> Fault:
        """An agent goes on without such a server, so its model would be judged without the user's tools."""
        fix = "Mend it or leave it out. A remote one needs `network: true`"
        return self.lines.blame(f"could not connect to the MCP server {server}: {reason}. {fix}")

    def has(self, tools: Iterable[str], wanted: Iterable[str], commands: Iterable[str] = ()) -> bool:
        """Whether the agent has the wanted tools and meets `ready`. `awaited` says what it lacks."""
        command = (self.agent.ready.command or "").removeprefix("/")
        present = set(map(tool_key, tools))
        lacking = [
            f"the tool {tool}" for tool in (*wanted, *self.agent.ready.tools) if tool_key(tool) not in present
        ]
        lacking += [f"the command /{command}"] if command and command not in commands else []
        self.awaited = ", ".join(lacking)
        return not lacking

    def _unsupported(self, what: str) -> Fault:
        return Fault("unsupported", f"The {self.agent.driver} driver cannot honour {what}. Remove it.")

    async def _spawn(self) -> tuple[Path, McpAddress | None]:
        agent, sandbox = self.agent, self.session.sandbox
        program = locate(agent)
        assert program
        mcp = await self.session.tools.serve() if self.launch.host_tools else None
        ports = [address.port for address in (self.route, mcp) if address]
        trees = [path for needed in (program, *self._additions()) for path in install_tree(needed)]
        sandbox.grant(readable=trees, ports=ports)
        if isinstance(self.launch.model, Login):
            name, logins = lendable(agent, self.launch.model.model)
            self.folder.write(name, logins)
            self.cleanup.callback(self.folder.remove, name)
        arguments, env = self.configure(mcp)
        env |= agent.passed | agent.env  # These override the driver's own.
        process = await sandbox.spawn([str(program), *(agent.args or ()), *arguments], env=env)
        logs = self.launch.logs / f"thread-{self.session.thread}"
        self.lines = JsonLines(process, self.name, logs, self.session.mask, self.receive, self.ended)
        self._spawned = True
        self.cleanup.push_async_callback(self._stop)
        return program, mcp

    async def _stop(self) -> None:
        if await self.lines.close(self.stop):
            self.runs.note(f"{self.name} did not exit when it was asked to, and was killed")

    def _additions(self) -> Iterable[Path]:
        """The extensions, the MCP servers' programs, and the scripts that any arguments name."""
        arguments = list(self.agent.args or ())
        for extension in self.agent.extensions:
            if not extension.exists():
                raise Fault(
                    "agent", f"The extension {extension} does not exist. Build it, or mend `extensions`."
                )
            yield extension
        for name, server in self.agent.mcp_servers.items():
            if not (command := shutil.which(server.command)):
                raise Fault("agent", f"The MCP server {name} needs {server.command}, which was not found.")
            yield Path(command)
            arguments += server.args
        yield from (path for path in map(Path, arguments) if path.is_absolute() and path.suffix in SCRIPTS)
