"""Gathers the evidence that checks need from the workspace, and puts it in the trace."""

import asyncio
import math
import stat
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, closing
from typing import Self

from turnproof.checks.globs import CACHES
from turnproof.checks.needs import CommandResult, FileText, ProbeResults
from turnproof.checks.transcript import Transcript
from turnproof.scenario.schema import Scenario
from turnproof.text import clean
from turnproof.trace import CommandRan, Emit, FileObserved, Probed, WorkspaceChanged
from turnproof.workspace.commands import CheckCommand
from turnproof.workspace.diff import Side, file_diff
from turnproof.workspace.prepare import Workspace
from turnproof.workspace.probe import Probe
from turnproof.workspace.snapshot import ABSENT, Snapshots, State, first_look
from turnproof.workspace.watchlist import Everything

MOST_DIFFS = 500
_START = -math.inf


class Observer:
    """Watches one workspace from the moment that it is entered.

    A new kind of Need gets a case in `read_files` if it only reads, or else in `run_commands`.
    """

    _snapshots: Snapshots

    def __init__(self, scenario: Scenario, workspace: Workspace, emit: Emit) -> None:
        needs = scenario.needed
        self._needs = [need for index, need in enumerate(needs) if need not in needs[:index]]
        self._scenario = scenario
        self._workspace = workspace
        self._emit = emit
        self._looking = asyncio.Lock()
        self._states: dict[float, State] = {}
        self._commands: dict[CommandResult, CheckCommand] = {}

    async def __aenter__(self) -> Self:
        workspace = self._workspace
        for number, need in enumerate(self._needs):
            if isinstance(need, CommandResult):
                self._commands[need] = await CheckCommand.create(
                    need, workspace, workspace.scratch / str(number)
                )
        globs = [glob for need in self._needs for glob in need.watch]
        self._snapshots = await first_look(
            workspace.copy, globs, self._scenario.ignore, workspace.sandbox.policy
        )
        self._states[_START] = self._snapshots.state
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._looking:
            self._snapshots.close()

    async def look(self, thread: str = "", at: float | None = None) -> None:
        """Record what has changed since the last look, as having happened by the time `at`."""
        # If the caller is cancelled, the change must still be recorded: the next look will not see it.
        await asyncio.shield(self._look(thread, at or time.monotonic()))

    async def run_commands(self) -> None:
        """Call it once the agent has settled, while what it left running still runs."""
        for need in self._needs:
            match need:
                case CommandResult():
                    await self.look()
                    await self._run(need)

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

    def changed(self) -> list[str]:
        """What the agent has changed, up to the last look.

        The files that were there come first, and a build's many new files after the agent's few.
        """
        start = self._states[_START]
        paths = self._snapshots.changed(start, self._snapshots.state)
        crowds = Counter(path.rpartition("/")[0] for path in paths)
        tops = Counter(path.partition("/")[0] for path in paths)

        def rank(path: str) -> tuple[bool, int, int]:
            is_new = self._snapshots.entry(path, start) == ABSENT
            return is_new, tops[path.partition("/")[0]], crowds[path.rpartition("/")[0]]

        return sorted(paths, key=rank)

    def diffs(self) -> Iterator[str]:
        changed = self.changed()
        for path in changed[:MOST_DIFFS]:
            before, after = (
                self._side(path, state) for state in (self._states[_START], self._snapshots.state)
            )
            yield file_diff(clean(path), before, after)
        if changed[MOST_DIFFS:]:
            yield f"[… {len(changed) - MOST_DIFFS} more files cut …]\n"

    def other_files(self) -> Iterator[str]:
        """Those that are worth keeping: not the caches, nor a large fixture's."""
        copy = self._workspace.copy
        yield from (
            entry.path for entry in copy.touched("workspace", lambda path: CACHES.isdisjoint(path.split("/")))
        )
        yield from copy.base.files if copy.base else ()

    async def probe(self, transcript: Transcript) -> None:
        """Call it last, and only if the agent finished. What it does to ignored files cannot be undone."""
        for need in self._needs:
            if isinstance(need, ProbeResults):
                await self._probe(need, transcript)

    def _side(self, path: str, state: State) -> Side | None:
        entry = self._snapshots.entry(path, state)
        if stat.S_ISLNK(entry.mode):
            return Side("120000", bytes.fromhex(entry.content))
        if not stat.S_ISREG(entry.mode):
            return None
        return Side("100755" if entry.mode & stat.S_IXUSR else "100644", self._snapshots.content(path, state))

    async def _look(self, thread: str, at: float) -> None:
        async with self._looking:
            if paths := await self._snapshots.look():
                self._emit(WorkspaceChanged(at=at, thread=thread, paths=tuple(map(clean, paths))))
            # A new folder is not an event, but a repeated command may need it.
            if self._snapshots.state != next(reversed(self._states.values())):
                self._states[at] = self._snapshots.state

    async def _run(self, need: CommandResult) -> None:
        """What the command changes is undone, and is not taken for the agent's work."""
        later = self._needs[self._needs.index(need) + 1 :]
        seen_by_another = any(isinstance(other, CommandResult) for other in later) or any(
            isinstance(other, ProbeResults) for other in self._needs
        )
        async with self._looking, AsyncExitStack() as undo:
            if not need.on_a_copy:
                undo.push_async_callback(self._snapshots.restore, self._snapshots.state)
            if not need.on_a_copy and seen_by_another:  # Then the files that are not watched matter too.
                whole = undo.enter_context(closing(Snapshots(self._workspace.copy, Everything())))
                await whole.look()
                undo.push_async_callback(whole.restore, whole.state)
            done = await self._commands[need].run()
        ran = CommandRan(
            **need.identity,
            exit_code=done.exit_code,
            output=done.output,
            timed_out=done.timed_out,
            scripted=self._scenario.script is not None,
        )
        self._emit(ran)

    async def _probe(self, need: ProbeResults, transcript: Transcript) -> None:
        for call in need.candidates(transcript):
            began = next(moment.event.at for moment in transcript.moments if moment.step == call.step)
            state = self._states[max(at for at in self._states if at < began)]
            probe = Probe(need.path, state, self._snapshots, self._workspace.sandbox)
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
