"""turnproof's side of the launcher: start a tagged process, signal it, end all that have a tag.

Each request is answered on a pipe of its own, so one launcher serves any number of event loops and threads.
"""

import asyncio
import atexit
import marshal
import os
import resource
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from turnproof.errors import Fault
from turnproof.sandbox import launcher, seccomp

_CHUNK = 65536
_FULLEST_PIPE = 1 << 20


class Pipe:
    """A pipe whose bytes go to `receive` as they arrive, and then b"". The caller closes `inlet`."""

    def __init__(self, receive: Callable[[bytes], None]) -> None:
        self._receive = receive
        self._outlet, self.inlet = os.pipe()
        self._loop = asyncio.get_running_loop()
        self._open = True
        os.set_blocking(self._outlet, False)
        self._loop.add_reader(self._outlet, self._read)

    def drain(self) -> None:
        """Take what has been written so far, without waiting for a writer that keeps the pipe open."""
        for _ in range(_FULLEST_PIPE // _CHUNK):
            if not (self._open and self._read()):
                return

    def close(self) -> None:
        if self._open:
            self._open = False
            self._loop.remove_reader(self._outlet)
            os.close(self._outlet)

    def _read(self) -> bool:
        try:
            data = os.read(self._outlet, _CHUNK)
        except BlockingIOError:
            return False
        if not data:
            self.close()
        self._receive(data)
        return True


class _Connection:
    """This process's launcher. It is started on first use, and again if something has killed it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)
        os.register_at_fork(after_in_child=self._disown)

    def start(self) -> socket.socket:
        with self._lock:
            if self._running is None or self._running[0].poll() is not None:
                self._stop()
                ours, theirs = socket.socketpair()
                arguments = str(theirs.fileno()), seccomp.program().hex()
                with theirs:
                    process = subprocess.Popen(
                        [sys.executable, "-I", "-S", "-X", "utf8", launcher.__file__, *arguments],
                        stdin=subprocess.DEVNULL,
                        stdout=subprocess.DEVNULL,
                        pass_fds=[theirs.fileno()],
                        cwd="/",
                        env={name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ},
                        start_new_session=True,
                    )
                self._running = process, ours
            return self._running[1]

    def send(self, request: tuple[Any, ...], fds: Sequence[int] = ()) -> None:
        body = marshal.dumps(request)
        message = len(body).to_bytes(launcher.LENGTH_BYTES) + body
        control = self.start()
        # If the launcher has just died, the answers' pipe closes, and that is what gets reported.
        with self._lock, suppress(ConnectionError):
            sent = socket.send_fds(control, [message], fds)
            if sent < len(message):
                control.sendall(message[sent:])

    def _disown(self) -> None:
        """After a fork, the child needs a launcher of its own, which ends its processes if it dies."""
        if self._running:
            process, control = self._running
            control.close()
            process.poll()  # Popen learns that this is not its child, and so gives no ResourceWarning.
        self._running = None

    def _stop(self) -> None:
        if self._running:
            process, control = self._running
            control.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(2)


@cache
def _connection() -> _Connection:
    return _Connection()


def start_launcher() -> None:
    """Start the launcher now, so that it is ready by the first command."""
    _connection().start()


class _Request:
    """Sends a request, and collects the launcher's answers to it."""

    def __init__(self, request: tuple[Any, ...], fds: Sequence[int] = ()) -> None:
        self._answers: dict[str, str] = {}
        self._changed = asyncio.Event()
        self._over = False
        self._pipe = Pipe(self._receive)
        try:
            _connection().send(request, [self._pipe.inlet, *fds])
        finally:
            os.close(self._pipe.inlet)

    def _receive(self, data: bytes) -> None:
        for line in data.decode().splitlines():
            kind, _, value = line.partition(" ")
            self._answers[kind] = value
        if not data or self._answers.keys() - {"started"}:
            self._over = True
            self._pipe.close()
        self._changed.set()

    def has_answer(self, kind: str) -> bool:
        return kind in self._answers

    def running(self) -> int | None:
        self._pipe.drain()
        return int(self._answers["started"]) if "started" in self._answers and not self._over else None

    async def number(self, kind: str) -> int:
        while kind not in self._answers and not self._over:
            self._changed.clear()
            await self._changed.wait()
        if "failed" in self._answers:
            raise Fault(
                "harness", f"A process could not be started in the sandbox: {self._answers['failed']}"
            )
        if kind not in self._answers:
            raise Fault("harness", "The launcher did not answer: it was killed, or is out of descriptors.")
        return int(self._answers[kind])


class Child:
    """A process of the launcher's. `fds` are its three streams, then the ruleset if it is confined."""

    def __init__(
        self, program: str, argv: Sequence[str], env: Mapping[str, str], cwd: Path, fds: Sequence[int]
    ) -> None:
        self.tag = _new_tag()
        self._request = _Request(("spawn", self.tag, program, list(argv), dict(env), str(cwd)), fds)

    async def pid(self) -> int:
        return await self._request.number("started")

    async def wait(self) -> int:
        return await self._request.number("exited")

    @property
    def gone(self) -> bool:
        """Whether it has exited and left no descendant."""
        return self._request.has_answer("alone")

    def signal(self, number: int) -> None:
        _connection().send(("signal", self.tag, int(number)))

    def end_attached(self) -> int:
        """Where orphans cannot be adopted, end the descendants that can still be traced to this process."""
        import psutil  # Only macOS needs it.

        ended = 0
        with suppress(psutil.Error):
            pid = self._request.running()
            for descendant in psutil.Process(pid).children(recursive=True) if pid else ():
                with suppress(psutil.Error):
                    descendant.kill()
                    ended += 1
        return ended


async def end(children: Sequence[Child]) -> int:
    """End these processes and all that descend from them. Returns the number of descendants."""
    if not (children := [child for child in children if not child.gone]):
        return 0
    strays = 0 if launcher.ADOPTS else sum(child.end_attached() for child in children)
    return strays + await _Request(("end", [child.tag for child in children])).number("ended")


def _new_tag() -> int:
    # A limit can only be lowered, so a nested launcher's tags lie below its own.
    inherited = resource.getrlimit(launcher.TAG)[1] if sys.platform == "linux" else -1
    ceiling = inherited if inherited > 0 else 1 << 62
    return ceiling - 1 - int.from_bytes(os.urandom(8)) % (ceiling // 2)
