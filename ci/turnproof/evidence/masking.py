"""Keep provider keys out of the evidence. A mask is as long as its key, so that a database stays readable."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from turnproof.redaction import PIECE, encodings

CHUNK = 2**20


class Mask:
    def __init__(self, keys: Iterable[str]) -> None:
        forms: set[str] = set()
        for key in keys:
            # SQLite splits a long value over pages, so the pieces of a key are masked too.
            forms |= encodings(key) | {key[i : i + PIECE] for i in range(0, len(key) - PIECE, PIECE)}
            forms |= {key.strip()[-PIECE:]} if len(key) > PIECE else set()
        self._forms = sorted((form.encode() for form in forms), key=len, reverse=True)

    def __call__(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        return data

    def apply_under(self, folder: Path) -> None:
        """Mask every regular file in place."""
        for parent, _, names in os.walk(folder) if self._forms else ():
            for name in names:
                path = f"{parent}/{name}"
                if stat.S_ISREG((status := os.lstat(path)).st_mode):
                    self._apply(Path(path), status.st_size)

    def _apply(self, path: Path, size: int) -> None:
        with path.open("r+b", buffering=0) as file:
            for start in range(0, size, CHUNK):
                data = os.pread(file.fileno(), min(size - start, CHUNK + len(self._forms[0])), start)
                if (masked := self(data)) != data:
                    os.pwrite(file.fileno(), masked, start)
