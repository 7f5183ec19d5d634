"""What the readers of JSON lines have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import ClassVar

from turnproof.records import MALFORMED
from turnproof.transcripts.builder import MAIN, UNFINISHED, TraceBuilder
from turnproof.transcripts.lines import Json, first_time, in_order_of_time, lines_of
from turnproof.transcripts.session import ImportedSession


class LineReader(ABC):
    """Reads one session. `parts` are the files of its subagents."""

    agent: ClassVar[str]

    def __init__(self, path: Path, parts: Sequence[Path]) -> None:
        self.trace = TraceBuilder(path, self.agent)
        self._files = [path, *parts]

    @staticmethod
    @abstractmethod
    def recognises(record: Json) -> bool:
        """Whether only this agent writes such a line."""

    @abstractmethod
    def take(self, record: Json, key: str) -> None:
        """Add a line to the trace. `key` is MAIN, or the name of a subagent's file without its suffix."""

    def close(self) -> None:  # noqa: B027 (few readers hold anything back)
        """After the last line, add what was held back for a later one."""

    def read(self) -> ImportedSession:
        start = first_time(islice(lines_of(self._files[0]), 100))
        for line in in_order_of_time(self._files):
            file = line.place.file
            self.trace.move(line.at or start, line.place)
            if line.is_being_written:
                self.trace.lacks("end", UNFINISHED)
            elif line.fault:
                self.trace.damaged(line.fault)
            elif line.data:
                try:
                    self.take(line.data, MAIN if file is self._files[0] else file.stem)
                except MALFORMED:
                    self.trace.damaged(f"it is not shaped as {self.agent} writes its records")
        self.close()
        return self.trace.finish(may_be_cut=True)
