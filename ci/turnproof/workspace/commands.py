"""Runs a `command` check, on what the agent left and on nothing else that the agent could have touched."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from turnproof.checks.globs import covers, reaches
from turnproof.checks.needs import CommandResult
from turnproof.disk import is_folder
from turnproof.sandbox.factory import open_sandbox
from turnproof.sandbox.policy import FOLDERS
from turnproof.sandbox.protocol import ShellResult
from turnproof.threads import collect
from turnproof.workspace.copying import make_folder, mirror, remove, write
from turnproof.workspace.prepare import Workspace
from turnproof.workspace.working_copy import WorkingCopy

BYTECODE = "__pycache__"


@dataclass(frozen=True)
class CheckCommand:
    """`fresh` holds the folders that the command gets in place of the agent's, as they were at its start.

    That is the home alone, unless it runs `on_a_copy`.
    """

    need: CommandResult
    workspace: Workspace
    fresh: WorkingCopy
    on_a_copy: bool

    @classmethod
    async def create(cls, need: CommandResult, workspace: Workspace, root: Path, *, midway: bool) -> Self:
        """Call it before the agent starts. One that runs `midway` must not disturb the work under way."""
        on_a_copy = midway or need.on_a_copy
        live, names = workspace.copy, _replaced(on_a_copy)
        fresh = await WorkingCopy.create(
            root, live.base, workspace.sandbox, root.with_suffix(".layers"), names
        )
        for name in names:
            paths = await collect(touched.path for touched in live.touched(name))
            await collect(mirror(live.root / name, root / name, paths))
        return cls(need, workspace, fresh, on_a_copy)

    async def run(self) -> ShellResult:
        if self.on_a_copy:
            await self._take_the_work()
        else:
            await self._remove_bytecode()
        replaced = dict.fromkeys(_replaced(self.on_a_copy), self.fresh.root)
        async with open_sandbox(
            self.workspace.sandbox.policy.model_copy(update={"replaced": replaced})
        ) as sandbox:
            return await sandbox.shell(self.need.command, timeout=self.need.seconds)

    async def _take_the_work(self) -> None:
        globs, copies = self.need.take, (self.workspace.copy, self.fresh)

        def wanted(path: str) -> bool:
            return BYTECODE not in path.split("/") and (
                not globs or any(reaches(glob, path) for glob in globs)
            )

        paths = await collect(
            touched.path for copy in copies for touched in copy.touched("workspace", wanted)
        )
        taken = {path for path in paths if not globs or any(covers(glob, path) for glob in globs)}
        await collect(mirror(copies[0].root / "workspace", self.fresh.root / "workspace", taken))
        laid = await collect(self._lay(self.need.overlay, "")) if self.need.overlay else []
        # Python would take the prepared bytecode for a file of the same size and second.
        stale = {
            posixpath.join(posixpath.dirname(path), BYTECODE)
            for path in (*taken, *laid)
            if path.endswith(".py")
        }
        await collect(map(partial(remove, self.fresh.root / "workspace"), stale))

    def _lay(self, source: Path, folder: str) -> Iterator[str]:
        """The overlay's own links are followed, and so is a link of the workspace's to one of its folders."""
        root = self.fresh.root / "workspace"
        policy = self.workspace.sandbox.policy.model_copy(update={"root": self.fresh.root})
        for entry in source.iterdir():
            path = posixpath.join(folder, entry.name)
            if not entry.is_dir():
                write(root, path, entry.read_bytes(), entry.stat().st_mode)
                yield path
            elif entry.name != BYTECODE:
                led_to, top = policy.resolve(path), policy.resolve(".")
                path = str(led_to.relative_to(top)) if top in led_to.parents and led_to.is_dir() else path
                make_folder(root, path)
                yield from self._lay(entry, path)

    async def _remove_bytecode(self) -> None:
        """What the agent's Python wrote may be stale, or planted."""
        live = self.workspace.copy
        touched = live.touched("workspace", lambda path: path != ".git/")
        files = await collect(entry.path if not is_folder(entry.found) else "" for entry in touched)
        written = [path for path in files if BYTECODE in path.split("/")[-2:]]
        await collect(map(partial(remove, live.root / "workspace"), written))


def _replaced(on_a_copy: bool) -> tuple[str, ...]:
    return FOLDERS if on_a_copy else ("home",)
