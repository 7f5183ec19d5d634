"""The two careful ways to touch a file: replace it in one step, and read one that an agent can swap.

In both, `folder` is the descriptor of an open folder to which the path is relative.
"""

import os
from contextlib import suppress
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
