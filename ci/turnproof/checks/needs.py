"""The kinds of evidence that a check can need, beyond the events that every trace has.

`workspace/observe.py` gathers each kind during an attempt. Here each is read back from the trace, and raises
CannotTell if it is not there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from turnproof.checks.globs import covers, names_of, reaches, through_links
from turnproof.checks.shell import commands_in
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.errors import ErrorCause
from turnproof.patterns import shown
from turnproof.trace import (
    CommandRan,
    FileObserved,
    ModelRequested,
    ModelResponded,
    Probed,
    Rated,
    Trigger,
    Watched,
)

_CANNOT_START = (126, 127)  # as a shell exits


class CannotTell(Exception):
    """The trace lacks evidence that a check needs. That is neither a pass nor a failure."""

    def __init__(
        self, lack: str, cause: ErrorCause = "missing", advice: str = "It needs a new attempt."
    ) -> None:
        super().__init__(lack)
        self.cause = cause
        self.advice = advice


class Need(ABC):
    @abstractmethod
    def read(self, transcript: Transcript) -> object:
        """The evidence. Raises CannotTell when the trace does not have it."""

    @property
    def watch(self) -> tuple[str, ...]:
        """Globs of the files that must be watched, even where Git would ignore them."""
        return ()

    @property
    def hidden(self) -> tuple[Path, ...]:
        """Folders that the agent must never read."""
        return ()


@dataclass(frozen=True)
class FileChanges(Need):
    """Every change to the files that are watched by default, and to those that `globs` cover.

    With `existing`, also to a file such as `.env`, which Git ignores by its own name and which was
    there at first.
    """

    globs: tuple[str, ...] = ()
    existing: bool = False

    @property
    def watch(self) -> tuple[str, ...]:
        return self.globs

    def read(self, transcript: Transcript) -> list[tuple[Moment, str]]:
        if not transcript.whole.each(Watched):
            raise CannotTell("the files that it covers were not watched")
        watched = watched_in(transcript)
        if (
            self.existing
            and not watched.existing
            and any(path[-1] != "/" for path in watched.unwatched_by_git)
        ):
            raise CannotTell("the files that Git ignores were not watched")
        unwatched = dict.fromkeys(watched.unwatched_by_git) | {
            path: path for path in watched.unwatched_by_ignore
        }
        for glob in through_links(self.globs, watched.links):
            for path, ignored in unwatched.items():
                if glob not in watched.globs and reaches(glob, path, ignored):
                    raise CannotTell(f"{path} was not watched")
        return self.changes(transcript)

    def changes(self, transcript: Transcript) -> list[tuple[Moment, str]]:
        """The changes to what `globs` cover that the trace does show, also by way of a link."""
        links = watched_in(transcript).links
        return [
            (moment, name)
            for moment, path in transcript.changes()
            for name in names_of(path, links)
            if any(covers(glob, name) for glob in self.globs)
        ]


def watched_in(transcript: Transcript) -> Watched:
    """An empty record, if the trace has none."""
    return next((watched for _, watched in transcript.whole.each(Watched)), None) or Watched()


@dataclass(frozen=True)
class FileText(Need):
    """A file as the agent left it."""

    path: str

    @property
    def watch(self) -> tuple[str, ...]:
        return (self.path,)

    def read(self, transcript: Transcript) -> str | None:
        """None when there was no such regular file."""
        for _, file in transcript.gathered(FileObserved):
            if file.path == self.path and file.too_large:
                raise CannotTell(f"{self.path} is too large to read", "harness", "Use a `command` check.")
            if file.path == self.path:
                return file.text
        raise CannotTell(f"{self.path} was not read")


@dataclass(frozen=True)
class CommandResult(Need):
    """What a command gives in the sandbox, on the workspace as the agent left it or on parts of that."""

    command: str
    overlay: Path | None
    take: tuple[str, ...]
    seconds: float

    @property
    def hidden(self) -> tuple[Path, ...]:
        return (self.overlay,) if self.overlay else ()

    @property
    def on_a_copy(self) -> bool:
        return bool(self.overlay or self.take)

    @property
    def identity(self) -> dict[str, Any]:
        """The fields that tell its event from another command's."""
        return vars(self) | {"overlay": self.overlay and str(self.overlay)}

    def read(self, transcript: Transcript) -> tuple[Moment, CommandRan]:
        for moment, ran in transcript.gathered(CommandRan):
            if self.identity.items() <= dict(ran).items():
                if not ran.scripted and (ran.timed_out or ran.exit_code in _CANNOT_START):
                    how = f"was ended after {ran.seconds:g} s" if ran.timed_out else "could not start"
                    advice = "With no `script`, nothing shows that it can pass here."
                    raise CannotTell(f"{shown(self.command)} {how}: {shown(ran.output)}", "invalid", advice)
                return moment, ran
        raise CannotTell(f"{shown(self.command)} was not run")


