"""A thread that does work for others. Linux gives each thread its own namespaces, rights and filters."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Thread
from typing import Any


def start(work: Callable[..., object], *arguments: object) -> None:
    Thread(target=work, args=arguments, daemon=True).start()


class HelperThread:
    """It starts with the namespaces and rights that its creator has at this moment."""

    def __init__(self) -> None:
        self._calls: SimpleQueue[tuple[Callable[[], Any], SimpleQueue[Any]]] = SimpleQueue()
        start(self._serve)

    def call[T](self, work: Callable[[], T]) -> T:
        """Wait for the thread to do the work, and return or raise as it did."""
        results: SimpleQueue[T | Exception] = SimpleQueue()
        self._calls.put((work, results))
        if isinstance(result := results.get(), Exception):
            raise result
        return result

    def _serve(self) -> None:
        while True:
            work, results = self._calls.get()
            try:
                results.put(work())
            except Exception as error:
                results.put(error)
