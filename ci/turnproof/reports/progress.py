"""The live line on a terminal."""

import os
import shutil
from typing import TextIO

import click
from tqdm import tqdm

_LINE = "{n}/{total} {bar:20} {desc}"


class _Bar(tqdm):  # type: ignore[type-arg]
    monitor_interval = 0  # Beside its thread, the pool could not fork.


class Progress:
    def __init__(self, stream: TextIO, total: int) -> None:
        self._stream, size = stream, shutil.get_terminal_size()
        self._bar = _Bar(
            total=total, file=stream, bar_format=_LINE, leave=False, ncols=size.columns, nrows=size.lines
        )

    def update(self, finished: int, total: int, oldest: str, running: int) -> None:
        others = f" and {running - 1} more" if running > 1 else ""
        self._bar.n, self._bar.total = finished, total
        self._bar.set_description_str(oldest + others)

    def print(self, text: str, label: str = "", colour: str = "") -> None:
        coloured = colour and not os.environ.get("NO_COLOR")
        self._bar.write(
            (click.style(label, fg=colour, bold=True) if coloured else label) + text, self._stream
        )

    def stop(self) -> None:
        self._bar.close()
