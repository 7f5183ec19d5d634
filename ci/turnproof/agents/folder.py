"""An agent's configuration folder in the attempt's home.

The agent can write there too, and this code runs outside the sandbox, so it follows no link.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from turnproof.errors import Fault

MAX_READ = 1 << 20


@dataclass(frozen=True)
class Folder:
    path: Path

    def write(self, name: str, content: str | dict[str, object]) -> Path:
        """Replace a file in one step. Anything but text is written as JSON."""
        draft = f"{name}.{os.urandom(4).hex()}"
        try:
            self.path.mkdir(mode=0o700, exist_ok=True)
            with self._opened() as folder:
                with os.fdopen(
                    os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb"
                ) as file:
                    file.write((content if isinstance(content, str) else json.dumps(content)).encode())
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError as error:
            raise Fault(
                "agent", f"The agent's {name} cannot be written in {self.path}: {error.strerror}"
            ) from None
        return self.path / name

    def read(self, name: str) -> str:
        """The start of a file, or nothing when there is no such plain file."""
        with suppress(OSError), self._opened() as folder:
            file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                return os.read(file, MAX_READ).decode(errors="replace")
            finally:
                os.close(file)
        return ""

    def remove(self, name: str) -> None:
        with suppress(OSError), self._opened() as folder:
            os.unlink(name, dir_fd=folder)

    @contextmanager
    def _opened(self) -> Iterator[int]:
        folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            yield folder
        finally:
            os.close(folder)
