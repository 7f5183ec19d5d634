"""Turns SIGINT and SIGTERM into an orderly stop, so that the reports are still written."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from turnproof.errors import Exit


class Stopping:
    """`signal` is the first signal that was caught, if any was."""

    def __init__(self) -> None:
        self.signal: int | None = None
        self._reactions: list[Callable[[], object]] = []

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Only the main thread can catch signals. In any other, they are left to it."""
        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        earlier = {number: signal.signal(number, self._caught) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    @contextmanager
    def reacting(self, reaction: Callable[[], object]) -> Iterator[None]:
        """Call `reaction` on a signal during the block, or at once if there has been one."""
        self._reactions.append(reaction)
        try:
            if self.signal:
                reaction()
            yield
        finally:
            self._reactions.remove(reaction)

    def exit_code(self, unless_stopped: int) -> int:
        return Exit.SIGNAL + self.signal if self.signal else unless_stopped

    def _caught(self, number: int, _: object) -> None:
        if not self.signal:  # A terminal's Ctrl-C comes twice when nox passes it on.
            self.signal = number
            for reaction in self._reactions:
                reaction()
