"""What turnproof asks of the launcher and of a supervisor.

A request is a length, with descriptors attached, and a pickle. A supervisor writes its answers to the first
descriptor, a line each. Any request may be answered with "failed REASON".
"""

import os
import pickle
import socket
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

TAG = 10  # RLIMIT_LOCKS, which Linux inherits, reports and does not enforce
_LENGTH_BYTES = 4
_MOST_DESCRIPTORS = 4


class Supervise(NamedTuple):
    """Start a supervisor that lives as long as the attached socket. Others can join it at `address`."""

    namespaces: bool
    own_loopback: bool
    address: str | None


class RemoveAtExit(NamedTuple):
    """Have the launcher remove a folder once turnproof has gone, even if it was killed."""

    folder: str


class View(NamedTuple):
    """The files that processes see. `folders` are written, and are given as (real path, path in the view).

    `links` are (link, target). With `cover_sockets`, no Unix socket in `readable` can be connected to.
    `covers` are (file, the file that it is shown in place of). Each of `expected` is an empty folder,
    unless it is shown anyway.
    """

    folders: tuple[tuple[str, str], ...]
    readable: tuple[str, ...]
    links: tuple[tuple[str, str], ...]
    cover_sockets: bool
    covers: tuple[tuple[str, str], ...] = ()
    expected: tuple[str, ...] = ()


class Confinement(NamedTuple):
    """Commands with equal confinements can see and signal each other. `name` keeps two of them apart.

    `ruleset` says what Landlock refuses, unless `paths`, by their rights, or `ports` allow it. `renames` is a
    second seccomp filter, for a view that has an overlay.
    """

    name: str
    view: View | None
    ruleset: bytes
    paths: tuple[tuple[int, tuple[str, ...]], ...]
    ports: tuple[int, ...]
    seccomp: bytes
    renames: bytes


class Spawn(NamedTuple):
    """Descriptors: the answers, stdout, stderr, and stdin if there is one.

    Answers: "started PID", then "exited CODE", with "alone" if it left no descendant.
    """

    tag: int
    program: str
    argv: list[str]
    env: dict[str, str]
    cwd: str
    confinement: Confinement | None
    forwarded_ports: tuple[int, ...]


class Signal(NamedTuple):
    tag: int
    number: int


class End(NamedTuple):
    """End the processes with these tags, and their descendants. Answer: "ended DESCENDANTS"."""

    tags: list[int]


class MountOverlay(NamedTuple):
    """Answer: "mounted PID", for a process whose root folder shows the mount."""

    lower: str
    upper: str
    work: str
    target: str
    renames: bytes


class Try(NamedTuple):
    """Set a confinement up, and run nothing. Answer: "confined 1"."""

    confinement: Confinement


Request = Supervise | RemoveAtExit | Spawn | Signal | End | MountOverlay | Try


def send(connection: socket.socket, request: Request, fds: Sequence[int] = ()) -> None:
    body = pickle.dumps(request)
    message = len(body).to_bytes(_LENGTH_BYTES) + body
    if (sent := socket.send_fds(connection, [message], fds)) < len(message):
        connection.sendall(message[sent:])


def receive(connection: socket.socket) -> tuple[Request | None, list[int]]:
    """Raises EOFError when the other side has gone. None if there was no room for its descriptors."""
    try:
        header, fds, flags, _ = socket.recv_fds(connection, _LENGTH_BYTES, _MOST_DESCRIPTORS)
        length, body = int.from_bytes(header), b""
        while len(body) < length and (more := connection.recv(length - len(body), socket.MSG_WAITALL)):
            body += more
    except ConnectionError:
        raise EOFError from None
    if not header or len(body) < length:
        raise EOFError
    for fd in fds:
        os.set_inheritable(fd, False)
    return None if flags & socket.MSG_CTRUNC else pickle.loads(body), fds


def answer(fd: int, text: str) -> None:
    with suppress(BrokenPipeError):
        os.write(fd, f"{text}\n".encode(errors="replace"))
