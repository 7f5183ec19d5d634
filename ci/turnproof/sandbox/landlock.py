"""Landlock's rights, and what this kernel's ABI can refuse."""

import struct
import sys
from functools import cache

from turnproof.sandbox.launcher import kernel

_EXECUTE, _READ_FILE, LIST = 1, 4, 8
_MAKE_DEVICE = 1 << 6 | 1 << 11
READ = _EXECUTE | _READ_FILE | LIST
_CONNECT_TCP, _SEND_UDP = 2, 8
_ABSTRACT_SOCKETS, _SIGNALS = 1, 2

# The ABI that brought each protection, and how many file rights each ABI knows.
PROTECTIONS = {"files": 1, "signals": 6, "ports": 4, "sockets": 9, "udp": 10}
_FILE_RIGHT_COUNTS = {1: 13, 2: 14, 3: 15, 5: 16, 9: 17}


@cache
def abi() -> int:
    """Zero where there is no Landlock."""
    return kernel.landlock_abi() if sys.platform == "linux" else 0


def has(protection: str) -> bool:
    return abi() >= PROTECTIONS[protection]


def write_rights() -> int:
    return _known_rights() & ~_MAKE_DEVICE


def ruleset(*, network: bool, abstract_sockets: bool, signals: bool) -> bytes:
    """Refuses access to files, and each of these that is true, as far as the kernel can."""
    refused = (_CONNECT_TCP * has("ports") | _SEND_UDP * has("udp")) * network
    scopes = (_ABSTRACT_SOCKETS * abstract_sockets | _SIGNALS * signals) * has("signals")
    return struct.pack("=QQQ", _known_rights(), refused, scopes)


def _known_rights() -> int:
    return (1 << max(count for since, count in _FILE_RIGHT_COUNTS.items() if abi() >= since)) - 1
