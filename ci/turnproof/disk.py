"""Careful ways to touch a file: replace it in one step, and reach one that an agent can swap for a link.

`folder` is the descriptor of an open folder to which the path is relative.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def write_atomically(
    path: Path, data: bytes, *, mode: int | None = None, durable: bool = False, folder: int | None = None
) -> None:
    """A reader sees the old file or the new one, never a part. With no `mode`, the umask decides."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    fd = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666 if mode is None else 0o600, dir_fd=folder)
    try:
        with os.fdopen(fd, "wb") as file:
            file.write(data)
            if mode is not None:
                os.fchmod(fd, mode)
            if durable:
                file.flush()
                os.fsync(fd)
        os.replace(draft, path, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise


def read_untrusted(path: str | Path, limit: int, folder: int | None = None) -> bytes:
    """At most `limit` bytes. A link or a folder raises OSError, and a named pipe is empty."""

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)

    with open(path, "rb", opener=opener) as file:
        return file.read(min(os.fstat(file.fileno()).st_size, limit))


def open_folder(name: str | Path, folder: int | None = None) -> int:
    """A link raises OSError."""
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)


@contextmanager
def parent_of(root: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """The open folder that holds a path under `root`, and the name in it. No link is followed."""
    *parts, name = path.split("/")
    folder = open_folder(root)
    try:
        for part in parts:
            if create:
                with suppress(FileExistsError):
                    os.mkdir(part, dir_fd=folder)
            above, folder = folder, open_folder(part, folder)
            os.close(above)
        yield folder, name
    finally:
        os.close(folder)


def status(name: str, folder: int) -> os.stat_result | None:
    """Of the link itself, if it is one. None if there is nothing that can be seen."""
    with suppress(OSError):
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    return None


def is_folder(found: os.stat_result | None) -> bool:
    return found is not None and stat.S_ISDIR(found.st_mode)


def remove_tree(path: Path) -> None:
    """Remove a folder or a link as far as can be, even if what is in it was made read-only."""

    def open_up_and_retry(_: object, failed: str, __: object) -> None:
        with suppress(OSError):
            for folder in (os.path.dirname(failed), failed):  # noqa: PTH120
                if folder.startswith(str(path)) and not os.path.islink(folder):  # noqa: PTH114
                    Path(folder).chmod(0o700)
            if failed not in retried:
                retried.add(failed)
                remove(failed)

    def remove(name: str) -> None:
        if stat.S_ISDIR(os.lstat(name).st_mode):
            shutil.rmtree(name, onexc=open_up_and_retry)
        else:
            Path(name).unlink()

    retried: set[str] = set()
    with suppress(OSError, RecursionError):
        remove(str(path))
