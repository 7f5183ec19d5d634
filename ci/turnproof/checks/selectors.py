"""How a scenario points at calls and events."""

import glob
import posixpath
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, Self, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from turnproof.checks.needs import FileChanges, ModelRequests, ModelResponses, Need
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.patterns import Pattern, Text, ThreadId, fits, shown, well_formed
from turnproof.records import Authored
from turnproof.toolnames import tool_key, with_canonical_names
from turnproof.trace import Event, Stamped, Trigger

PART_OF_A_RUN = (None, "run-started", "run-ended", "said", "asked", "tool-called", "tool-returned")
"""The events that always lie within a run. None stands for a call."""


@cache
def _events() -> dict[str, type[Stamped]]:
    return {kind.model_fields["event"].default: kind for kind in get_args(get_args(Event)[0])}


class Selector(Authored):
    """A `tool`'s calls, by `arguments`, `output` and `ok`; or the events of a kind, by their fields."""

    model_config = ConfigDict(extra="allow")

    tool: Text | None = None
    event: str | None = None
    thread: ThreadId | None = None
    trigger: Trigger | None = Field(None, description="That of the run in which it happens")

    @model_validator(mode="before")
    @classmethod
    def _with_canonical_names(cls, written: Any) -> Any:
        match written:
            case {"tool": "read" | "write" | "edit", "arguments": {"path": str(path)} as arguments}:
                return written | {"arguments": arguments | {"path": posixpath.normpath(path)}}
            case {"tool": str(tool), "arguments": dict(arguments)}:
                return written | {"arguments": with_canonical_names(tool, arguments)}
            case {"event": "workspace-changed", "paths": list(paths)}:
                return written | {
                    "paths": [posixpath.normpath(p) if isinstance(p, str) else p for p in paths]
                }
        return written

    @model_validator(mode="after")
    def _names_what_exists(self) -> Self:
        if (self.tool is None) == (self.event is None):
            raise ValueError("name either a `tool` or an `event`")
        if self.event is not None and self.event not in _events():
            raise ValueError(f"there is no such event; the events are {', '.join(_events())}")
        if self.trigger and self.event not in PART_OF_A_RUN:
            raise ValueError(f"`trigger` goes with a tool, or with {', '.join(filter(None, PART_OF_A_RUN))}")
        known = set(_events()[self.event].model_fields) if self.event else {"arguments", "output", "ok"}
        if unknown := sorted(self.wanted.keys() - known):
            choices = ", ".join(sorted(known - {"at", "event"}))
            raise ValueError(f"unknown key `{unknown[0]}`; here the keys are {choices}")
        well_formed(list(self.wanted.values()))
        for key, pattern in self.wanted.items():
            _require_possible(
                _events()[self.event or ("tool-called" if key == "arguments" else "tool-returned")],
                key,
                pattern,
            )
        return self

    @property
    def wanted(self) -> dict[str, Pattern]:
        return self.model_extra or {}

    @property
    def argument_names(self) -> list[str]:
        return [name for name in self.wanted.get("arguments", ()) if name not in ("contains", "matches")]

    @property
    def needs(self) -> tuple[Need, ...]:
        match self.event:
            case "workspace-changed":
                return (FileChanges(_globs_for(self.wanted.get("paths", []))),)
            case "model-responded" if self.wanted.get("role") != "judge":
                return (ModelResponses(),)
            case "model-requested" | "model-failed" if self.wanted.get("role") != "judge":
                return (ModelRequests(),)
        return ()

    def picks(self, moment: Moment) -> bool:
        subject: Call | Event = moment.event
        if self.tool and isinstance(moment, Call):
            subject = moment
            returned = moment.output is not None
            is_named = tool_key(moment.tool) == tool_key(self.tool) and (returned or "ok" not in self.wanted)
        else:
            is_named = moment.event.event == self.event
        return (
            is_named
            and self.thread in (None, moment.thread)
            and self.trigger in (None, moment.trigger)
            and all(fits(getattr(subject, key), want) for key, want in self.wanted.items())
        )

    def attempts(self, transcript: Transcript) -> list[Moment]:
        """Refused and failed calls too."""
        return list(filter(self.picks, transcript.of_kind(self.event or "tool-called")))

    def successes(self, transcript: Transcript) -> list[Moment]:
        """A selector with `ok` has said itself how its calls must end."""
        attempts = self.attempts(transcript)
        return attempts if "ok" in self.wanted else [m for m in attempts if not isinstance(m, Call) or m.ok]

    def __str__(self) -> str:
        details = [f"{key} {shown(want)}" for key, want in self.wanted.items()]
        details += [f"trigger {self.trigger}"] if self.trigger else []
        details += [f"thread {self.thread}"] if self.thread else []
        return f"{self.tool or self.event}" + (f" ({', '.join(details)})" if details else "")


def _globs_for(paths: Pattern) -> tuple[str, ...]:
    """Globs that cover every path that could fit."""
    match paths:
        case {"contains": str(text)}:
            return (f"*{glob.escape(text)}*",)
        case list():
            return tuple(found for path in paths for found in _globs_for(path))
        case str():
            return (paths,)
    return ("*",)


def _require_possible(event: type[Stamped], key: str, pattern: Pattern) -> None:
    """Refuse a pattern that no value of this field could fit, since `never` would then always hold."""
    if isinstance(pattern, dict) and pattern.keys() & {"contains", "matches"}:
        return
    declared = event.model_fields[key].annotation
    kinds = get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)
    if not any(_could_fit(kind, pattern) for kind in kinds):
        choices = [str(choice) for kind in kinds if get_origin(kind) is Literal for choice in get_args(kind)]
        fix = (
            f"one of {', '.join(choices)}"
            if choices
            else "a value of its type, `{contains: …}` or `{matches: …}`"
        )
        raise ValueError(f"`{key}` can never be this. Give {fix}")


def _could_fit(kind: Any, pattern: Pattern) -> bool:
    origin = get_origin(kind) or kind
    if origin is Literal:
        return any(fits(choice, pattern) for choice in get_args(kind))
    if isinstance(origin, type) and issubclass(origin, BaseModel):
        return isinstance(pattern, dict) and pattern.keys() <= origin.model_fields.keys()
    if origin is int and isinstance(pattern, str):
        return pattern.removeprefix("-").isdecimal()
    return type(pattern) in {str: (str, int), int: (int, float), float: (int, float), tuple: (list,)}.get(
        origin, (origin,)
    )


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Selected = Annotated[
    Selector,
    BeforeValidator(lambda value: {"tool": value} if isinstance(value, str) else value, str | Selector),
]
Selection = Annotated[
    tuple[Selected, ...], Field(min_length=1), BeforeValidator(_listed, Selected | tuple[Selected, ...])
]
