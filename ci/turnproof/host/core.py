"""The host in this process."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Self

from turnproof.agents import registry
from turnproof.agents.driver import HostTools, McpAddress
from turnproof.errors import UsageError
from turnproof.host.clock import Clock
from turnproof.host.delegation import Delegation
from turnproof.host.journal import Journal
from turnproof.host.projection import project, view
from turnproof.host.protocol import Projection, Refused, ThreadSpec, ThreadView, require_text
from turnproof.host.store import open_store
from turnproof.host.thread import Thread, ThreadOwner
from turnproof.host.threads import Connect, Threads
from turnproof.host.toolbox import Toolbox
from turnproof.host.tools import TOOLS
from turnproof.host.validation import Validator
from turnproof.host.workers import Workers
from turnproof.models import client
from turnproof.redaction.mask import NO_MASK, Mask
from turnproof.redaction.redact import Redactor
from turnproof.trace import Emit, Event, Prompted
lazy from turnproof.host.mcp import ToolServer  # The built-in agent starts sooner without starlette.


class Host:
    """A HostApi. Entering it takes up whatever the database left unfinished; leaving it stops every agent.

    `observe` is called with each event once it is stored. `bind` adapts a stored spec to this process.
    A host that is not `durable` never waits for the disk. `mask` is applied to all that it and its agents
    store.
    """

    def __init__(
        self,
        database: Path,
        *,
        connect: Connect = client.connect,
        clock: Clock | None = None,
        durable: bool = True,
        observe: Emit | None = None,
        bind: Callable[[ThreadSpec], ThreadSpec] = lambda spec: spec,
        mask: Mask = NO_MASK,
    ) -> None:
        self._journal = journal = Journal(open_store(database, durable=durable, mask=mask), observe)
        self._threads = Threads(journal, connect, self._tools, bind, mask)
        self._workers = Workers(journal, self._threads, clock or Clock())
        self._delegation = Delegation(journal, self._threads)
        self._validator = Validator(journal)
        self._mcp: ToolServer | None = None

    async def __aenter__(self) -> Self:
        try:
            self._workers.load()
            self._threads.load(self._owner)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._workers.cancel_alarm()
        self._threads.stop()
        # A second cancellation must not leave agents running.
        await asyncio.shield(self._close())

    async def launch(self, spec: ThreadSpec, prompt: str) -> str:
        require_text("prompt", prompt)
        return self._threads.start(_usable(spec), self._validator, prompt).id

    async def start(self, spec: ThreadSpec) -> str:
        thread = self._threads.start(_usable(spec), self._validator)
        thread.restart_agent()
        return thread.id

    async def send(self, thread: str, text: str) -> None:
        require_text("prompt", text)
        target = self._promptable(thread)
        self._journal.emit(Prompted(thread=thread, text=text))
        target.schedule()

    async def restart_agent(self, thread: str) -> None:
        self._promptable(thread).restart_agent()

    async def cancel(self, thread: str) -> None:
        await self._threads.cancel(thread)

    async def kill_agent(self, thread: str) -> None:
        target = self._threads[thread]
        await target.agent.kill()
        if target.history.state != "running":
            await target.release()
            target.schedule()

    async def create_task(self, subject: str, description: str, *, depends_on: Sequence[str] = ()) -> str:
        id = self._workers.backlog.create(subject, description, depends_on)
        self._workers.renew()
        return id

    async def claim_task(self, id: str, *, owner: str, lease: float) -> str:
        return self._workers.backlog.claim(id, owner, lease)

    async def complete_task(self, id: str, claim_id: str) -> None:
        self._workers.backlog.update(id, "completed", claim_id)

    async def create_worker(
        self, spec: ThreadSpec, goal: str, *, wakes: int = 3, contract: str | None = None
    ) -> str:
        return self._workers.create(_usable(spec), goal, wakes, contract)

    def subscribe(self, after: int = 0) -> AsyncIterator[tuple[int, Event]]:
        return self._journal.subscribe(after)

    async def projection(self) -> Projection:
        return project(self._journal, self._threads)

    @property
    def seq(self) -> int:
        """The sequence number of the latest event."""
        return self._journal.seq

    def view(self, thread: str) -> ThreadView:
        return view(self._threads[thread])

    def spec(self, thread: str) -> ThreadSpec:
        return self._threads[thread].spec

    def _promptable(self, id: str) -> Thread:
        thread = self._threads[id]
        if thread.owner is not self._validator:
            raise Refused(f"Thread {id} belongs to a worker or a parent, and takes no prompts.")
        if thread.history.cancelled:
            raise Refused(f"Thread {id} has been cancelled. Launch another.")
        return thread

    def _owner(self, thread: str) -> ThreadOwner:
        if self._journal.threads[thread].parent:
            return self._delegation
        return self._workers.by_thread.get(thread) or self._validator

    def _tools(self, thread: str, spec: ThreadSpec) -> HostTools:
        history, launch = self._journal.threads[thread], spec.launch
        return Toolbox(
            history, launch.host_tools, launch.fake_tools, self._workers, self._delegation, self._expose
        )

    async def _expose(self, tools: HostTools) -> McpAddress:

        self._mcp = self._mcp or ToolServer()
        return self._mcp.admit(tools)

    async def _close(self) -> None:
        try:
            for thread in self._threads:
                await thread.idle()
            await asyncio.gather(*(thread.agent.close() for thread in self._threads))
        finally:
            if self._mcp:
                await self._mcp.close()
            self._journal.close()


def _usable(spec: ThreadSpec) -> ThreadSpec:
    """Refuse now what would otherwise be stored, and fail at every start."""
    if unknown := [name for name in spec.launch.host_tools if name not in (*TOOLS, *spec.launch.fake_tools)]:
        raise Refused(f"The host has no tool {', '.join(unknown)}. It has {', '.join(TOOLS)}.")
    try:
        registry.driver_for(spec.launch.agent.driver)
        Redactor(patterns=spec.validation.patterns if spec.validation else ())
    except UsageError as error:
        raise Refused(str(error)) from None
    return spec
