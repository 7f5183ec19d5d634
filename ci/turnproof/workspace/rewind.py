"""Keeps what an attempt's shell could see at each step, so that it can be put back."""

import stat
from collections.abc import Collection
from typing import NamedTuple

from turnproof.checks.globs import CACHES
from turnproof.sandbox.protocol import Sandbox
from turnproof.workspace.snapshot import Snapshots, State
from turnproof.workspace.watchlist import Watchlist
from turnproof.workspace.working_copy import WorkingCopy

MOST_WRITTEN = 2**20
_CACHES = CACHES - {".git"} | {"node-compile-cache"}


class Checkpoint(NamedTuple):
    workspace: State
    tmp: State


class _AllBut(Watchlist):
    """Watches everything but the caches and the top folders in `kept`."""

    def __init__(self, kept: Collection[str] = ()) -> None:
        super().__init__()
        self._kept = kept

    def watches(self, path: str) -> bool:
        parts = path.split("/")
        return parts[0] not in self._kept and _CACHES.isdisjoint(parts)


class Rewinder:
    """Takes and restores checkpoints of the workspace, with its ignored files and .git, and of /tmp."""

    def __init__(self, copy: WorkingCopy, sandbox: Sandbox) -> None:
        # What the sandbox shows of the machine's /tmp is mounted in the attempt's, and must stay.
        shown = (path.parts for path in (*sandbox.readable, copy.root))
        mounts = {parts[2] for parts in shown if parts[1:2] == ("tmp",) and parts[2:]}
        self._folders = [Snapshots(copy, _AllBut()), Snapshots(copy, _AllBut(mounts), "tmp")]
        self._start: Checkpoint | None = None

    def close(self) -> None:
        for snapshots in self._folders:
            snapshots.close()

    async def look(self) -> Checkpoint:
        for snapshots in self._folders:
            await snapshots.look()
        checkpoint = Checkpoint(*(snapshots.state for snapshots in self._folders))
        self._start = self._start or checkpoint
        return checkpoint

    async def restore(self, checkpoint: Checkpoint) -> None:
        for snapshots, state in zip(self._folders, checkpoint, strict=True):
            await snapshots.restore(state)

    def content(self, path: str, checkpoint: Checkpoint | None = None) -> bytes | None:
        """A file of the workspace, by default as it was at the first look."""
        assert self._start
        return self._folders[0].content(path, (checkpoint or self._start).workspace)

    def is_regular_file(self, path: str, checkpoint: Checkpoint) -> bool:
        return stat.S_ISREG(self._folders[0].entry(path, checkpoint.workspace).mode)

    def git_has_changed(self, checkpoint: Checkpoint) -> bool:
        assert self._start
        return checkpoint.workspace.get(".git/index") != self._start.workspace.get(".git/index")

    def work_differs(self, one: Checkpoint, other: Checkpoint) -> bool:
        return any(
            not path.startswith(".git/") for path in self._folders[0].changed(one.workspace, other.workspace)
        )

    async def written_since(self, checkpoint: Checkpoint, besides: str) -> str:
        """The text of the files that now differ, but for Git's."""
        await self.look()
        contents = (
            snapshots.content(path) or b""
            for snapshots, state in zip(self._folders, checkpoint, strict=True)
            for path in snapshots.changed(state, snapshots.state)
            if path != besides and not path.startswith(".git/")
        )
        return b"\n".join(content[-MOST_WRITTEN:] for content in contents).decode(errors="replace")
