"""Tells a file's format from its content, and reads it."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from turnproof.transcripts import atif
from turnproof.transcripts.atif import AtifReader
from turnproof.transcripts.claude import ClaudeReader
from turnproof.transcripts.codex import CodexReader
from turnproof.transcripts.lines import lines_of
from turnproof.transcripts.pi import PiReader
from turnproof.transcripts.reader import LineReader
from turnproof.transcripts.session import ImportedSession, NotASession, Unreadable

Reader = type[LineReader] | type[AtifReader]

FORMATS = "Claude Code, Codex, pi or ATIF"
LINES_LOOKED_AT = 1000
_LINE_READERS = (ClaudeReader, CodexReader, PiReader)
_COMPRESSED = (b"\x1f\x8b", b"\x28\xb5\x2f\xfd")


class OwnTrace(NotASession):
    """The file is one of turnproof's traces."""


@dataclass(frozen=True, slots=True)
class SessionFile:
    """`parts` are the other files of the same session, such as its subagents'."""

    path: Path
    reader: Reader
    parts: tuple[Path, ...] = ()

    def read(self) -> ImportedSession:
        """Raises Unreadable."""
        try:
            return self.reader(self.path, self.parts).read()
        except OSError as error:
            raise Unreadable(f"{Path(error.filename or self.path).name}: {error.strerror}") from None
        except ValueError, RecursionError:
            raise Unreadable("it is damaged or cut short, and so is not JSON") from None


def reader_for(path: Path) -> Reader:
    """Raises Unreadable."""
    try:
        path.lstat()  # `is_file` would take a file that may not be looked at for no file.
        if not path.is_file():
            raise NotASession("it is not a regular file")
        return _by_content(path)
    except OSError as error:
        raise Unreadable(str(error.strerror)) from None


def _by_content(path: Path) -> Reader:
    with path.open("rb") as file:
        start = file.read(4096)
    if start.startswith(_COMPRESSED):
        raise NotASession("it is compressed. Unpack it first")
    if not start.strip():
        raise NotASession("it is empty")
    if b"\n{" not in start and not start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{"):
        raise NotASession("it is not JSON")
    has_a_record = False
    for line in islice(lines_of(path), LINES_LOOKED_AT):
        if atif.is_trajectory(line.data):
            return AtifReader
        if reader := next((reader for reader in _LINE_READERS if reader.recognises(line.data)), None):
            return reader
        if line.data.keys() >= {"event", "at"}:
            raise OwnTrace("it is a published trace, which may be cut. Name the attempt's evidence folder")
        has_a_record |= not line.fault
        if line.fault and line.place.line == 1 and _is_a_trajectory(path):
            return AtifReader
    if has_a_record:
        raise NotASession(f"its lines are JSON, but not those of {FORMATS}")
    raise Unreadable("it is damaged or cut short, and so is not JSON")


def _is_a_trajectory(path: Path) -> bool:
    """False if it is not one JSON document. Raises NotASession if it is another."""
    try:
        return bool(atif.load(path))
    except ValueError, RecursionError:
        return False
