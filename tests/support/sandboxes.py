"""Sandboxes for tests, and ways to tell that a process has gone."""

import asyncio
import ctypes
import errno
import os
import select

import psutil
import pytest

from turnproof.sandbox.factory import available_protections, open_sandbox
from turnproof.sandbox.policy import Policy, create_folders

PIDFD_OPEN = 434


def sandbox_in(folder, name="1", **policy):
    policy = Policy(root=folder / "attempts" / name, **policy)
    create_folders(policy)
    return open_sandbox(policy)


def needs(protection):
    return pytest.mark.skipif(
        protection not in available_protections(), reason=f"This kernel cannot guard {protection}"
    )


def alive(pid):
    return psutil.pid_exists(int(pid))


def wait_until_gone(pid):
    # conda-forge's Python has no os.pidfd_open.
    if (fd := ctypes.CDLL(None, use_errno=True).syscall(PIDFD_OPEN, int(pid), 0)) < 0:
        assert ctypes.get_errno() == errno.ESRCH
        return
    assert select.select([fd], [], [], 10)[0], f"process {pid} is still running"
    os.close(fd)


class Fifo:
    """A named pipe in the workspace, over which a command and a test wait for each other."""

    def __init__(self, sandbox, name="fifo"):
        path = sandbox.policy.workspace / name
        os.mkfifo(path)
        self._file = os.fdopen(os.open(path, os.O_RDWR), "r+b", 0)

    async def hear(self):
        assert (await asyncio.to_thread(select.select, [self._file], [], [], 10))[0], "nothing was written"
        return self._file.read(4096).decode().split()

    def release(self):
        self._file.write(b"go\n")
