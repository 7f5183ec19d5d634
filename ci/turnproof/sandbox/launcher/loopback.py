"""An attempt's own loopback, on which chosen ports lead to the same ports of the machine's."""

import os
import socket
from collections.abc import Iterable
from contextlib import suppress

from turnproof.sandbox.launcher import kernel, threads

_HOST = "127.0.0.1"


class Loopback:
    """The calling thread moves to the new network, with all that it starts from now on."""

    def __init__(self) -> None:
        self._outside = threads.HelperThread()
        self._forwarded: set[int] = set()
        os.unshare(os.CLONE_NEWNET)
        kernel.raise_loopback()

    def forward(self, ports: Iterable[int]) -> None:
        for port in set(ports) - self._forwarded:
            threads.start(self._accept, socket.create_server((_HOST, port)), port)
            self._forwarded.add(port)

    def _accept(self, listener: socket.socket, port: int) -> None:
        while True:
            with suppress(OSError):
                threads.start(self._connect, listener.accept()[0], port)

    def _connect(self, inner: socket.socket, port: int) -> None:
        with suppress(OSError):
            outer = self._outside.call(socket.socket)
            outer.connect((_HOST, port))
            threads.start(_copy, outer, inner)
            _copy(inner, outer)


def _copy(source: socket.socket, target: socket.socket) -> None:
    """The sockets close once both directions have let go of them."""
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)
