"""The launcher's loop, and the guard that it forks for each supervisor."""

import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from turnproof.sandbox.launcher import kernel, namespaces
from turnproof.sandbox.launcher.children import ADOPTS, end_orphans
from turnproof.sandbox.launcher.messages import RemoveAtExit, Supervise, answer, receive
from turnproof.sandbox.launcher.supervisor import Supervisor


def main(fd: int) -> None:
    """Serve until turnproof has gone, and all that it started has ended."""
    control, folders = socket.socket(fileno=fd), []
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The kernel then reaps the guards.
    with suppress(EOFError):
        while True:
            request, fds = receive(control)
            if isinstance(request, RemoveAtExit):
                folders.append(request.folder)
            elif isinstance(request, Supervise):
                with suppress(OSError):  # turnproof sees the supervisor's socket close.
                    _fork(_guard, request, fds[0], control)
            for attached in fds:
                os.close(attached)
    with suppress(ChildProcessError):
        os.wait()
    if left := [folder for folder in folders if os.path.lexists(folder)]:
        os.execv("/bin/sh", ["sh", "-c", 'chmod -R u+rwX "$@"; rm -rf "$@"', "sh", *left])
    os._exit(0)


def _guard(request: Supervise, fd: int, launchers: socket.socket) -> None:
    launchers.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    control, guard = socket.socket(fileno=fd), ""
    try:
        if request.namespaces:
            guard = os.readlink("/proc/self")
            namespaces.create()
        elif ADOPTS:
            kernel.adopt_orphans()
        supervisor = _fork(_supervise, request, control, guard)
    except OSError as error:
        _refuse(control, error)
        return
    control.close()
    os.waitpid(supervisor, 0)
    if ADOPTS and not request.namespaces:  # A PID namespace ends with its first process.
        end_orphans()


def _supervise(request: Supervise, control: socket.socket, guard: str) -> None:
    try:
        supervisor = Supervisor(request, guard)
    except OSError as error:
        _refuse(control, error)
    else:
        supervisor.serve(control)


def _refuse(control: socket.socket, error: OSError) -> None:
    """Stand in for a supervisor that could not be set up: answer every request with the error."""
    with suppress(EOFError):
        while True:
            for index, fd in enumerate(receive(control)[1]):
                if index == 0:
                    answer(fd, f"failed {error}")
                os.close(fd)


def _fork(work: Callable[..., None], *arguments: object) -> int:
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
    finally:
        os._exit(0)