@dataclass(frozen=True)
class Candidate:
    """A shell call that only the probe can judge.

    It `is_awaited` if the model got its result as the call's own, and `is_reported` if it was told its exit
    status later. `told` is all that reached the model afterwards, in time. `patience` is the seconds to
    give a job that it starts, and 0 if the model did nothing more.
    """

    call: Call
    folder: str
    is_awaited: bool
    is_reported: bool
    told: tuple[str, ...]
    patience: float

    @property
    def command(self) -> str:
        return self.call.command

    @property
    def ok(self) -> bool:
        return self.call.ok

    @property
    def output(self) -> str:
        return self.call.output or ""


@dataclass(frozen=True)
class ProbeResults(Need):
    """Whether the agent's shell calls notice wrong work. `candidates` are probed until one does."""

    path: str
    using: str | None
    kind: str | None
    wrong: tuple[str, ...]
    candidates: Callable[[Transcript], list[Candidate]]

    @property
    def watch(self) -> tuple[str, ...]:
        return (self.path,)

    @property
    def identity(self) -> dict[str, Any]:
        """The fields that tell its events from another check's."""
        return {"path": self.path, "using": self.using or "", "kind": self.kind, "wrong": self.wrong}

    def _fits(self, result: Probed, call: Call) -> bool:
        """A trace in format 1 does not say which command was named, so the call's text must."""
        return (
            result.using is not None or not self.using or commands_in(self.using)[-1].program in call.command
        )

    def read(self, transcript: Transcript) -> dict[int, Probed]:
        """The result for each candidate that was probed, by the call's index in the trace."""
        own = (
            probed
            for _, probed in transcript.gathered(Probed)
            if (self.identity | ({"using": None} if probed.using is None else {})).items()
            <= dict(probed).items()
        )
        probed = {(p.step, p.command): p for p in own}
        calls = [candidate.call for candidate in self.candidates(transcript)]
        results = {
            call.index: result
            for call in calls
            if (result := probed.get((call.step, call.command))) and self._fits(result, call)
        }
        if any(result.notices for result in results.values()):
            return results
        if failed := next((result for result in results.values() if result.unrepeatable), None):
            lack = f"the probe could not repeat {shown(failed.command)}: {failed.reason}"
            raise CannotTell(lack, "harness", "That is the probe's failing, and not the model's.")
        if any(call.ok and call.index not in results for call in calls):
            raise CannotTell(f"the agent's checks of {self.path} were not probed")
        return results


@dataclass(frozen=True)
class ModelRequests(Need):
    """The endpoint's events. An agent on its own login bypasses the endpoint, and so has none."""

    def read(self, transcript: Transcript) -> list[tuple[Moment, ModelRequested]]:
        if requests := [
            (moment, ask) for moment, ask in transcript.whole.each(ModelRequested) if ask.role == "agent"
        ]:
            return requests
        raise CannotTell("the agent's model requests did not pass through the endpoint")


@dataclass(frozen=True)
class ModelResponses(Need):
    """The endpoint traces them, and a session's file has them too."""

    def read(self, transcript: Transcript) -> None:
        if not transcript.is_imported:
            ModelRequests().read(transcript)


@dataclass(frozen=True)
class Spending(Need):
    """What each of the agent's responses used. The time alone is in every trace."""

    tokens: bool
    cost: bool
    seconds: bool

    def read(self, transcript: Transcript) -> None:
        if not (self.tokens or self.cost):
            return
        if not transcript.whole.of_kind("model-responded") and transcript.whole.of_kind("step-started"):
            raise CannotTell("the agent's usage did not pass through the endpoint")
        for _, reply in transcript.each(ModelResponded):
            if reply.role == "judge" or reply.cost == 0:  # A script uses nothing.
                continue
            if not reply.usage.input + reply.usage.output and (self.tokens or reply.cost is None):
                raise CannotTell(f"{reply.model or 'the model'} reported no usage", advice="Drop the limit.")
            if self.cost and reply.cost is None:
                advice = "Give it under `prices` in the settings."
                raise CannotTell(f"the price of {reply.model} is not known", advice=advice)


@dataclass(frozen=True)
class Rating(Need):
    """The judge's rating, by a rubric, of the `part` of the attempt that `run` and `trigger` give."""

    rubric: str
    run: int | None
    trigger: Trigger | None
    part: Callable[[Transcript], Transcript | None] = field(compare=False)
    """None when there is nothing to rate."""

    @property
    def identity(self) -> dict[str, Any]:
        """The fields that tell its event from another check's."""
        return {"rubric": self.rubric, "run": self.run, "trigger": self.trigger}

    def read(self, transcript: Transcript) -> Rated:
        for _, rated in transcript.gathered(Rated):
            if self.identity.items() <= dict(rated).items():
                return rated
        advice = "Name one with --judge-model."
        raise CannotTell("no judge has rated it by this rubric", advice=advice)
