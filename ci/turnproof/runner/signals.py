"""Turns SIGINT and SIGTERM into an orderly stop, so that the reports are still written."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

from turnproof.errors import Exit


class Signals:
    """Catches both signals while it is entered. `caught` is the number of the first."""

    def __init__(self) -> None:
        self.caught: int | None = None
        self._stop: Callable[[], object] | None = None

    def __enter__(self) -> Self:
        # Only the main thread can set handlers. In any other, the caller's own stay.
        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        self._earlier = {number: signal.signal(number, self._catch) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    @contextmanager
    def calling(self, stop: Callable[[], object]) -> Iterator[None]:
        """Call `stop` if a signal comes during the block, or at once if one has come."""
        self._stop = stop
        try:
            if self.caught:
                stop()
            yield
        finally:
            self._stop = None

    def exit_code(self, unless_stopped: int) -> int:
        return Exit.SIGNAL + self.caught if self.caught else unless_stopped

    def _catch(self, number: int, _: object) -> None:
        if not self.caught:  # A terminal's Ctrl-C comes twice when nox passes it on.
            self.caught = number
            if self._stop:
                self._stop()
