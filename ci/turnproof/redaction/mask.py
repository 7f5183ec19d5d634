"""Keeps provider keys out of the evidence. A mask is as long as its key, so a database stays readable."""

import os
import stat
from collections.abc import Container, Iterable
from pathlib import Path

from turnproof.redaction.redact import replace_spans
from turnproof.redaction.values import find

CHUNK = 2**20
# Chunks overlap by more than the longest encoding of a key, which is a JSON escape of a JSON escape.
_OVERLAP_PER_CHARACTER = 12


class Mask:
    """Overwrites keys with `*`, in bytes and in files."""

    def __init__(self, keys: Iterable[str]) -> None:
        # A local server's stand-in key, such as 1234, would mask the trace's own numbers.
        self.keys = frozenset(key for key in keys if len(key) >= (12 if key.isdigit() else 6))

    def __call__(self, data: bytes) -> bytes:
        # Latin-1 gives one character for each byte. A key is ASCII.
        return self.text(data.decode("latin-1")).encode("latin-1") if self.keys else data

    def text(self, text: str) -> str:
        return replace_spans(text, find(self.keys, text), lambda length: "*" * length)

    def apply_under(self, folder: Path, already_masked: Container[str]) -> None:
        """Mask every regular file in place."""
        if not self.keys:
            return
        for parent, _, names in os.walk(folder):
            for path in (f"{parent}/{name}" for name in names):
                if path not in already_masked and stat.S_ISREG((status := os.lstat(path)).st_mode):
                    self._apply(Path(path), status.st_size)

    def _apply(self, path: Path, size: int) -> None:
        overlap = _OVERLAP_PER_CHARACTER * max(map(len, self.keys))
        with path.open("rb", buffering=0) as file:
            for start in range(0, size, CHUNK):
                data = os.pread(file.fileno(), min(size - start, CHUNK + overlap), start)
                if (masked := self(data)) != data:
                    path.chmod(0o600)
                    with path.open("r+b") as writable:
                        writable.seek(start)
                        writable.write(masked)


NO_MASK = Mask(())
