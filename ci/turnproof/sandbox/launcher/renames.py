"""Lets a folder of an overlay's lower layer be renamed, which the kernel refuses an ordinary user.

seccomp holds each rename until this has seen it. Such a folder is first rebuilt in the upper layer, under its
own name. The rename itself is then left to the kernel, and so to Landlock.
"""

import errno
import fcntl
import os
import stat
import struct
from contextlib import suppress
from queue import SimpleQueue

_RECEIVE, _RESPOND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_NOTIFICATION = struct.Struct("=QI4xi12xQQ32x")  # id, pid, the call's number, and its first two arguments
_RENAME_WITHOUT_FOLDER = 82  # on x86-64 alone
_AT_CURRENT_FOLDER = -100 & 0xFFFFFFFF
_LONGEST_PATH = 4096


def serve(listeners: SimpleQueue[int]) -> None:
    """Run it under the same Landlock rules as the callers, so that it can move only what they can."""
    listener = listeners.get()
    while True:
        with suppress(OSError):  # The caller may be killed at any moment.
            notification = bytearray(_NOTIFICATION.size)
            fcntl.ioctl(listener, _RECEIVE, notification)
            id, pid, call, first, second = _NOTIFICATION.unpack(notification)
            with suppress(OSError, RecursionError):
                folder, address = (
                    (_AT_CURRENT_FOLDER, first) if call == _RENAME_WITHOUT_FOLDER else (first, second)
                )
                path = _path(pid, folder & 0xFFFFFFFF, address)
                # A caller that is inside it would lose its place. `mv` copies when it is refused.
                if not (os.readlink(f"/proc/{pid}/cwd".encode()) + b"/").startswith(
                    os.path.normpath(path) + b"/"
                ):
                    _make_renamable(path)
            fcntl.ioctl(listener, _RESPOND, struct.pack("=QqiI", id, 0, 0, _CONTINUE))


def _path(pid: int, folder: int, address: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        path = os.pread(memory, _LONGEST_PATH, address % 2**56).partition(b"\0")[0]
    finally:
        os.close(memory)
    start = f"/proc/{pid}/cwd" if folder == _AT_CURRENT_FOLDER else f"/proc/{pid}/fd/{folder}"
    return os.path.join(os.readlink(start.encode()), path).rstrip(b"/")


def _make_renamable(path: bytes) -> None:
    parent, name = os.path.split(path)
    if name not in (b".", b"..") and stat.S_ISDIR(os.lstat(path).st_mode):
        aside = os.path.join(parent, b".renaming-" + os.urandom(8).hex().encode())
        _move(path, aside)
        os.rename(aside, path)


def _move(source: bytes, target: bytes) -> None:
    try:
        os.rename(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        found = os.lstat(source)
        os.mkdir(target)
        for name in os.listdir(source):
            _move(os.path.join(source, name), os.path.join(target, name))
        os.rmdir(source)
        os.chmod(target, stat.S_IMODE(found.st_mode))
        os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))
