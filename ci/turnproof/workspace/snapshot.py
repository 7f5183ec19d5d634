"""Looks at the workspace between steps, and can restore it to its state at any look.

The runner is not confined and the agent owns these files, so no link is ever followed.
"""

import asyncio
import hashlib
import os
import shutil
import stat
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import TypeVar

from turnproof.disk import read_untrusted
from turnproof.errors import Fault
from turnproof.workspace.watchlist import Watchlist

MAX_ENTRIES = 20_000
FEW_ENTRIES = 50
MAX_FILE_BYTES = 8 * 2**20
# A file may be written twice within one tick of the kernel's clock, so a young one is always read again.
_YOUNG_NS = 50_000_000


@dataclass(frozen=True, slots=True)
class Entry:
    """`content` is a file's digest, a link's target, or the size and time of a file too large to keep."""

    mode: int
    content: str = ""


State = dict[str, Entry]
T = TypeVar("T")


class Snapshots:
    """The watched files at each look. `state` is the latest, and any earlier one can be restored."""

    def __init__(self, root: Path, globs: Sequence[str], ignore: Sequence[str]) -> None:
        self.root = root
        gitignore = (_read(root / ".gitignore") or b"").decode("utf-8-sig", "replace").splitlines()
        self.watchlist = Watchlist(globs, gitignore, ignore)
        self._store = SpooledTemporaryFile(256 * 1024)  # noqa: SIM115
        self._stored: dict[str, tuple[int, int]] = {}
        self._known: dict[str, tuple[tuple[int, int, int], Entry]] = {}
        self.state: State = dict(self._entries())
        paths = [path for path, entry in self.state.items() if stat.S_ISLNK(entry.mode)]
        targets = {link: os.path.relpath(os.path.realpath(root / link), root) for link in paths}
        if links := {link: to for link, to in targets.items() if to.split("/")[0] not in (".", "..", link)}:
            self.watchlist = Watchlist(globs, gitignore, ignore, links)
            self.state = dict(self._entries())

    def close(self) -> None:
        self._store.close()

    def look(self) -> tuple[str, ...]:
        """The files whose content differs since the last look."""
        before, self.state = self.state, dict(self._entries())
        if before == self.state:
            return ()
        changed = {
            path for path, entry in before.items() ^ self.state.items() if not stat.S_ISDIR(entry.mode)
        }
        return tuple(sorted(changed))

    async def without_blocking(self, work: Callable[..., T], *arguments: object) -> T:
        """Do work on the files in a thread, unless they are so few that the thread would cost more."""
        if len(self.state) <= FEW_ENTRIES:
            return work(*arguments)
        return await asyncio.to_thread(work, *arguments)

    def content(self, path: str) -> bytes | None:
        """A regular file, as it was at the last look."""
        entry = self.state.get(path)
        return self._content(entry) if entry and stat.S_ISREG(entry.mode) else None

    def restore(self, state: State) -> None:
        """Call it only while no process of the agent's is alive. Files too large to keep stay as they are."""
        self.look()
        for path, entry in sorted(self.state.items(), reverse=True):
            wanted = state.get(path)
            if wanted is None or (wanted != entry and self._can_make(wanted)):
                (shutil.rmtree if stat.S_ISDIR(entry.mode) else os.unlink)(self.root / path)
        for path, entry in sorted(state.items()):
            if self._can_make(entry) and not os.path.lexists(target := self.root / path):
                self._make(target, entry)
        self.state = state

    def _can_make(self, entry: Entry) -> bool:
        return stat.S_ISDIR(entry.mode) or stat.S_ISLNK(entry.mode) or entry.content in self._stored

    def _make(self, target: Path, entry: Entry) -> None:
        if stat.S_ISDIR(entry.mode):
            target.mkdir()
        elif stat.S_ISLNK(entry.mode):
            target.symlink_to(os.fsdecode(bytes.fromhex(entry.content)))
        else:
            target.write_bytes(self._content(entry) or b"")
            target.chmod(0o755 if entry.mode & stat.S_IXUSR else 0o644)

    def _content(self, entry: Entry) -> bytes | None:
        if entry.content not in self._stored:
            return None
        offset, size = self._stored[entry.content]
        self._store.seek(offset)
        return self._store.read(size)

    def _entries(self) -> Iterator[tuple[str, Entry]]:
        count = 0
        for folder, folders, files, fd in os.fwalk(self.root):
            prefix = f"{str(folder)[len(str(self.root)) + 1 :]}/".lstrip("/")
            folders[:] = [name for name in folders if self.watchlist.watches(f"{prefix}{name}/")]
            for name in folders + [name for name in files if self.watchlist.watches(prefix + name)]:
                if (count := count + 1) > MAX_ENTRIES:
                    raise Fault(
                        "harness",
                        f"The workspace has over {MAX_ENTRIES:,} files. List bulky folders under `ignore`.",
                    )
                with suppress(FileNotFoundError):
                    yield prefix + name, self._entry(prefix + name, name, fd)

    def _entry(self, path: str, name: str, folder: int) -> Entry:
        found = os.stat(name, dir_fd=folder, follow_symlinks=False)
        if stat.S_ISLNK(found.st_mode):
            return Entry(stat.S_IFLNK, os.fsencode(os.readlink(name, dir_fd=folder)).hex())
        if not stat.S_ISREG(found.st_mode):
            return Entry(stat.S_IFMT(found.st_mode))
        signature = (found.st_ino, found.st_size, found.st_ctime_ns)
        if (known := self._known.get(path)) and known[0] == signature:
            return known[1]
        old = time.time_ns() - found.st_ctime_ns > _YOUNG_NS
        data = _read(name, folder) if found.st_size <= MAX_FILE_BYTES else None
        content = f"{found.st_size}@{found.st_ctime_ns}" if data is None else self._keep(data)
        entry = Entry(found.st_mode & (stat.S_IFREG | stat.S_IXUSR), content)
        if old:
            self._known[path] = signature, entry
        return entry

    def _keep(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()
        if digest not in self._stored:
            self._stored[digest] = self._store.seek(0, os.SEEK_END), len(data)
            self._store.write(data)
        return digest


def _read(name: str | Path, folder: int | None = None) -> bytes | None:
    try:
        return read_untrusted(name, MAX_FILE_BYTES, folder)
    except OSError:
        return None
