"""Looks at the workspace between steps, and can restore it to its state at any look.

The runner is not confined and the agent owns these files, so no link is ever followed.
"""

import hashlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile

from turnproof.disk import parent_of, read_untrusted, status
from turnproof.errors import Fault
from turnproof.sandbox.policy import Policy
from turnproof.threads import collect
from turnproof.workspace.copying import make_folder, remove, writable, write
from turnproof.workspace.watchlist import Watchlist
from turnproof.workspace.working_copy import Signature, WorkingCopy, signature

MAX_ENTRIES = 1_000_000
MAX_FILE_BYTES = 8 * 2**20
# A file may be written twice within one tick of the kernel's clock, so a young one is always read again.
_YOUNG_NS = 50_000_000


@dataclass(frozen=True, slots=True)
class Entry:
    """`content` is a file's digest, a link's target, or the size and time of a file too large to keep."""

    mode: int
    content: str = ""
    permissions: int = field(default=0, compare=False)
    written: int | None = field(default=None, compare=False)


ABSENT = Entry(0)
State = dict[str, Entry]
"""The watched paths that differ from the base."""


class Snapshots:
    """The watched files at each look. `state` is the latest, and any earlier one can be restored."""

    def __init__(self, copy: WorkingCopy, watchlist: Watchlist, top: str = "workspace") -> None:
        self.root = copy.root / top
        self.watchlist = watchlist
        self.state: State = {}
        self._copy = copy
        self._store = SpooledTemporaryFile(256 * 1024)  # noqa: SIM115
        self._stored: dict[str, tuple[int, int]] = {}
        self._known: dict[str, tuple[Signature, Entry]] = {}
        self._in_base: dict[str, Entry] = {}

    def close(self) -> None:
        self._store.close()

    async def look(self) -> list[str]:
        """The files whose content differs since the last look."""
        before, self.state = self.state, dict(filter(None, await collect(self._differences())))
        return self.changed(before, self.state)

    def changed(self, before: State, after: State) -> list[str]:
        """The files and links that differ between two states."""
        paths = {path for path, _ in before.items() ^ after.items()}
        modes = {path: (self.entry(path, before).mode, self.entry(path, after).mode) for path in paths}
        return sorted(path for path in paths if not set(modes[path]) <= {ABSENT.mode, stat.S_IFDIR})

    def entry(self, path: str, state: State) -> Entry:
        return state.get(path) or self._base_entry(path)

    def content(self, path: str, state: State | None = None) -> bytes | None:
        """A regular file, by default as it was at the last look."""
        entry = self.entry(path, self.state if state is None else state)
        if not stat.S_ISREG(entry.mode) or entry.content not in self._stored:
            return None
        offset, size = self._stored[entry.content]
        self._store.seek(offset)
        return self._store.read(size)

    async def restore(self, state: State) -> None:
        """Files that are too large to keep stay as they are."""
        await self.look()
        paths = sorted({path for path, _ in self.state.items() ^ state.items()})
        await collect(map(partial(self._put, state), paths))
        self.state = state

    def _put(self, state: State, path: str) -> None:
        entry, content = self.entry(path, state), self.content(path, state)
        if entry == ABSENT:
            remove(self.root, path)
        elif content is not None:
            write(self.root, path, content, entry.permissions, entry.written)
        elif stat.S_ISDIR(entry.mode):
            make_folder(self.root, path)
        elif stat.S_ISLNK(entry.mode):
            remove(self.root, path)
            with parent_of(self.root, path, create=True) as (folder, name), writable(folder):
                os.symlink(bytes.fromhex(entry.content), name, dir_fd=folder)

    def _differences(self) -> Iterator[tuple[str, Entry] | None]:
        """None for each touched path that proves to be as in the base."""
        touched = self._copy.touched(self.root.name, self.watchlist.watches)
        for count, (path, found, name, folder) in enumerate(touched, 1):
            if count > MAX_ENTRIES:
                raise Fault(
                    "harness",
                    f"Over {MAX_ENTRIES:,} files have been touched. List bulky folders under `ignore`.",
                )
            entry = ABSENT
            if found and folder is not None:
                known = self._known.get(path)
                old = time.time_ns() - found.st_ctime_ns > _YOUNG_NS
                entry = (
                    known[1] if known and known[0] == signature(found) else self._read(found, name, folder)
                )
                if old:
                    self._known[path] = signature(found), entry
            yield (path, entry) if entry != self._base_entry(path) else None

    def _base_entry(self, path: str) -> Entry:
        if not self._copy.base:
            return ABSENT
        if path not in self._in_base:
            self._in_base[path] = ABSENT
            with suppress(OSError), parent_of(self._copy.base.root / self.root.name, path) as (folder, name):
                if found := status(name, folder):
                    self._in_base[path] = self._read(found, name, folder)
        return self._in_base[path]

    def _read(self, found: os.stat_result, name: str, folder: int) -> Entry:
        if stat.S_ISLNK(found.st_mode):
            with suppress(OSError):
                return Entry(stat.S_IFLNK, os.fsencode(os.readlink(name, dir_fd=folder)).hex())
            return ABSENT
        if not stat.S_ISREG(found.st_mode):
            return Entry(stat.S_IFMT(found.st_mode))
        data = _read(name, folder) if found.st_size <= MAX_FILE_BYTES else None
        content = f"{found.st_size}@{found.st_ctime_ns}" if data is None else self._keep(data)
        return Entry(found.st_mode & (stat.S_IFREG | stat.S_IXUSR), content, found.st_mode, found.st_mtime_ns)

    def _keep(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._stored:
            self._stored[digest] = self._store.seek(0, os.SEEK_END), len(data)
            self._store.write(data)
        return digest


async def first_look(
    copy: WorkingCopy, globs: Sequence[str], ignore: Sequence[str], policy: Policy, *, existing: bool = False
) -> Snapshots:
    """Fix what is watched, and look. With `existing`, that includes the ignored files that are there."""
    root = copy.root / "workspace"
    gitignore = (_read(root / ".gitignore") or b"").decode("utf-8-sig", "replace").splitlines()
    snapshots = Snapshots(copy, Watchlist(globs, gitignore, ignore))
    try:
        await snapshots.look()
        links = [path for path, entry in snapshots.state.items() if stat.S_ISLNK(entry.mode)]
        links += filter(snapshots.watchlist.watches, copy.base.links if copy.base else ())
        targets = {link: to for link in links if (to := _target(link, policy))}
        added = set(snapshots.watchlist.record().unwatched_by_git) if existing else set()

        def existed(path: str) -> bool:
            return path in added or bool(copy.base and os.path.lexists(copy.base.root / "workspace" / path))

        if targets or existing:
            snapshots.watchlist = Watchlist(globs, gitignore, ignore, targets, existed if existing else None)
            await snapshots.look()
    except BaseException:
        snapshots.close()
        raise
    return snapshots


def _target(link: str, policy: Policy) -> str | None:
    """Where a link leads, if that is elsewhere in the workspace."""
    target = os.path.relpath(policy.resolve(link), policy.resolve("."))
    return None if target.split("/")[0] in (".", "..") or target == link else target


def _read(name: str | Path, folder: int | None = None) -> bytes | None:
    try:
        return read_untrusted(name, MAX_FILE_BYTES, folder)
    except OSError:
        return None
