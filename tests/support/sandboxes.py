"""Sandboxes for tests, and ways to tell that a process has gone."""

import asyncio
import ctypes
import errno
import os
import re
import select
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from turnproof.sandbox import landlock, namespaces
from turnproof.sandbox.factory import available_protections, open_sandbox
from turnproof.sandbox.policy import Policy, create_folders

PIDFD_OPEN = 434
ISOLATIONS = ("namespaces", "landlock")
on_old_kernels_too = pytest.mark.parametrize(
    "isolation", [*ISOLATIONS, "namespaces at ABI 7", "landlock at ABI 7"], indirect=True
)
# Runs a command where the kernel really refuses user namespaces.
WITHOUT_NAMESPACES = (
    "unshare",
    "-Ur",
    "sh",
    "-c",
    'echo 0 >/proc/sys/user/max_user_namespaces; exec "$@"',
    "sh",
)


def sandbox_in(folder, name="1", **policy):
    policy = Policy(root=folder / "attempts" / name, **policy)
    create_folders(policy)
    return open_sandbox(policy)


def needs(protection):
    return pytest.mark.skipif(
        protection not in available_protections(), reason=f"This kernel cannot guard {protection}"
    )


def alive(pid, confined=True):
    """`pid` is as the process itself knows it. What is in a PID namespace stays under this process."""
    if not (confined and namespaces.available()):
        return psutil.pid_exists(int(pid))
    for process in psutil.Process().children(recursive=True):
        with suppress(OSError):
            pids = re.search(r"NSpid:(.*)", Path(f"/proc/{process.pid}/status").read_text())[1].split()
            if pids[1:] and int(pids[-1]) == int(pid):
                return True
    return False


def running(word):
    """The processes under this one that have the word among their arguments."""
    found = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            found += [process] * (word in process.cmdline())
    return found


def isolate(kind, monkeypatch):
    """One of ISOLATIONS, for the sandboxes of this process. ABI 7 is that of GitHub's runners."""
    if not landlock.abi() or (kind.startswith("namespaces") and not namespaces.available()):
        pytest.skip(f"This machine has no {kind}")
    if kind.startswith("landlock"):
        monkeypatch.setattr(namespaces, "refusal", lambda: "as a test asks")
    if kind.endswith("ABI 7"):
        monkeypatch.setattr(landlock, "abi", lambda abi=landlock.abi(): min(abi, 7))  # noqa: B008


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
