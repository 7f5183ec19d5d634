"""An attempt's namespaces: its own users, mounts, process ids and shared memory."""

import os

from turnproof.sandbox.launcher import kernel

SHARED_MEMORY = "/dev/pts"
"""Where the attempt's /dev/shm is kept for its views. The real /dev/shm may hold the attempt's folders."""


def create() -> None:
    """The user stays the same user. The next child is the first process of the new PID namespace."""
    user, group = os.geteuid(), os.getegid()
    os.unshare(os.CLONE_NEWUSER | os.CLONE_NEWNS | os.CLONE_NEWPID | os.CLONE_NEWIPC)
    for name, text in (
        ("setgroups", "deny"),
        ("uid_map", f"{user} {user} 1"),
        ("gid_map", f"{group} {group} 1"),
    ):
        with open(f"/proc/self/{name}", "wb", buffering=0) as file:
            file.write(text.encode())


def mount_own_files() -> None:
    """Call it in that first process."""
    kernel.make_mounts_private()
    kernel.mount("proc", "/proc")
    kernel.mount("tmpfs", SHARED_MEMORY, "mode=1777")
