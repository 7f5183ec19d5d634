"""System-call filters, for what neither Landlock nor namespaces refuse."""

import errno
import os
import stat
import struct
from collections.abc import Iterable, Sequence
from functools import cache
from socket import AF_UNIX, SOCK_DGRAM
from typing import NamedTuple

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _NOTIFY, _REFUSE = 0x7FFF0000, 0x7FC00000, 0x50000 | errno.EPERM
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in seccomp_data; an argument takes 8 bytes
_EVERY_BIT = 0xFFFFFFFF

_X32 = 0x40000000
_IO_URING_SETUP = 425
_AF_VSOCK, _AF_SMC, _IPPROTO_SMC, _IPPROTO_MPTCP = 40, 43, 256, 262
_MSG_FASTOPEN = 0x20000000

Condition = tuple[int, int, int]


class _Calls(NamedTuple):
    """`chmods` has the position of the mode among each call's arguments."""

    architecture: int
    socket: int
    socketpair: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    prlimit: int
    chmods: dict[int, int]
    renames: tuple[int, ...]


_MACHINES = {
    "x86_64": _Calls(0xC000003E, 41, 53, 44, 46, 307, 302, {90: 1, 91: 1, 268: 2, 452: 2}, (82, 264, 316)),
    "aarch64": _Calls(0xC00000B7, 198, 199, 206, 211, 269, 261, {52: 1, 53: 2, 452: 2}, (38, 276)),
}
_CALLS = _MACHINES.get(os.uname().machine) if struct.calcsize("P") == 8 else None
AVAILABLE = _CALLS is not None


@cache
def refusals(*, unchecked_tcp: bool, unix_sockets: bool, setuid: bool) -> bytes:
    """Refuses a few calls always, and each of these that is true. Empty unless AVAILABLE."""
    if (calls := _CALLS) is None:
        return b""
    other_process = _call(calls.prlimit), _argument(0, _IF_ANY_BIT, _EVERY_BIT)
    refused = [
        # Calls that this filter could not read.
        [(_NUMBER, _IF_ANY_BIT, _X32)],
        [_call(_IO_URING_SETUP)],
        # It leads to a virtual machine's host, from any network namespace.
        [_call(calls.socket), _argument(0, _IF_EQUAL, _AF_VSOCK)],
        # Lowering another process's limits kills it as surely as a signal.
        [*other_process, _argument(2, _IF_ANY_BIT, _EVERY_BIT)],
        [*other_process, _argument(2, _IF_ANY_BIT, _EVERY_BIT, high=True)],
    ]
    if unchecked_tcp:  # Each opens a connection that Landlock does not check, on some kernels or on all.
        refused += [
            [_call(calls.socket), _argument(0, _IF_EQUAL, _AF_SMC)],
            [_call(calls.socket), _argument(2, _IF_EQUAL, _IPPROTO_SMC)],
            [_call(calls.socket), _argument(2, _IF_EQUAL, _IPPROTO_MPTCP)],
            [_call(calls.sendto), _argument(3, _IF_ANY_BIT, _MSG_FASTOPEN)],
            [_call(calls.sendmsg), _argument(2, _IF_ANY_BIT, _MSG_FASTOPEN)],
            [_call(calls.sendmmsg), _argument(3, _IF_ANY_BIT, _MSG_FASTOPEN)],
        ]
    if unix_sockets:  # One of a pair of datagram sockets can send to any address.
        refused.append([_call(calls.socket), _argument(0, _IF_EQUAL, AF_UNIX)])
        refused.append([_call(calls.socketpair), _argument(1, _IF_ANY_BIT, SOCK_DGRAM)])
    if setuid:
        refused += [
            [_call(call), _argument(at, _IF_ANY_BIT, stat.S_ISUID)] for call, at in calls.chmods.items()
        ]
    return _program(calls, refused, _REFUSE)


@cache
def renames() -> bytes:
    """Holds each rename for a listener. Empty unless AVAILABLE."""
    return _program(_CALLS, [[_call(number)] for number in _CALLS.renames], _NOTIFY) if _CALLS else b""


def _call(number: int) -> Condition:
    return _NUMBER, _IF_EQUAL, number


def _argument(index: int, test: int, value: int, *, high: bool = False) -> Condition:
    return _ARGUMENTS + 8 * index + 4 * high, test, value


def _program(calls: _Calls, rules: Iterable[Sequence[Condition]], action: int) -> bytes:
    """Takes the action on a call that meets all the conditions of any rule."""
    code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, calls.architecture), (_RETURN, 0, 0, _REFUSE)]
    for conditions in rules:
        for done, (offset, test, value) in enumerate(conditions, 1):
            to_next_rule = 2 * (len(conditions) - done) + 1
            code += [(_LOAD, 0, 0, offset), (test, 0, to_next_rule, value)]
        code.append((_RETURN, 0, 0, action))
    code.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in code)
