"""The built-in agent: ask the model, run its calls in order, and repeat until it makes none."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import ClassVar

from turnproof.agents.builtin import files
from turnproof.agents.builtin.memory import ConversationFile
from turnproof.agents.builtin.tools import TOOLS, WorkTools
from turnproof.agents.calls import tools_called
from turnproof.agents.driver import Capability, Session, ToolResult
from turnproof.errors import Fault
from turnproof.models.conversation import Message, Request, Route, ToolCall
from turnproof.settings import Dialect
from turnproof.stops import CUT_OFF, cut_off
from turnproof.trace import AgentReady, Loaded, Said, StepStarted, ToolReturned

_RULES = "AGENTS.md"
_SYSTEM = (
    "You are a coding agent. You work through your tools, in the Git project that is their current folder."
)


class Builtin:
    capabilities: ClassVar[frozenset[Capability]] = frozenset({"steer", "background", "resume"})
    dialects: ClassVar[tuple[Dialect, ...]] = ("chat", "responses", "messages")
    program: ClassVar[str | None] = None

    def __init__(self, session: Session) -> None:
        self._session = session
        self._work = WorkTools(session, self._notify)
        self._memory: ConversationFile | None = None
        self._unseen: list[str] = []
        self._run: asyncio.Timeout | None = None
        self._woken = False
        self._killed = False

    async def start(self) -> None:
        session, launch = self._session, self._session.launch
        assert isinstance(launch.model, Route)
        agent = launch.agent
        if agent.extensions or agent.mcp_servers or agent.args or agent.ready.command or agent.ready.tools:
            raise Fault(
                "unsupported",
                "The built-in agent takes no `extensions`, `mcp_servers`, `args` or `ready`. Use another.",
            )
        if unknown := [name for name in launch.tools if name not in TOOLS and not launch.may_lack_tools]:
            raise Fault("unsupported", f"The built-in agent has no tool named {', '.join(unknown)}.")
        own = [TOOLS[name] for name in launch.tools if name in TOOLS]
        self._tools = {tool.name: tool for tool in (*own, *session.tools.offered)}
        self._system = _SYSTEM
        with suppress(OSError, ValueError):
            self._system += f"\n\nThe project's {_RULES} says:\n\n{files.read(session.sandbox, _RULES)}"
            session.emit(Loaded(instructions=(_RULES,)))
        self._model = session.connect(launch.model)
        self._memory = ConversationFile(
            launch.logs / f"builtin-{session.thread}.jsonl", session.mask, resume=session.resumed
        )
        session.emit(AgentReady(version=_version(), protections=session.sandbox.protections))

    async def run(self, text: str | None, accepted: Callable[[], None]) -> str:
        if self._killed or self._memory is None:
            raise Fault("agent", "The built-in agent is not running.")
        self._woken = False
        if text is None and not self._unseen:
            accepted()
            return ""  # An earlier run has already taken what this one was woken for.
        try:
            # A deadline that never comes, unless `kill` brings it forward.
            async with asyncio.timeout(None) as self._run:
                self._memory.answer_open_calls()
                if text is not None:
                    self._unseen.append(text)
                self._show_unseen(self._memory)
                accepted()
                answer = await self._loop(self._memory)
        except TimeoutError:
            if not self._killed:
                raise
        finally:
            self._run = None
        if self._killed:
            raise Fault("agent", "The built-in agent was killed.")
        return answer

    async def steer(self, text: str) -> bool:
        if self._run is None or self._killed:
            return False
        self._unseen.append(text)
        return True

    async def kill(self) -> None:
        if self._run and not self._killed:
            self._run.reschedule(0)
        self._killed = True
        await self._work.stop()

    async def close(self) -> None:
        await self.kill()
        if self._memory:
            self._memory.close()

    async def _loop(self, memory: ConversationFile) -> str:
        emit, tools = self._session.emit, tuple(self._tools.values())
        answer, acted, stop = "", False, ""
        while not self._killed:
            reply = await self._model.complete(Request(self._system, tuple(memory.messages), tools))
            message, stop = reply.message, reply.stop
            emit(StepStarted())
            answer = message.text if message.text.strip() else ""
            if answer:
                emit(Said(text=answer))
            if answer or message.calls:
                acted = True
                memory.add(message)
            for call in message.calls:
                result = await self._call(call)
                memory.add(Message("tool", result.output, call=call.id, failed=not result.ok))
            if not message.calls and not self._unseen:
                break
            self._show_unseen(memory)
        if stop in CUT_OFF:
            raise cut_off(stop)
        if not (acted or self._killed):
            raise Fault("provider", "The model ended its turn with no text and no call.")
        return answer

    async def _call(self, call: ToolCall) -> ToolResult:
        emit = self._session.emit
        emit(tools_called(self._session.launch, call.id, call.name, call.arguments)[0])
        if call.name not in self._tools:
            result = ToolResult(False, f"There is no tool {call.name!r}. Use {', '.join(self._tools)}.")
        elif isinstance(call.arguments, str):
            result = ToolResult(False, "The arguments must be a JSON object.")
        elif call.name in TOOLS:
            result = await self._work.call(call.name, call.arguments)
        else:
            result = await self._session.tools.call(call.name, call.arguments)
        emit(ToolReturned(call=call.id, ok=result.ok, output=result.output))
        return result

    def _show_unseen(self, memory: ConversationFile) -> None:
        while self._unseen:
            memory.add(Message("user", self._unseen.pop(0)))

    def _notify(self, text: str) -> None:
        self._unseen.append(text)
        if self._run is None and not self._woken:
            self._woken = True
            self._session.wake()


@cache
def _version() -> str:
    return metadata.version("turnproof")
