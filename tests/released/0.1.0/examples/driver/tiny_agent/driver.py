"""Starts the agent in the sandbox, once for each run, and turns its lines into events."""

import asyncio
import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from turnproof.agents.driver import Capability, Driver, Session
from turnproof.agents.registry import locate
from turnproof.errors import Fault
from turnproof.models.conversation import Route
from turnproof.settings import Dialect
from turnproof.trace import AgentReady, Said, StepStarted, ToolCalled, ToolReturned

AGENT = Path(__file__).with_name("agent.py")


class Tiny:
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    dialects: ClassVar[tuple[Dialect, ...]] = ("chat",)
    program: ClassVar[str | None] = "python3"

    def __init__(self, session: Session) -> None:
        self._session = session

    async def start(self) -> None:
        session, launch = self._session, self._session.launch
        if not isinstance(route := launch.model, Route) or launch.host_tools:
            raise Fault("unsupported", "The tiny agent has no login, and cannot use the host's tools.")
        url = route.base_url(session.thread)
        self._env = {"TINY_URL": url, "TINY_KEY": route.token, "TINY_MODEL": route.model}
        session.sandbox.grant(readable=[AGENT], ports=[route.port])
        session.emit(AgentReady(version="1.0", protections=session.sandbox.protections))

    async def run(self, text: str | None, accepted: Callable[[], None]) -> str:
        python = str(locate(self._session.launch.agent))
        process = await self._session.sandbox.spawn([python, "-I", str(AGENT)], env=self._env)
        process.stdin.write((text or "").encode())
        process.stdin.close()
        accepted()
        answer, errors = await asyncio.gather(self._follow(process.stdout), process.stderr.read())
        if code := await process.wait():
            raise Fault("agent", f"The tiny agent exited {code}: {errors.decode(errors='replace')}")
        return answer

    async def _follow(self, lines: asyncio.StreamReader) -> str:
        emit, answer = self._session.emit, ""
        async for line in lines:
            match json.loads(line):
                case {"said": answer}:
                    emit(StepStarted())
                    if answer.strip():
                        emit(Said(text=answer))
                case {"id": call, "command": command}:
                    emit(ToolCalled(call=call, tool="bash", native="bash", arguments={"command": command}))
                case {"id": call, "code": code, "output": output}:
                    emit(ToolReturned(call=call, ok=code == 0, output=output))
        return answer

    async def steer(self, text: str) -> bool:
        return False

    async def kill(self) -> None:
        await self._session.sandbox.close()

    async def close(self) -> None:
        """The host closes the sandbox, which ends the agent."""


if TYPE_CHECKING:
    _conforms: type[Driver] = Tiny
