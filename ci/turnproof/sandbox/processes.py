"""turnproof's side of a supervisor's requests: start a tagged process, signal it, end all that have a tag."""

import asyncio
import os
import resource
from collections.abc import Callable, Sequence
from contextlib import suppress

from turnproof.errors import Fault
from turnproof.sandbox.connections import Connection
from turnproof.sandbox.launcher import children, messages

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


class Answers:
    """Sends a request, and collects the supervisor's answers to it."""

    def __init__(self, supervisor: Connection, request: messages.Request, fds: Sequence[int] = ()) -> None:
        self._answers: dict[str, str] = {}
        self._changed = asyncio.Event()
        self._over = False
        self._pipe = Pipe(self._receive)
        try:
            supervisor.send(request, [self._pipe.inlet, *fds])  # If it has died, the pipe closes unanswered.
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
        """The pid of the process that the request started, unless that has ended."""
        self._pipe.drain()
        return int(self._answers["started"]) if "started" in self._answers and not self._over else None

    async def number(self, kind: str) -> int:
        """Wait for the answer of this kind, and return its number. Raises Fault if it will not come."""
        while kind not in self._answers and not self._over:
            self._changed.clear()
            await self._changed.wait()
        if "failed" in self._answers:
            raise Fault(
                "harness", f"A process could not be started in the sandbox: {self._answers['failed']}"
            )
        if kind not in self._answers:
            raise Fault(
                "harness", "The sandbox's supervisor did not answer: it was killed, or is out of descriptors."
            )
        return int(self._answers[kind])


class Child:
    """A process of a supervisor's. `streams` are its stdout and stderr, and then its stdin if it has one."""

    def __init__(self, supervisor: Connection, request: messages.Spawn, streams: Sequence[int]) -> None:
        self.tag = request.tag
        self.supervisor = supervisor
        self._request = Answers(supervisor, request, streams)

    async def pid(self) -> int:
        return await self._request.number("started")

    async def wait(self) -> int:
        return await self._request.number("exited")

    @property
    def gone(self) -> bool:
        """Whether it has exited and left no descendant."""
        return self._request.has_answer("alone")

    def signal(self, number: int) -> None:
        self.supervisor.send(messages.Signal(self.tag, int(number)))

    def end_attached(self) -> int:
        """Where orphans cannot be adopted, end the descendants that can still be traced to this process."""
        import psutil  # Only macOS needs it.

        if not (pid := self._request.running()):
            return 0
        ended = 0
        with suppress(psutil.Error):
            for descendant in psutil.Process(pid).children(recursive=True):
                with suppress(psutil.Error):
                    descendant.kill()
                    ended += 1
        return ended


async def end(started: Sequence[Child]) -> int:
    """End these processes of one supervisor and their descendants. Returns the number of descendants."""
    if not (left := [child for child in started if not child.gone]):
        return 0
    strays = 0 if children.ADOPTS else sum(child.end_attached() for child in left)
    request = messages.End([child.tag for child in left])
    return strays + await Answers(left[0].supervisor, request).number("ended")


def new_tag() -> int:
    highest = resource.getrlimit(messages.TAG)[1] if children.ADOPTS else -1
    return int.from_bytes(os.urandom(8)) % (highest if highest > 0 else 1 << 62)
