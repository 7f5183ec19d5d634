"""How a scenario points at calls and events."""

from functools import cache
from typing import Annotated, Any, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from turnproof.checks.patterns import Id, Pattern, fits, shown, well_formed
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.records import Authored
from turnproof.trace import Event, Stamped


@cache
def _events() -> dict[str, type[Stamped]]:
    return {kind.model_fields["event"].default: kind for kind in get_args(get_args(Event)[0])}


class Selector(Authored):
    """A `tool`'s calls, by `arguments` and `output`; or the events of a kind, by their fields."""

    model_config = ConfigDict(extra="allow")

    tool: str | None = None
    event: str | None = None
    thread: Id | None = None

    @model_validator(mode="after")
    def _names_what_exists(self) -> Self:
        if (self.tool is None) == (self.event is None):
            raise ValueError("name either a `tool` or an `event`")
        if self.event is not None and self.event not in _events():
            raise ValueError(f"there is no such event; the events are {', '.join(_events())}")
        known = set(_events()[self.event].model_fields) if self.event else {"arguments", "output"}
        if unknown := sorted(self.wanted.keys() - known):
            choices = ", ".join(sorted(known - {"at", "event"}))
            raise ValueError(f"unknown key `{unknown[0]}`; here the keys are {choices}")
        well_formed(list(self.wanted.values()))
        return self

    @property
    def wanted(self) -> dict[str, Pattern]:
        return self.model_extra or {}

    def picks(self, subject: Call | Event) -> bool:
        return (
            (subject.tool == self.tool if isinstance(subject, Call) else subject.event == self.event)
            and self.thread in (None, subject.thread)
            and all(fits(getattr(subject, key), want) for key, want in self.wanted.items())
        )

    def attempts(self, transcript: Transcript) -> list[Moment]:
        """Refused and failed calls too."""
        if self.event is not None:
            return [moment for moment in transcript.of_kind(self.event) if self.picks(moment.event)]
        return [call for call in transcript.calls if self.picks(call)]

    def successes(self, transcript: Transcript) -> list[Moment]:
        return [moment for moment in self.attempts(transcript) if not isinstance(moment, Call) or moment.ok]

    def __str__(self) -> str:
        details = [f"{key} {shown(want)}" for key, want in self.wanted.items()]
        details += [f"thread {self.thread}"] if self.thread else []
        return f"{self.tool or self.event}" + (f" ({', '.join(details)})" if details else "")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Selected = Annotated[
    Selector,
    BeforeValidator(lambda value: {"tool": value} if isinstance(value, str) else value, str | Selector),
]
Selection = Annotated[
    tuple[Selected, ...], Field(min_length=1), BeforeValidator(_listed, Selected | tuple[Selected, ...])
]
