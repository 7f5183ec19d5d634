"""Reads back the attempts that an evidence folder keeps."""

from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from pydantic import ValidationError

from turnproof.errors import UsageError, newer_format
from turnproof.evidence.folder import SECRETS_FILE, TRACE_FILE, VERDICT_FILE
from turnproof.evidence.names import slug
from turnproof.records import Record
from turnproof.redaction.collect import Secrets
from turnproof.trace import Event, parse_event
from turnproof.verdict import Verdict


@dataclass(frozen=True)
class SavedAttempt:
    """An attempt's folder. One that was killed has no verdict."""

    folder: Path
    verdict: Verdict | None

    @property
    def name(self) -> str:
        return self.verdict.name if self.verdict else self.folder.resolve().name

    def ran(self, scenario: str) -> bool:
        if self.verdict:
            return self.verdict.scenario == scenario
        return self.folder.name.partition("-")[2].startswith(f"{slug(scenario)}-")

    def secrets(self) -> Secrets:
        return _read(Secrets, self.folder / SECRETS_FILE) or Secrets()


def saved_in(folder: Path) -> list[SavedAttempt]:
    """The attempt whose folder this is, or else those of this invocation."""
    traces = sorted([*folder.glob(TRACE_FILE), *folder.glob(f"*/{TRACE_FILE}")])
    return [SavedAttempt(trace.parent, _read(Verdict, trace.with_name(VERDICT_FILE))) for trace in traces]


def attempts_of(scenario: str, folder: Path) -> list[SavedAttempt]:
    """An attempt's own folder is taken whichever scenario it ran."""
    kept = saved_in(folder)
    if not (folder / TRACE_FILE).is_file():
        kept = [attempt for attempt in kept if attempt.ran(scenario)]
    if not kept:
        raise UsageError(
            f"{folder} holds no attempt of {scenario}. Name the evidence folder that `run` printed."
        )
    return kept


def read_trace(path: Path) -> list[Event]:
    """The events of an attempt's folder, or of a trace file, in order of time."""
    file = path / TRACE_FILE if path.is_dir() else path
    try:
        lines = file.read_bytes().split(b"\n")
    except OSError as error:
        raise UsageError(f"Cannot read the trace {file}: {error.strerror}.") from None
    events = []
    for number, line in enumerate(lines, 1):
        try:
            events.append(parse_event(line))
        except ValidationError as error:
            first = error.errors()[0]
            if first["loc"] == ("attempt-started", "format"):
                raise newer_format(file) from None
            # A process that is killed while it writes leaves a last line with no end.
            if number < len(lines) or (line and not events):
                raise UsageError(f"{file}:{number}: this is not an event. The trace is damaged.") from None
    return sorted(events, key=attrgetter("at"))


def _read[R: Record](kind: type[R], file: Path) -> R | None:
    try:
        return kind.model_validate_json(file.read_bytes())
    except FileNotFoundError:
        return None
    except OSError, ValidationError:
        raise UsageError(f"{file} is damaged or cannot be read. Remove it to use the trace alone.") from None
