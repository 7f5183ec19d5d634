"""Gathers the evidence that checks need from the workspace, and puts it in the trace."""

import asyncio
import math
import time
from collections.abc import Sequence
from typing import Self

from turnproof.checks.needs import CommandResult, FileText, Need, ProbeResults
from turnproof.checks.transcript import Transcript
from turnproof.sandbox.protocol import Sandbox
from turnproof.text import clean
from turnproof.trace import CommandRan, Emit, FileObserved, Probed, WorkspaceChanged
from turnproof.workspace.probe import Probe
from turnproof.workspace.snapshot import Snapshots, State

COMMAND_SECONDS = 120


class Observer:
    """Watches one workspace from the moment that it is entered.

    A new kind of Need gets a case in `read_files` if it only reads, or else in `run_commands`.
    """

    _snapshots: Snapshots

    def __init__(self, needs: Sequence[Need], ignore: Sequence[str], sandbox: Sandbox, emit: Emit) -> None:
        self._needs = [need for index, need in enumerate(needs) if need not in needs[:index]]
        self._ignore = ignore
        self._sandbox = sandbox
        self._emit = emit
        self._looking = asyncio.Lock()
        self._states: dict[float, State] = {}

    async def __aenter__(self) -> Self:
        globs = [glob for need in self._needs for glob in need.watch]
        self._snapshots = await asyncio.to_thread(
            Snapshots, self._sandbox.policy.workspace, globs, self._ignore
        )
        self._states[-math.inf] = self._snapshots.state
        return self

    async def __aexit__(self, *_: object) -> None:
        self._snapshots.close()

    async def look(self, thread: str = "", at: float | None = None) -> None:
        """Record what has changed since the last look, as having happened by the time `at`."""
        # If the caller is cancelled, the change must still be recorded: the next look will not see it.
        await asyncio.shield(self._look(thread, at or time.monotonic()))

    async def read_files(self) -> None:
        """Call it once the agent has ended, whether or not it finished."""
        await self.look()
        self._emit(self._snapshots.watchlist.record())
        for need in self._needs:
            match need:
                case FileText(path):
                    content = self._snapshots.content(path)
                    text = None if content is None else content.decode(errors="replace")
                    self._emit(FileObserved(path=path, text=text))

    async def run_commands(self, transcript: Transcript) -> None:
        """Call it last, and only if the agent finished. It changes the workspace."""
        final = self._snapshots.state
        # Probes come last, since what they do to ignored files cannot be undone.
        for need in sorted(self._needs, key=lambda need: isinstance(need, ProbeResults)):
            match need:
                case CommandResult(command):
                    await self._snapshots.without_blocking(self._snapshots.restore, final)
                    done = await self._sandbox.shell(command, timeout=COMMAND_SECONDS)
                    await self._sandbox.end_processes()
                    self._emit(CommandRan(command=command, exit_code=done.exit_code, output=done.output))
                case ProbeResults():
                    await self._probe(need, transcript)

    async def _look(self, thread: str, at: float) -> None:
        async with self._looking:
            if paths := await self._snapshots.without_blocking(self._snapshots.look):
                self._emit(WorkspaceChanged(at=at, thread=thread, paths=tuple(map(clean, paths))))
            # A new folder is not an event, but a repeated command may need it.
            if self._snapshots.state != next(reversed(self._states.values())):
                self._states[at] = self._snapshots.state

    async def _probe(self, need: ProbeResults, transcript: Transcript) -> None:
        for call in need.candidates(transcript):
            began = next(moment.event.at for moment in transcript.moments if moment.step == call.step)
            state = self._states[max(at for at in self._states if at < began)]
            probe = Probe(need.path, state, self._snapshots, self._sandbox)
            reason = await probe.why_not_validation(call.command, need.using)
            self._emit(
                Probed(
                    step=call.step,
                    command=call.command,
                    path=need.path,
                    using=need.using or "",
                    notices=not reason,
                    reason=reason or "",
                )
            )
            if not reason:
                return
