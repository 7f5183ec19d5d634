"""A log of what a process writes."""

from pathlib import Path

from turnproof.redaction.mask import Mask

MAX_LOG = 16 << 20
LONGEST_LINE = 1 << 16


class CappedLog:
    """A file that stops growing at MAX_LOG, and says so. A line is held until it ends, to mask it whole."""

    def __init__(self, path: Path, mask: Mask) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._room = MAX_LOG - self._file.tell()
        self._mask = mask
        self._held = b""

    def write(self, data: bytes) -> None:
        data = self._held + data
        end = len(data) if len(data) - data.rfind(b"\n") > LONGEST_LINE else data.rfind(b"\n") + 1
        self._held = data[end:]
        self._append(data[:end])

    def close(self) -> None:
        with self._file:
            self._append(self._held)

    def _append(self, data: bytes) -> None:
        if data and self._room >= 0 and not self._file.closed:
            self._room -= len(data)
            self._file.write(self._mask(data) if self._room >= 0 else b"\n[cut: this log is full]\n")
