"""A thread's loop: run whatever is due, one run at a time, until nothing is."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from turnproof.agents.driver import Driver, HostTools, Session
from turnproof.errors import Cause, Fault, UsageError
from turnproof.host.agent import Agent
from turnproof.host.history import History
from turnproof.host.journal import Journal
from turnproof.host.protocol import ThreadSpec
from turnproof.models.conversation import Model, Route
from turnproof.prompts import render
from turnproof.redaction.collect import Secrets
from turnproof.redaction.mask import Mask
from turnproof.redaction.redact import Redactor
from turnproof.text import clean
from turnproof.trace import (
    BackgroundChanged,
    DeliveryChanged,
    Event,
    Faulted,
    Prompted,
    RunEnded,
    RunOutcome,
    RunStarted,
    Settled,
    Trigger,
)


class ThreadOwner(Protocol):
    """Decides what an idle thread does next: the validator, its parent's delegation, or its worker."""

    recovers: bool
    """Whether the prompt of an interrupted run is sent again."""

    async def advance(self, thread: Thread) -> bool:
        """Take a step, now that the thread is idle and waits for nothing. True if there may be more."""


def notification(child: str) -> str:
    return render.prompt("notification", id=child)


class Thread:
    def __init__(
        self,
        history: History,
        spec: ThreadSpec,
        owner: ThreadOwner,
        journal: Journal,
        tools: HostTools,
        connect: Callable[[Route], Model],
        mask: Mask,
    ) -> None:
        self.id = history.id
        self.history = history
        self.spec = spec
        self.owner = owner
        self.connect = connect
        self.children: list[Thread] = []
        session = partial(
            Session,
            self.id,
            spec.launch,
            tools=tools,
            connect=connect,
            emit=self._from_driver,
            wake=self._wake,
            mask=mask,
        )
        self.agent = Agent(spec.launch, session, self._from_driver)
        self._journal = journal
        self._loop: asyncio.Task[None] | None = None
        self._steering: asyncio.Task[None] | None = None
        self._steerable: Driver | None = None
        self._woken = self._stopped = self._restarts = False
        self._wake_text: str | None = None
        if history.state == "running":
            self._end("cancelled" if history.cancelled else "interrupted")
        awaited = spec.launch.awaits_background and (bool(history.background) or history.expects_wake)
        self._lost = history.state == "interrupted" or awaited

    def redactor(self) -> Redactor:
        """For the secrets of its spec, and every claimId that the host has given out."""
        return (self.spec.secrets() | Secrets.of_values(self._journal.claim_ids)).redactor()

    def schedule(self) -> None:
        """Run whatever has become due, unless the thread is already doing so."""
        if self._stopped:
            return
        if not self._loop or self._loop.done():
            self._loop = asyncio.create_task(self._serve())
        if self._steerable and self.history.undelivered and (not self._steering or self._steering.done()):
            self._steering = asyncio.create_task(self._steer(self._steerable))

    def restart_agent(self) -> None:
        self._restarts = True
        self.schedule()

    def interrupt(self) -> None:
        """Abandon the step in progress, now that the thread is cancelled, and wind down."""
        if self._loop:
            self._loop.cancel()
        self._loop = asyncio.create_task(self._serve(after=self._loop))

    async def idle(self) -> None:
        while self._loop and not self._loop.done():
            await asyncio.wait([self._loop])

    def stop(self) -> None:
        """Do no more in this process. An open run stays open, as after a crash, for the next to recover."""
        self._stopped = True
        if self._loop:
            self._loop.cancel()

    async def release(self) -> None:
        """Stop the agent and its commands. A later run starts it again."""
        await self.agent.close()
        self._woken, self._wake_text = False, None
        self._clear_background()

    async def run(self, trigger: Trigger, prompt: str | None = None, *, by_agent: bool = False) -> None:
        with self._journal.transaction():
            if trigger == "recovery":
                self._clear_background()
            if prompt is not None:
                self._journal.emit(Prompted(thread=self.id, text=prompt))
            number = len(self.history.runs) + 1
            self._journal.emit(RunStarted(thread=self.id, run=number, trigger=trigger, by_agent=by_agent))
        try:
            answer = await self._drive()
        except (Exception, asyncio.CancelledError) as error:
            # A driver can leak the cancellation of a task of its own. Only ours ends the loop.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from error
            cause, message = cause_of(error)
            await self.release()
            self._end("failed", cause=cause, error=message)
        else:
            self._end("completed", answer=answer)

    async def _serve(self, after: asyncio.Task[None] | None = None) -> None:
        try:
            if after:
                await asyncio.wait([after])
            while not self._stopped and await self._advance():
                pass
        except Exception as error:
            self._stopped = True
            self._journal.fail(error)

    async def _advance(self) -> bool:
        history = self.history
        if history.cancelled:
            await self._wind_down()
        elif self._restarts:
            await self._restart()
            return True
        elif (text := self._wake_text) is not None:
            self._wake_text = None
            await self.run("wake", text, by_agent=True)
            return True
        elif trigger := self._due():
            await self.run(trigger)
            return True
        elif history.has_unfinished_children or (history.background and self.spec.launch.awaits_background):
            return False
        if await self.owner.advance(self):
            return True
        if not history.parent and not history.settled:
            self._journal.emit(Settled(thread=self.id))
        return False

    async def _restart(self) -> None:
        self._restarts = False
        await self.release()
        try:
            await self.agent.driver(resumed=self.history.served)
        except Exception as error:
            cause, message = cause_of(error)
            await self.release()
            self._journal.emit(Faulted(thread=self.id, cause=cause, message=message))

    def _due(self) -> Trigger | None:
        if self._lost:
            self._lost = False
            if self.owner.recovers or self.history.runs[-1].notices:
                return "recovery"
            self._clear_background()
        if self._woken:
            self._woken = False
            return "background"
        if self.history.queued:
            return "prompt"
        return "notification" if self.history.undelivered else None

    async def _drive(self) -> str:
        run = self.history.runs[-1]
        notices = list(run.notices)
        text = "\n\n".join(filter(None, [run.prompt, *map(notification, notices)]))
        if run.trigger == "recovery":
            text = render.prompt("recovery", input=text)
        driver = await self.agent.driver(resumed=self.history.served)

        def accepted() -> None:
            self._delivered(notices)
            self._steerable = driver if "steer" in driver.capabilities else None
            self.schedule()

        try:
            answer = await driver.run(None if run.trigger == "background" or run.by_agent else text, accepted)
            self._steerable = None
            if self._steering:
                await self._steering  # Its answer says whether this run saw the notification.
            return answer
        finally:
            if self._steering:
                self._steering.cancel()
            self._steerable = self._steering = None

    async def _steer(self, driver: Driver) -> None:
        with suppress(Fault):  # The run itself reports an agent that cannot go on.
            while self._steerable and (children := list(self.history.undelivered)):
                if not await driver.steer("\n\n".join(map(notification, children))):
                    return
                self._delivered(children)

    def _delivered(self, children: list[str]) -> None:
        for child in children:
            if self.history.deliveries[child] == "pending":
                self._journal.emit(DeliveryChanged(thread=self.id, child=child, state="delivered"))

    async def _wind_down(self) -> None:
        await self.release()
        if self.history.state == "running":
            self._end("cancelled")
        for child in self.children:
            await child.idle()

    def _end(
        self, outcome: RunOutcome, answer: str = "", cause: Cause | None = None, error: str | None = None
    ) -> None:
        run = len(self.history.runs)
        self._journal.emit(
            RunEnded(thread=self.id, run=run, outcome=outcome, answer=answer, cause=cause, error=error)
        )

    def _clear_background(self) -> None:
        if self.history.background:
            self._journal.emit(BackgroundChanged(thread=self.id, running=()))

    def _from_driver(self, event: Event) -> None:
        subagent = event.thread if event.thread.startswith(".") else ""
        self._journal.emit(event.model_copy(update={"thread": self.id + subagent}))
        if isinstance(event, BackgroundChanged):
            self.schedule()

    def _wake(self, text: str | None = None) -> None:
        if not self.agent.live:
            return
        if text is None:
            self._woken = True
        else:
            self._wake_text = text
        self.schedule()


def cause_of(error: BaseException) -> tuple[Cause, str]:
    match error:
        case Fault():
            return error.cause, clean(str(error))
        case UsageError():
            return "harness", clean(str(error))
        case _:
            return "harness", f"The host met an unexpected error: {error!r}"
