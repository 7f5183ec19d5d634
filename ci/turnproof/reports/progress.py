"""The live line on a terminal. This is the only module that imports rich."""

from typing import TextIO

from rich import progress
from rich.console import Console
from rich.table import Column
from rich.text import Text


class Progress:
    def __init__(self, stream: TextIO, total: int) -> None:
        self._bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.MofNCompleteColumn(),
            progress.BarColumn(20),
            progress.TimeElapsedColumn(),
            progress.TextColumn(
                "{task.description}", markup=False, table_column=Column(ratio=1, no_wrap=True)
            ),
            console=Console(file=stream),
            expand=True,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self._task = self._bar.add_task("", total=total)
        self._bar.start()

    def update(self, finished: int, oldest: str, running: int) -> None:
        others = f" and {running - 1} more" if running > 1 else ""
        self._bar.update(self._task, completed=finished, description=oldest + others)

    def print(self, text: str, label: str = "", colour: str = "") -> None:
        self._bar.console.print(Text.assemble((label, f"bold {colour}"), text), soft_wrap=True)

    def stop(self) -> None:
        self._bar.stop()
