"""Copies and removes files that an agent may be changing at the same time. No link is ever followed."""

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from turnproof.disk import is_folder, open_folder, parent_of, status


def copy_tree(
    source: Path, target: Path, wanted: Callable[[str], bool] = lambda path: True
) -> Iterator[tuple[str, os.stat_result]]:
    """Lay one folder over another. Yields each path as it is copied, with the status of the copy."""

    def copy(from_folder: int, to_folder: int, prefix: str) -> Iterator[tuple[str, os.stat_result]]:
        for name in os.listdir(from_folder):
            if wanted(prefix + name) and (made := _copy(name, from_folder, to_folder)):
                yield prefix + name, made
                if is_folder(made):
                    with ExitStack() as stack:
                        inner = [_opened(stack, name, folder) for folder in (from_folder, to_folder)]
                        yield from copy(inner[0], inner[1], f"{prefix}{name}/")

    with ExitStack() as stack:
        yield from copy(_opened(stack, f"{source}/."), _opened(stack, f"{target}/."), "")


def mirror(source: Path, target: Path, paths: Iterable[str]) -> Iterator[str]:
    """Make each path under `target` what it is under `source`, or remove it. Yields each as it is done."""
    for path in sorted(paths):
        try:
            with parent_of(source, path) as (from_folder, name):
                if status(name, from_folder):
                    with parent_of(target, path, create=True) as (to_folder, _):
                        _copy(name, from_folder, to_folder)
                    yield path
                    continue
        except FileNotFoundError, NotADirectoryError, PermissionError:
            pass
        remove(target, path)
        yield path


def write(root: Path, path: str, content: bytes, mode: int, written: int | None = None) -> None:
    """Put a regular file in the place of whatever is there. `written` is its time, in nanoseconds."""
    remove(root, path)
    with parent_of(root, path, create=True) as (folder, name), writable(folder):
        created = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with os.fdopen(created, "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(created, mode & 0o777)
            if written is not None:
                os.utime(created, ns=(written, written))


def make_folder(root: Path, path: str) -> None:
    """Unless there is one. It takes the place of anything else."""
    with parent_of(root, path, create=True) as (folder, name), writable(folder):
        if not is_folder(status(name, folder)):
            remove(root, path)
            os.mkdir(name, dir_fd=folder)


def remove(root: Path, path: str) -> None:
    with suppress(FileNotFoundError, NotADirectoryError), parent_of(root, path) as (folder, name):
        _remove(name, folder)


@contextmanager
def writable(folder: int) -> Iterator[None]:
    """Make a read-only folder writable during the block. Its mode would stop even its owner."""
    if (mode := os.fstat(folder).st_mode) & stat.S_IWUSR:
        yield
        return
    os.fchmod(folder, mode | stat.S_IWUSR)
    try:
        yield
    finally:
        os.fchmod(folder, mode)


def _remove(name: str, folder: int) -> None:
    with writable(folder), ExitStack() as stack:
        if is_folder(status(name, folder)):
            inner = _opened(stack, name, folder)
            for entry in os.listdir(inner):  # noqa: PTH208
                _remove(entry, inner)
            os.rmdir(name, dir_fd=folder)
        else:
            os.unlink(name, dir_fd=folder)


def _copy(name: str, source: int, target: int) -> os.stat_result | None:
    """One entry, without what a folder holds. A pipe or a socket is left out."""
    found, present = status(name, source), status(name, target)
    if present and not (is_folder(found) and is_folder(present)):
        _remove(name, target)
    mode = found.st_mode if found else 0
    with writable(target):
        if stat.S_ISDIR(mode) and not is_folder(present):
            os.mkdir(name, stat.S_IMODE(mode) | stat.S_IRWXU, dir_fd=target)
        elif stat.S_ISLNK(mode):
            os.symlink(os.readlink(name, dir_fd=source), name, dir_fd=target)
        elif found and stat.S_ISREG(mode):
            _copy_file(name, found, source, target)
    return status(name, target)


def _copy_file(name: str, found: os.stat_result, source: int, target: int) -> None:
    reading = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=source)
    with os.fdopen(reading, "rb", 0) as original:
        writing = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=target)
        with os.fdopen(writing, "wb") as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            os.fchmod(writing, found.st_mode & 0o777)
            os.utime(writing, ns=(found.st_atime_ns, found.st_mtime_ns))


def _opened(stack: ExitStack, name: str, folder: int | None = None) -> int:
    stack.callback(os.close, opened := open_folder(name, folder))
    return opened
