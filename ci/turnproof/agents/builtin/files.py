"""Files opened in turnproof's own process on an agent's behalf, within its sandbox's bounds."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from turnproof.disk import parent_of
from turnproof.sandbox.output import END_BYTES, joined
from turnproof.sandbox.policy import FOLDERS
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
    policy = sandbox.policy
    named = f"{policy.inside(policy.home)}/{path[2:]}" if path.startswith("~/") else path
    root = policy.root if policy.fixed_root else policy.root.resolve()  # as `resolve` gives it
    target = policy.resolve(named, readable := sandbox.readable)
    tree = _holder(target, (root / name for name in FOLDERS))
    if tree is None and flags == os.O_RDONLY and (granted := _holder(target, readable)):
        tree = granted.parent if granted == target else granted
    if tree is None:
        raise ValueError(f"Permission denied: {path} is outside the sandbox.")
    with parent_of(tree, str(target.relative_to(tree)), create=bool(flags & os.O_CREAT)) as (folder, name):
        fd = os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(fd).st_mode):
        os.close(fd)
        raise ValueError(f"{path} is not a regular file.")
    return os.fdopen(fd, mode)


def _holder(target: Path, trees: Iterable[Path]) -> Path | None:
    return next((tree for tree in trees if target.parts[: len(tree.parts)] == tree.parts), None)
