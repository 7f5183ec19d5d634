"""Starts one attempt's processes, for turnproof and for any server of the attempt's that joins it.

A confinement is set up once, on a thread of its own, and the processes that the thread starts inherit it.
"""

import os
import select
import signal
import socket
from queue import SimpleQueue
from subprocess import DEVNULL, Popen

from turnproof.sandbox.launcher import kernel, namespaces, renames, threads, view
from turnproof.sandbox.launcher.children import ADOPTS, Children
from turnproof.sandbox.launcher.loopback import Loopback
from turnproof.sandbox.launcher.messages import (
    Confinement,
    End,
    MountOverlay,
    Request,
    Signal,
    Spawn,
    Supervise,
    Try,
    answer,
    receive,
)

CANNOT_RUN = 126  # as a shell exits


class Supervisor:
    """`guard` is the pid, as turnproof knows it, of a process that shares the supervisor's mounts."""

    def __init__(self, request: Supervise, guard: str) -> None:
        self._guard = guard
        self._children = Children()
        self._confined: dict[Confinement, threads.HelperThread] = {}
        self._tags: dict[socket.socket, list[int]] = {}  # For each connection, what it has started.
        self._listener = _listening(request.address) if request.address else None
        if request.namespaces:
            namespaces.mount_own_files()
        if ADOPTS:
            kernel.adopt_orphans()
            kernel.forbid_tracing()  # Landlock would let a process trace the thread that started it.
        self._loopback = Loopback() if request.own_loopback else None

    def serve(self, owner: socket.socket) -> None:
        """When a connection closes, what it started is ended. When the owner's does, everything is."""
        woken, wake = socket.socketpair()
        wake.setblocking(False)
        signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._tags[owner] = []
        while owner in self._tags or self._children.endings:
            sources = [woken, *self._tags, *filter(None, [self._listener])]
            # A traced process dies without a SIGCHLD, so an open ending also looks again by itself.
            for ready in select.select(sources, [], [], 0.05 if self._children.endings else None)[0]:
                if ready is woken:
                    woken.recv(4096)
                elif ready is self._listener:
                    self._tags[ready.accept()[0]] = []
                else:
                    self._serve_one(ready)
            self._children.advance()

    def _serve_one(self, connection: socket.socket) -> None:
        try:
            request, fds = receive(connection)
        except EOFError:
            self._children.end(self._tags.pop(connection))
            connection.close()
            return
        try:
            self._carry_out(request, fds, self._tags[connection])
        except (OSError, RuntimeError) as error:
            answer(fds[0], f"failed {error}")
        for fd in fds:
            os.close(fd)

    def _carry_out(self, request: Request | None, fds: list[int], tags: list[int]) -> None:
        match request:
            case Spawn():
                tags.append(request.tag)
                self._spawn(request, *fds)
            case Signal():
                self._children.signal(request.tag, request.number)
            case End():
                self._children.end(request.tags, fds[0])
            case MountOverlay():
                threads.HelperThread().call(lambda: os.close(kernel.seccomp(request.renames, listen=True)))
                kernel.mount_overlay(request.target, [request.lower], request.upper, request.work)
                answer(fds[0], f"mounted {self._guard}")
            case Try():
                self._thread_for(request.confinement)
                answer(fds[0], "confined 1")

    def _spawn(self, request: Spawn, answers: int, stdout: int, stderr: int, stdin: int = DEVNULL) -> None:
        def popen() -> Popen[bytes]:
            return Popen(
                request.argv,
                executable=request.program,
                stdin=stdin,
                stdout=stdout,
                stderr=stderr,
                cwd=request.cwd,
                env=request.env,
                start_new_session=True,
            )

        if self._loopback:
            self._loopback.forward(request.forwarded_ports)
        thread = self._thread_for(request.confinement) if request.confinement else None
        try:
            self._children.start(request.tag, answers, lambda: thread.call(popen) if thread else popen())
        except (OSError, ValueError) as error:
            # Only an error that names a file came from the program. Any other is a want of resources.
            if isinstance(error, OSError) and not error.filename:
                raise
            answer(stderr, f"cannot run {request.program}: {error}")
            answer(answers, f"started 0\nexited {CANNOT_RUN}\nalone")

    def _thread_for(self, confinement: Confinement) -> threads.HelperThread:
        if confinement not in self._confined:
            thread = threads.HelperThread()
            thread.call(lambda: _confine(confinement))
            self._confined[confinement] = thread
        return self._confined[confinement]


def _confine(confinement: Confinement) -> None:
    """Confine the calling thread."""
    if confinement.view:
        view.enter(confinement.view)
    kernel.landlock(confinement.ruleset, confinement.paths, confinement.ports)
    if confinement.renames:
        listeners: SimpleQueue[int] = SimpleQueue()
        threads.start(renames.serve, listeners)  # First, so that its own renames are not held.
        listeners.put(kernel.seccomp(confinement.renames, listen=True))
    kernel.drop_capabilities()
    if confinement.seccomp:
        kernel.seccomp(confinement.seccomp)


def _listening(address: str) -> socket.socket:
    os.chdir(os.path.dirname(address))  # A socket's path may have only about a hundred characters.
    return socket.create_server(os.path.basename(address), family=socket.AF_UNIX)
