"""The Linux system calls that Python has no function for. Each raises OSError, which names the call."""

import ctypes
import fcntl
import os
import socket
import struct
from collections.abc import Iterable

FILE_RIGHTS = 1 | 2 | 4 | 1 << 14 | 1 << 15  # Landlock's rights that apply to a file, and not only a folder

_MOUNT_SETATTR, _CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 442, 444, 445, 446
_SECCOMP = {"x86_64": 317, "aarch64": 277}
_PATH_RULE, _PORT_RULE, _CONNECT_TCP = 1, 2, 2
_SET_DUMPABLE, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 4, 36, 38
_BIND, _RECURSIVE, _PRIVATE = 0x1000, 0x4000, 0x40000
_AT_CURRENT_FOLDER, _AT_RECURSIVE, _READ_ONLY = -100, 0x8000, 1
_SET_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1

_libc = ctypes.CDLL(None, use_errno=True)


class _Filter(ctypes.Structure):
    _fields_ = (("instructions", ctypes.c_ushort), ("program", ctypes.c_char_p))


def mount(kind: str, target: str, options: str = "") -> None:
    name = kind.encode()
    _checked(
        f"mount {kind} on {target}", _libc.mount(name, os.fsencode(target), name, 0, os.fsencode(options))
    )


def mount_overlay(target: str, lower: Iterable[str], upper: str = "", work: str = "") -> None:
    """With no `upper`, it is read-only. A volatile overlay never waits for the disk."""
    options = f"userxattr,lowerdir={':'.join(map(_escaped, lower))}"
    if upper:
        options += f",upperdir={_escaped(upper)},workdir={_escaped(work)},volatile"
    mount("overlay", target, options)


def bind(source: str, target: str, *, read_only: bool = False) -> None:
    path = os.fsencode(target)
    _checked(f"bind {target}", _libc.mount(os.fsencode(source), path, None, _BIND | _RECURSIVE, None))
    if read_only:
        attributes = struct.pack("=4Q", _READ_ONLY, 0, 0, 0)
        done = _libc.syscall(_MOUNT_SETATTR, _AT_CURRENT_FOLDER, path, _AT_RECURSIVE, attributes, 32)
        _checked(f"make {target} read-only", done)


def make_mounts_private() -> None:
    _checked("make mounts private", _libc.mount(None, b"/", None, _PRIVATE | _RECURSIVE, None))


def raise_loopback() -> None:
    with socket.socket() as control:
        fcntl.ioctl(control, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))


def adopt_orphans() -> None:
    _checked("adopt orphans", _libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0))


def forbid_tracing() -> None:
    """No other process of this user's may read or change this one."""
    _checked("forbid tracing", _libc.prctl(_SET_DUMPABLE, 0, 0, 0, 0))


def drop_capabilities() -> None:
    """For the calling thread. Otherwise root could read /proc despite Landlock."""
    _checked("drop capabilities", _libc.capset(struct.pack("=Ii", 0x20080522, 0), bytes(24)))


def landlock_abi() -> int:
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, 0, 1)))


def landlock(ruleset: bytes, paths: Iterable[tuple[int, Iterable[str]]], ports: Iterable[int]) -> None:
    """Restrict the calling thread, which can gain no privilege after. An absent path is passed over."""
    _checked("refuse new privileges", _libc.prctl(_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    rules = _checked("Landlock", _libc.syscall(_CREATE_RULESET, ruleset, len(ruleset), 0))
    try:
        for rights, allowed in paths:
            for path in allowed:
                _allow(rules, path, rights)
        for port in ports:
            rule = struct.pack("=QQ", _CONNECT_TCP, port)
            _checked("Landlock", _libc.syscall(_ADD_RULE, rules, _PORT_RULE, rule, 0))
        _checked("Landlock", _libc.syscall(_RESTRICT_SELF, rules, 0))
    finally:
        os.close(rules)


def seccomp(program: bytes, *, listen: bool = False) -> int:
    """Filter the calling thread's system calls. With `listen`, returns the descriptor that hears of them."""
    flags = (_NEW_LISTENER | _WAIT_KILLABLE) * listen
    described = ctypes.byref(_Filter(len(program) // 8, program))
    return _checked("seccomp", _libc.syscall(_SECCOMP[os.uname().machine], _SET_FILTER, flags, described))


def _allow(rules: int, path: str, rights: int) -> None:
    try:
        fd = os.open(path, os.O_PATH)
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return
    try:
        if _libc.syscall(_ADD_RULE, rules, _PATH_RULE, struct.pack("=Qi", rights, fd), 0):
            for_a_file = struct.pack("=Qi", rights & FILE_RIGHTS, fd)
            _checked(f"Landlock on {path}", _libc.syscall(_ADD_RULE, rules, _PATH_RULE, for_a_file, 0))
    finally:
        os.close(fd)


def _escaped(path: str) -> str:
    return path.replace("\\", "\\\\").replace(":", "\\:").replace(",", "\\,")


def _checked(what: str, result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{what}: {os.strerror(ctypes.get_errno())}")
    return result
