"""turnproof's connections to the launcher, and to the supervisor of each attempt."""

import atexit
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from turnproof.sandbox.launcher import messages
from turnproof.sandbox.policy import Policy

_START = "import sys; sys.path.append({!r}); from turnproof.sandbox.launcher.main import main; main({})"


class Connection:
    """Each request is answered on a pipe of its own, so this serves any number of event loops and threads.

    If `control` is a function, the first request calls it. So an attempt with no process has no supervisor.
    """

    def __init__(self, control: socket.socket | Callable[[], socket.socket]) -> None:
        self._control = control
        self._lock = threading.Lock()

    def send(self, request: messages.Request, fds: Sequence[int] = ()) -> bool:
        """False if the other side has died."""
        with self._lock, suppress(ConnectionError):
            if not isinstance(self._control, socket.socket):
                self._control = self._control()
            messages.send(self._control, request, fds)
            return True
        return False

    def close(self) -> None:
        if isinstance(self._control, socket.socket):
            self._control.close()
        self._control = _closed


def _closed() -> socket.socket:
    raise BrokenPipeError


class Launcher:
    """It is started again if something has killed it. A forked process shares its parent's."""

    def __init__(self) -> None:
        self._removals: list[messages.RemoveAtExit] = []
        self._start()
        atexit.register(self._stop)

    def remove_at_exit(self, folder: Path) -> None:
        self._send(removal := messages.RemoveAtExit(str(folder)))
        self._removals.append(removal)

    def start_supervisor(self, request: messages.Supervise) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs:
            self._send(request, [theirs.fileno()])
        return ours

    def _send(self, request: messages.Request, fds: Sequence[int] = ()) -> None:
        if not self._connection.send(request, fds):
            self._stop()
            self._start()
            for removal in self._removals:
                self._connection.send(removal)
            self._connection.send(request, fds)

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        code = _START.format(str(Path(__file__).parents[2]), theirs.fileno())
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", code],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                cwd="/",
                env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                start_new_session=True,
            )
        self._connection = Connection(ours)

    def _stop(self) -> None:
        self._connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)


@cache
def launcher() -> Launcher:
    return Launcher()


_open: dict[object, tuple[Connection, int]] = {}  # with the number of its users
_opening = threading.Lock()


@contextmanager
def supervisor_of(policy: Policy, *, namespaces: bool) -> Iterator[Connection]:
    """The sandboxes of one root share a supervisor, which ends when the last of them lets go."""
    key = policy.root, namespaces, policy.network
    with _opening:
        connection, users = _open.get(key) or (_connect(policy, namespaces), 0)
        _open[key] = connection, users + 1
    try:
        yield connection
    finally:
        with _opening:
            if users := _open.pop(key)[1] - 1:
                _open[key] = connection, users
            else:
                connection.close()


def _connect(policy: Policy, namespaces: bool) -> Connection:
    address = policy.address
    request = messages.Supervise(
        namespaces, namespaces and not policy.network, str(address) if address else None
    )
    if not address:
        return Connection(lambda: launcher().start_supervisor(request))
    return Connection(_join(address) if address.exists() else launcher().start_supervisor(request))


def _join(address: Path) -> socket.socket:
    joining, folder = socket.socket(socket.AF_UNIX), os.open(address.parent, os.O_RDONLY)
    try:  # By way of its folder, since a socket's path may have only about a hundred characters.
        joining.connect(f"/proc/self/fd/{folder}/{address.name}")
    finally:
        os.close(folder)
    return joining
