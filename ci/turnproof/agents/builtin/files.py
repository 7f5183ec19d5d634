"""Files opened in turnproof's own process on an agent's behalf, within its sandbox's bounds."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from turnproof.sandbox.output import END_BYTES, joined
from turnproof.sandbox.protocol import Sandbox

EDIT_BYTES = 8 * 1024 * 1024


def read(sandbox: Sandbox, path: str) -> str:
    with _open(sandbox, path, os.O_RDONLY, "rb") as file:
        head = file.read(END_BYTES)
        omitted = max(0, os.fstat(file.fileno()).st_size - 2 * END_BYTES)
        file.seek(omitted, os.SEEK_CUR)
        return joined(head, file.read(END_BYTES), omitted)


def write(sandbox: Sandbox, path: str, content: str) -> str:
    data = content.encode()
    with _open(sandbox, path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, "wb") as file:
        file.write(data)
    return f"Wrote {len(data)} bytes to {path}."


def edit(sandbox: Sandbox, path: str, old: str, new: str) -> str:
    with _open(sandbox, path, os.O_RDWR, "r+b") as file:
        data = file.read(EDIT_BYTES + 1)
        if len(data) > EDIT_BYTES:
            raise ValueError(f"{path} is over {EDIT_BYTES >> 20} MiB. Change it with a shell command.")
        if (count := data.count(old.encode()) if old else 0) != 1:
            raise ValueError(f"`old` must occur exactly once in {path}, and occurs {count} times.")
        edited = data.replace(old.encode(), new.encode())
        file.seek(0)
        file.write(edited)
        file.truncate()
    return f"Edited {path}."


def _open(sandbox: Sandbox, path: str, flags: int, mode: str) -> IO[bytes]:
    """Links are resolved first and never followed after, so one that is swapped in meanwhile is an error."""
    named = sandbox.policy.home / path[2:] if path.startswith("~/") else sandbox.policy.workspace / path
    target = Path(os.path.realpath(named))
    root = sandbox.policy.root.resolve()
    tree = _holder(target, (root / folder.name for folder in sandbox.policy.writable))
    if tree is None and flags == os.O_RDONLY:
        tree = _holder(target, sandbox.readable)
    if tree is None:
        raise ValueError(f"Permission denied: {path} is outside the sandbox.")
    *folders, name = (str(tree), *target.parts[len(tree.parts) :])
    parent = None
    try:
        for depth, folder in enumerate(folders):
            if depth and flags & os.O_CREAT:
                with suppress(FileExistsError):
                    os.mkdir(folder, dir_fd=parent)
            above, parent = parent, os.open(folder, os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            if above is not None:
                os.close(above)
        fd = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=parent)
    finally:
        if parent is not None:
            os.close(parent)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise ValueError(f"{path} is not a regular file.")
    return os.fdopen(fd, mode)


def _holder(target: Path, trees: Iterable[Path]) -> Path | None:
    return next((tree for tree in trees if target.parts[: len(tree.parts)] == tree.parts), None)
