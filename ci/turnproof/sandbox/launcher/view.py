"""Builds the files that confined processes see, on an empty root.

Only the attempt's folders can be written. The rest is read-only, so that no mode or time there can be
changed. A top-level folder is shown whole if anything in it is granted, and Landlock closes the rest of it.
"""

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from turnproof.sandbox.launcher import kernel
from turnproof.sandbox.launcher.messages import View
from turnproof.sandbox.launcher.namespaces import SHARED_MEMORY

DEVICES = tuple(f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "tty"))
_DEVICE_LINKS = {
    "/dev/ptmx": "pts/ptmx",
    "/dev/fd": "/proc/self/fd",
    **{f"/dev/{name}": f"/proc/self/fd/{fd}" for fd, name in enumerate(("stdin", "stdout", "stderr"))},
}
_NO_SOCKETS = frozenset({"usr", "etc", "bin", "sbin", "lib", "lib32", "lib64", "proc", "sys"})
_NEVER_WHOLE = frozenset({"tmp", "run", "var", "dev"})
_EMPTY = "/dev/.empty"


def enter(view: View) -> None:
    """For the calling thread. Until the last line, `/x` is in the view and `./x` is the real one."""
    os.unshare(os.CLONE_NEWNS)
    os.chdir("/")
    kernel.mount("tmpfs", "/", "mode=755")
    os.chroot("/..")  # `..` leads onto what has just been mounted.
    _make_devices()
    own = [path for path in view.readable if path.split("/")[1] in ("tmp", "dev")]
    _show([path for path in view.readable if path not in own], view.cover_sockets)
    for real, path in view.folders:
        os.makedirs(path, exist_ok=True)
        kernel.bind(f".{real}", path)
    # Landlock allows everything in a folder that can be written, so there sockets are always covered.
    _show([path for path in own if path not in ("/tmp", "/dev", "/dev/shm", "/dev/pts")], cover_sockets=True)
    for link, target in view.links:
        with suppress(OSError):  # It is there already, as part of a folder that is shown.
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(target, link)
    for folder in view.expected:
        with suppress(OSError):
            os.makedirs(folder)
    for shown, covered in view.covers:
        _cover(covered, shown)
    os.chdir("/")


def _cover(path: str, shown: str) -> None:
    """Through a descriptor, a link is covered itself, and what it leads to is left to other commands."""
    if not os.path.lexists(path):  # It is not in the view, and so cannot be run.
        return
    covered = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        kernel.bind(shown, f"./proc/thread-self/fd/{covered}")
    finally:
        os.close(covered)


def _make_devices() -> None:
    for folder in ("/dev", "/dev/pts", "/dev/shm", _EMPTY):
        os.mkdir(folder)
    for device in filter(lambda device: os.path.exists(f".{device}"), DEVICES):
        os.mknod(device)
        kernel.bind(f".{device}", device, read_only=True)
    kernel.mount("devpts", "/dev/pts", "newinstance,ptmxmode=666")
    kernel.bind(f".{SHARED_MEMORY}", "/dev/shm")
    for link, target in _DEVICE_LINKS.items():
        os.symlink(target, link)


def _show(granted: Sequence[str], cover_sockets: bool) -> None:
    shown: list[str] = []
    for path in sorted({_to_show(path) for path in granted}):
        if not path.startswith(tuple(shown)):
            _mount(path, granted, cover_sockets and path.split("/")[1] not in _NO_SOCKETS)
            shown.append(f"{path}/")


def _to_show(path: str) -> str:
    top = path.split("/")[1]
    return path if top in _NEVER_WHOLE else f"/{top}"


def _mount(path: str, granted: Sequence[str], cover_sockets: bool) -> None:
    try:
        mode = os.lstat(f".{path}").st_mode
    except FileNotFoundError, PermissionError:
        return
    os.makedirs(path if stat.S_ISDIR(mode) else os.path.dirname(path), exist_ok=True)
    with suppress(FileExistsError):
        if stat.S_ISLNK(mode):
            os.symlink(os.readlink(f".{path}"), path)
        elif stat.S_ISREG(mode):
            os.mknod(path)
    if stat.S_ISDIR(mode) and cover_sockets:
        _mount_without_sockets(path, granted)
    elif stat.S_ISDIR(mode) or stat.S_ISREG(mode):
        kernel.bind(f".{path}", path, read_only=True)


def _mount_without_sockets(folder: str, granted: Sequence[str]) -> None:
    """A socket that is seen through an overlay refuses every connection."""
    try:
        kernel.mount_overlay(folder, [f".{folder}", _EMPTY])
    except OSError:  # Something is mounted within it. Its entries are shown one by one.
        for path in (f"{folder}/{name}" for name in os.listdir(f".{folder}")):
            wanted = any(f"{tree}/".startswith(f"{path}/") or path.startswith(f"{tree}/") for tree in granted)
            if wanted or os.path.islink(f".{path}"):
                _mount(path, granted, cover_sockets=True)
