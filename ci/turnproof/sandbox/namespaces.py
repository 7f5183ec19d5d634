"""Whether this machine gives an attempt namespaces of its own, and what to do if it does not."""

import os
from contextlib import closing
from functools import cache
from pathlib import Path

from turnproof.sandbox import landlock
from turnproof.sandbox.connections import Connection, launcher
from turnproof.sandbox.launcher.messages import Confinement, Supervise, Try, View
from turnproof.sandbox.launcher.namespaces import SHARED_MEMORY

_FIXES = {
    "kernel/apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel/unprivileged_userns_clone": ("0", "1"),
    "user/max_user_namespaces": ("0", "15000"),
}


def available() -> bool:
    return bool(landlock.abi()) and not refusal()


def shortfall() -> str | None:
    """What is missing where there is Landlock alone, and the fix."""
    if not landlock.abi() or not refusal():
        return None
    return (
        f"User namespaces are refused here ({refusal()}), so the sandbox is Landlock alone. An agent has no "
        "loopback, /tmp, /dev/shm or ptys of its own, and can change the mode and times of your files. "
        f"Attempts that have `prepare` run one at a time. {_fix()}"
    )


@cache
def refusal() -> str:
    """Empty if the whole set-up works. Ubuntu allows its first step, and refuses a later one."""
    view = View(((SHARED_MEMORY, "/tmp"),), ("/usr", "/proc"), (), cover_sockets=False)
    ruleset = landlock.ruleset(network=False, abstract_sockets=False, signals=False)
    outlet, inlet = os.pipe()
    with closing(Connection(launcher().start_supervisor(Supervise(True, True, None)))) as supervisor:
        supervisor.send(Try(Confinement("", view, ruleset, (), (), b"", b"")), [inlet])
        os.close(inlet)
        with os.fdopen(outlet) as answers:
            kind, _, reason = answers.readline().strip().partition(" ")
    return "" if kind == "confined" else reason or "the trial was killed"


def _fix() -> str:
    for name, (refusing, allowing) in _FIXES.items():
        setting = Path("/proc/sys", name)
        if os.access(setting, os.R_OK) and setting.read_text().strip() == refusing:
            return f"Run `sudo sysctl -w {name.replace('/', '.')}={allowing}`."
    return (
        "On Ubuntu, run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`. Start a Docker "
        "container with `--security-opt` seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
    )
