"""Keep provider keys out of the evidence. A mask is as long as its key, so that a database stays readable."""

import os
import stat
from collections.abc import Container, Iterable
from pathlib import Path

from turnproof.redaction import PIECE, encodings

CHUNK = 2**20


class Mask:
    def __init__(self, keys: Iterable[str]) -> None:
        forms: set[str] = set()
        for key in map(str.strip, keys):
            # A local server's stand-in key, such as 1234, would mask the trace's own numbers.
            if len(key) >= (12 if key.isdigit() else 6):
                forms |= encodings(key)
            # SQLite splits a long value over pages, so the pieces of a key are masked too.
            if len(key) > PIECE:
                forms |= {key[i : i + PIECE] for i in range(0, len(key) - PIECE, PIECE)} | {key[-PIECE:]}
        self._forms = sorted((form.encode() for form in forms), key=len, reverse=True)

    def __call__(self, data: bytes) -> bytes:
        for form in self._forms:
            data = data.replace(form, b"*" * len(form))
        return data

    def apply_under(self, folder: Path, already_masked: Container[str]) -> None:
        """Mask every regular file in place."""
        for parent, _, names in os.walk(folder) if self._forms else ():
            for path in (f"{parent}/{name}" for name in names):
                if path not in already_masked and stat.S_ISREG((status := os.lstat(path)).st_mode):
                    self._apply(Path(path), status.st_size)

    def _apply(self, path: Path, size: int) -> None:
        with path.open("rb", buffering=0) as file:
            for start in range(0, size, CHUNK):
                data = os.pread(file.fileno(), min(size - start, CHUNK + len(self._forms[0])), start)
                if (masked := self(data)) != data:
                    path.chmod(0o600)
                    with path.open("r+b") as writable:
                        writable.seek(start)
                        writable.write(masked)
