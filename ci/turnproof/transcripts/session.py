"""A session as a trace, and where in its files each event came from."""

from dataclasses import dataclass
from pathlib import Path

from turnproof.documents import Place
from turnproof.trace import Event, Gap, Said, ToolCalled


class Unreadable(Exception):
    """A file cannot be read as a session. The message gives the cause, and does not name the file."""


class NotASession(Unreadable):
    """A file is sound, but in no format that is known here."""


@dataclass(frozen=True, slots=True)
class ImportedSession:
    """`model` gave most of the main thread's responses. Nothing in it is redacted.

    `places` has one item for each event. In ATIF, which is one JSON document, its line is 0.
    """

    path: Path
    agent: str
    model: str
    trace: list[Event]
    places: list[Place]
    gaps: dict[Gap, str]

    @property
    def has_acted(self) -> bool:
        """Whether the model said anything, or made a call."""
        return any(isinstance(event, Said | ToolCalled) for event in self.trace)
