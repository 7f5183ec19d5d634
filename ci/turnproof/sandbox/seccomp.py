"""A system-call filter for the ways round Landlock's rules on ports and signals."""

import errno
import os
import struct
from typing import NamedTuple

_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x50000 | errno.EPERM
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16  # offsets in seccomp_data; an argument takes 8 bytes
_EVERY_BIT = 0xFFFFFFFF

_X32 = 0x40000000
_IO_URING_SETUP = 425
_AF_SMC, _IPPROTO_SMC, _IPPROTO_MPTCP = 43, 256, 262
_MSG_FASTOPEN = 0x20000000


class _Calls(NamedTuple):
    architecture: int
    socket: int
    sendto: int
    sendmsg: int
    sendmmsg: int
    prlimit: int


_MACHINES = {
    "x86_64": _Calls(0xC000003E, 41, 44, 46, 307, 302),
    "aarch64": _Calls(0xC00000B7, 198, 206, 211, 269, 261),
}


def program() -> bytes:
    """Empty on a machine whose call numbers are not known."""
    calls = _MACHINES.get(os.uname().machine) if struct.calcsize("P") == 8 else None
    if calls is None:
        return b""

    def call(number: int) -> tuple[int, int, int]:
        return _NUMBER, _IF_EQUAL, number

    def argument(index: int, test: int, value: int, *, high: bool = False) -> tuple[int, int, int]:
        return _ARGUMENTS + 8 * index + 4 * high, test, value

    other_process = call(calls.prlimit), argument(0, _IF_ANY_BIT, _EVERY_BIT)
    refusals = (
        # Calls that this filter could not read.
        [(_NUMBER, _IF_ANY_BIT, _X32)],
        [call(_IO_URING_SETUP)],
        # Each of these opens a TCP connection that Landlock does not check, on some kernels or on all.
        [call(calls.socket), argument(0, _IF_EQUAL, _AF_SMC)],
        [call(calls.socket), argument(2, _IF_EQUAL, _IPPROTO_SMC)],
        [call(calls.socket), argument(2, _IF_EQUAL, _IPPROTO_MPTCP)],
        [call(calls.sendto), argument(3, _IF_ANY_BIT, _MSG_FASTOPEN)],
        [call(calls.sendmsg), argument(2, _IF_ANY_BIT, _MSG_FASTOPEN)],
        [call(calls.sendmmsg), argument(3, _IF_ANY_BIT, _MSG_FASTOPEN)],
        # Lowering another process's limits kills it as surely as a signal.
        [*other_process, argument(2, _IF_ANY_BIT, _EVERY_BIT)],
        [*other_process, argument(2, _IF_ANY_BIT, _EVERY_BIT, high=True)],
    )
    code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, calls.architecture), (_RETURN, 0, 0, _REFUSE)]
    for conditions in refusals:
        for done, (offset, test, value) in enumerate(conditions, 1):
            to_next_refusal = 2 * (len(conditions) - done) + 1
            code += [(_LOAD, 0, 0, offset), (test, 0, to_next_refusal, value)]
        code.append((_RETURN, 0, 0, _REFUSE))
    code.append((_RETURN, 0, 0, _ALLOW))
    return b"".join(struct.pack("=HBBI", *instruction) for instruction in code)
