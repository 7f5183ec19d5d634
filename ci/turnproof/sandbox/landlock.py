"""Landlock rulesets, as strict as this kernel's ABI allows."""

import ctypes
import os
import stat
import struct
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

_CREATE_RULESET, _ADD_RULE = 444, 445
_PATH_RULE, _PORT_RULE = 1, 2

_EXECUTE, _WRITE_FILE, _READ_FILE, LIST = 1, 2, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
_TRUNCATE, _IOCTL = 1 << 14, 1 << 15
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL
READ = _EXECUTE | _READ_FILE | LIST
WRITE = ~_MAKE_DEVICE
_CONNECT_TCP, _SEND_UDP = 2, 8
_ABSTRACT_SOCKETS_AND_SIGNALS = 3

# The ABI that brought each protection, and how many file rights each ABI knows.
_PROTECTIONS = {"files": 1, "signals": 6, "ports": 4, "sockets": 9, "udp": 10}
_FILE_RIGHT_COUNTS = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}

_libc = ctypes.CDLL(None, use_errno=True)


@cache
def abi() -> int:
    """Zero where there is no Landlock."""
    return max(0, int(_libc.syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


def protections(*, network: bool = False) -> tuple[str, ...]:
    """What this machine can give. Empty where there is no Landlock."""
    waived = ("ports", "udp") if network else ()
    return tuple(name for name, since in _PROTECTIONS.items() if abi() >= since and name not in waived)


class Ruleset:
    """Refuses all that it is not told to allow. With no `ports` at all, the network is left open."""

    def __init__(self, ports: Iterable[int] | None) -> None:
        given = protections(network=ports is None)
        network = _CONNECT_TCP * ("ports" in given) | _SEND_UDP * ("udp" in given)
        scopes = _ABSTRACT_SOCKETS_AND_SIGNALS * ("signals" in given)
        self.fd = _call(_CREATE_RULESET, struct.pack("=QQQ", _known_rights(), network, scopes), 24, 0)
        for port in ports if ports and network else ():
            _call(_ADD_RULE, self.fd, _PORT_RULE, struct.pack("=QQ", _CONNECT_TCP, port), 0)

    def allow(self, paths: Iterable[Path], rights: int) -> None:
        for rule, fd in _rules(paths, rights):
            try:
                _call(_ADD_RULE, self.fd, _PATH_RULE, rule, 0)
            finally:
                os.close(fd)

    def allow_lasting(self, paths: tuple[Path, ...], rights: int) -> None:
        """For paths that every sandbox names. They are opened once, and stay open."""
        for rule in _lasting_rules(paths, rights):
            _call(_ADD_RULE, self.fd, _PATH_RULE, rule, 0)

    def close(self) -> None:
        os.close(self.fd)


@cache
def _known_rights() -> int:
    return (1 << max(count for since, count in _FILE_RIGHT_COUNTS.items() if abi() >= since)) - 1


def _rules(paths: Iterable[Path], rights: int) -> Iterator[tuple[bytes, int]]:
    for path in paths:
        try:
            fd = os.open(path, os.O_PATH)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue
        fitting = rights if stat.S_ISDIR(os.fstat(fd).st_mode) else rights & _FILE_RIGHTS
        yield struct.pack("=Qi", fitting & _known_rights(), fd), fd


@cache
def _lasting_rules(paths: tuple[Path, ...], rights: int) -> list[bytes]:
    return [rule for rule, _ in _rules(paths, rights)]


def _call(*arguments: int | bytes) -> int:
    result: int = _libc.syscall(*arguments)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"Landlock: {os.strerror(ctypes.get_errno())}")
    return result
