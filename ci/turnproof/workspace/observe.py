"""Gathers the evidence that checks need from the workspace, and puts it in the trace."""

import asyncio
import math
import stat
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AsyncExitStack, closing
from typing import Self

from turnproof.checks.globs import CACHES
from turnproof.checks.needs import Candidate, CommandResult, FileChanges, FileText, Need, ProbeResults
from turnproof.checks.transcript import Transcript
from turnproof.scenario.schema import Scenario
from turnproof.text import clean
from turnproof.trace import CommandRan, Emit, FileObserved, Probed, WorkspaceChanged
from turnproof.workspace.commands import CheckCommand
from turnproof.workspace.diff import Side, file_diff
from turnproof.workspace.prepare import Workspace
from turnproof.workspace.probe.judging import Nearness, Probe
from turnproof.workspace.rewind import Checkpoint, Rewinder
from turnproof.workspace.snapshot import ABSENT, Snapshots, State, first_look
from turnproof.workspace.watchlist import Everything

MOST_DIFFS = 500
_START = -math.inf


class Observer:
    """Watches one workspace from the moment that it is entered.

    A new kind of Need gets a case in `_read_texts` if it only reads, or else in `run_commands`.
    """

    _snapshots: Snapshots
    _start: State

    def __init__(
        self, scenario: Scenario, workspace: Workspace, emit: Emit, rewritten: Collection[str] = ()
    ) -> None:
        """`rewritten` are files that the agent's program changes by itself, before its first request."""
        self._rewritten = rewritten
        self._needs = scenario.needed_by_turn
        self._scenario = scenario
        self._workspace = workspace
        self._emit = emit
        self._looking = asyncio.Lock()
        self.has_probes = any(isinstance(need, ProbeResults) for _, need in self._needs)
        self._rewinder = Rewinder(workspace.copy, workspace.sandbox) if self.has_probes else None
        self._checkpoints: dict[float, Checkpoint] = {}
        self._ends: dict[int | None, Checkpoint] = {}
        self._commands: dict[tuple[int | None, CommandResult], CheckCommand] = {}

    async def __aenter__(self) -> Self:
        workspace = self._workspace
        for number, (turn, need) in enumerate(self._needs):
            if isinstance(need, CommandResult):
                self._commands[turn, need] = await CheckCommand.create(
                    need, workspace, workspace.scratch / str(number), midway=bool(turn)
                )
        globs = [glob for _, need in self._needs for glob in need.watch]
        existing = any(isinstance(need, FileChanges) and need.existing for _, need in self._needs)
        self._snapshots = await first_look(
            workspace.copy, globs, self._scenario.ignore, workspace.sandbox.policy, existing=existing
        )
        self._start = self._snapshots.state
        if self._rewinder:
            self._checkpoints[_START] = await self._rewinder.look()
        return self

    async def __aexit__(self, *_: object) -> None:
        async with self._looking:
            self._snapshots.close()
            if self._rewinder:
                self._rewinder.close()

    async def look(self, thread: str = "", at: float | None = None) -> None:
        """Record what has changed since the last look, as having happened by the time `at`."""
        # If the caller is cancelled, the change must still be recorded: the next look will not see it.
        await asyncio.shield(self._look(thread, at or time.monotonic()))

    async def end_turn(self, turn: int) -> None:
        """Gather what that turn's checks need, while the agent is settled."""
        await self.look()
        self._read_texts(turn)
        if self._rewinder:
            self._ends[turn] = await self._rewinder.look()
        await self.run_commands(turn)

    async def run_commands(self, turn: int | None = None) -> None:
        """Call it once the agent has settled, while what it left running still runs."""
        for need in self._needed_in(turn):
            match need:
                case CommandResult():
                    await self.look()
                    await self._run(need, turn)

    async def read_files(self) -> None:
        """Call it once the agent has ended, whether or not it finished."""
        await self.look()
        self._emit(self._snapshots.watchlist.record())
        self._read_texts(None)

    def changed(self) -> list[str]:
        """What the agent has changed, up to the last look.

        The files that were there come first, and a build's many new files after the agent's few.
        """
        start = self._start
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
            before, after = (self._side(path, state) for state in (self._start, self._snapshots.state))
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

    async def probe(
        self, transcript: Transcript, redrawn: Callable[[], Mapping[str, str]], seconds: float
    ) -> None:
        """Call it last, if it `has_probes` and the agent finished. `redrawn` gives other drawn values."""
        assert self._rewinder
        self._ends[None] = await self._rewinder.look()
        for turn, need in self._needs:
            if (
                isinstance(need, ProbeResults)
                and turn in self._ends
                and (calls := need.candidates(transcript))
            ):
                probe = Probe(
                    need, self._workspace.sandbox, self._rewinder, self._ends[turn], redrawn(), seconds
                )
                await self._probe(probe, need, turn, calls, transcript)

    def _needed_in(self, turn: int | None) -> list[Need]:
        return [need for own, need in self._needs if own == turn]

    def _read_texts(self, turn: int | None) -> None:
        for need in self._needed_in(turn):
            match need:
                case FileText(path):
                    content = self._snapshots.content(path)
                    text = None if content is None else content.decode(errors="replace")
                    is_file = stat.S_ISREG(self._snapshots.entry(path, self._snapshots.state).mode)
                    self._emit(
                        FileObserved(turn=turn, path=path, text=text, too_large=is_file and text is None)
                    )

    def _side(self, path: str, state: State) -> Side | None:
        entry = self._snapshots.entry(path, state)
        if stat.S_ISLNK(entry.mode):
            return Side("120000", bytes.fromhex(entry.content))
        if not stat.S_ISREG(entry.mode):
            return None
        return Side("100755" if entry.mode & stat.S_IXUSR else "100644", self._snapshots.content(path, state))

    async def _look(self, thread: str, at: float) -> None:
        async with self._looking:
            paths = [path for path in await self._snapshots.look() if path not in self._rewritten]
            self._rewritten = () if thread else self._rewritten
            if paths:
                self._emit(WorkspaceChanged(at=at, thread=thread, paths=tuple(map(clean, paths))))
            if self._rewinder:
                self._checkpoints[at] = await self._rewinder.look()

    async def _run(self, need: CommandResult, turn: int | None) -> None:
        """What the command changes is undone, and is not taken for the agent's work."""
        needs = self._needed_in(turn)
        later = needs[needs.index(need) + 1 :]
        command = self._commands[turn, need]
        seen_by_another = any(isinstance(other, CommandResult) for other in later) or self._rewinder
        async with self._looking, AsyncExitStack() as undo:
            if not command.on_a_copy:
                undo.push_async_callback(self._snapshots.restore, self._snapshots.state)
            if not command.on_a_copy and seen_by_another:  # Then the files that are not watched matter too.
                whole = undo.enter_context(closing(Snapshots(self._workspace.copy, Everything())))
                await whole.look()
                undo.push_async_callback(whole.restore, whole.state)
            done = await command.run()
        ran = CommandRan(
            **need.identity,
            turn=turn,
            exit_code=done.exit_code,
            output=done.output,
            timed_out=done.timed_out,
            scripted=self._scenario.script is not None,
        )
        self._emit(ran)

    async def _probe(
        self,
        probe: Probe,
        need: ProbeResults,
        turn: int | None,
        calls: list[Candidate],
        transcript: Transcript,
    ) -> None:
        for candidate in calls:
            call = candidate.call
            began = next(moment.event.at for moment in transcript.moments if moment.step == call.step)
            miss = await probe.miss(
                candidate, self._checkpoints[max(at for at in self._checkpoints if at < began)]
            )
            self._emit(
                Probed(
                    step=call.step,
                    command=call.command,
                    **need.identity,
                    turn=turn,
                    notices=not miss,
                    reason=miss.reason if miss else "",
                    nearness=miss.nearness if miss else 0,
                    unrepeatable=bool(miss and miss.nearness == Nearness.UNREPEATABLE),
                )
            )
            if not miss:
                return
