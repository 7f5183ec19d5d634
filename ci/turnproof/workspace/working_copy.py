"""An attempt's folders, which start as a prepared base and know which of their paths may differ from it."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from turnproof.disk import is_folder, open_folder, status
from turnproof.sandbox.policy import FOLDERS, Policy, create_folders
from turnproof.sandbox.protocol import Sandbox
from turnproof.threads import collect
from turnproof.workspace.copying import copy_tree

Signature = tuple[int, int, int, int]


def signature(found: os.stat_result) -> Signature:
    """It changes when the file does, unless both happen within one tick of the kernel's clock."""
    return found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns


@dataclass(frozen=True)
class Base:
    """What attempts start from: a root with the three folders, which nothing changes any more.

    `links` are those in its workspace, and `files` its files if they are few. It is `committed` if it has its
    first commit already. Without namespaces, what was prepared works only at the path `prepared_at`.
    """

    root: Path
    links: tuple[str, ...]
    files: tuple[str, ...]
    committed: bool = False
    prepared_at: Path | None = None


class Touched(NamedTuple):
    """`found` is None if the path has been removed. Else it is `name` in `folder`, which is still open."""

    path: str
    found: os.stat_result | None
    name: str
    folder: int | None


@dataclass(frozen=True)
class WorkingCopy:
    """An overlay keeps its changes in `upper`. A plain copy has the signature of each `copied` file."""

    root: Path
    base: Base | None = None
    upper: Path | None = None
    copied: dict[str, Signature] = field(default_factory=dict)

    @classmethod
    async def create(
        cls, root: Path, base: Base | None, sandbox: Sandbox, layers: Path, folders: Collection[str] = FOLDERS
    ) -> Self:
        """It lasts while the sandbox is open, and may use `layers`. Only `folders` are sure to be in it."""
        if base is None:
            create_folders(Policy(root=root))
            return cls(root)
        if merged := await sandbox.overlay(base.root, layers):
            root.symlink_to(merged)
            return cls(root, base, layers / "upper")
        root.mkdir(0o700, parents=True)
        copies = copy_tree(base.root, root, lambda path: path.partition("/")[0] in folders)
        return cls(root, base, copied=dict(await collect((path, signature(made)) for path, made in copies)))

    def touched(self, top: str, wanted: Callable[[str], bool] = lambda path: True) -> Iterator[Touched]:
        """What may differ from the base under one of the three folders, with paths relative to that.

        `wanted` is asked about each, and is given a folder's path with a `/` at its end.
        """

        def walk(prefix: str, folder: int | None, in_base: bool) -> Iterator[Touched]:
            names = set(os.listdir(folder)) if folder is not None else set()  # noqa: PTH208
            before = _listing(f"{self.base.root}/{top}/{prefix}") if self.base and in_base else {}
            written = _listing(f"{self.upper}/{top}/{prefix}").keys() if self.upper else names
            for name in sorted((written & names) | (before.keys() - names)):
                path, found = prefix + name, None if folder is None else status(name, folder)
                # It may be a folder now and a file in the base, or the other way round.
                spellings = {path + "/" * is_folder(found)} if found else set()
                spellings |= {path + "/" * before[name]} if name in before else set()
                has_entries = f"{path}/" in spellings
                as_copied = found is not None and self.copied.get(f"{top}/{path}") == signature(found)
                if (as_copied and not has_entries) or not any(map(wanted, sorted(spellings))):
                    continue
                yield Touched(path, found, name, folder)
                if has_entries:
                    yield from within(f"{path}/", name, folder, before.get(name, False))

        def within(prefix: str, name: str | Path, parent: int | None, in_base: bool) -> Iterator[Touched]:
            folder = None
            with suppress(OSError):
                folder = open_folder(name, parent) if parent is not None or not prefix else None
            try:
                yield from walk(prefix, folder, in_base)
            finally:
                if folder is not None:
                    os.close(folder)

        return within("", self.root / top, None, in_base=True)


def _listing(folder: str) -> dict[str, bool]:
    """Each name, and whether it is a folder."""
    with suppress(OSError), os.scandir(folder) as entries:
        return {entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    return {}
