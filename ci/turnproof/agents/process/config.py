"""An agent's configuration folder in the attempt's home.

The agent can write there too, and this code runs outside the sandbox, so it follows no link.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from turnproof.disk import open_folder, read_untrusted, write_atomically
from turnproof.errors import Fault

MAX_READ = 1 << 20


@dataclass(frozen=True)
class ConfigFolder:
    """The agent sees it at `path`, and turnproof at `real`."""

    path: Path
    real: Path

    def write(self, name: str, content: str | dict[str, object]) -> Path:
        """Replace a file in one step. Anything but text is written as JSON."""
        text = content if isinstance(content, str) else json.dumps(content)
        try:
            self.real.mkdir(mode=0o700, exist_ok=True)
            with self._opened() as folder:
                write_atomically(Path(name), text.encode(), mode=0o600, folder=folder)
        except OSError as error:
            raise Fault(
                "agent", f"The agent's {name} cannot be written in {self.path}: {error.strerror}"
            ) from None
        return self.path / name

    def read(self, name: str) -> str:
        """The start of a file, or nothing when there is no such plain file."""
        with suppress(OSError), self._opened() as folder:
            return read_untrusted(name, MAX_READ, folder).decode(errors="replace")
        return ""

    def remove(self, name: str) -> None:
        with suppress(OSError), self._opened() as folder:
            os.unlink(name, dir_fd=folder)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        folder = open_folder(self.real)
        try:
            yield folder
        finally:
            os.close(folder)
