"""The kinds of evidence that a check can need, beyond the events that every trace has.

`workspace/observe.py` gathers each kind during an attempt. Here each is read back from the trace, and raises
CannotTell if it is not there.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from turnproof.checks.globs import covers, names_of, reaches, through_links
from turnproof.checks.patterns import shown
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.trace import CommandRan, FileObserved, ModelRequested, Probed, Watched


class CannotTell(Exception):
    """The trace lacks evidence that a check needs. That is neither a pass nor a failure."""


class Need(ABC):
    @abstractmethod
    def read(self, transcript: Transcript) -> object:
        """The evidence. Raises CannotTell when the trace does not have it."""

    @property
    def watch(self) -> tuple[str, ...]:
        """Globs of the files that must be watched, even where Git would ignore them."""
        return ()


@dataclass(frozen=True)
class FileChanges(Need):
    """Every change to the files that are watched by default, and to those that `globs` cover."""

    globs: tuple[str, ...] = ()

    @property
    def watch(self) -> tuple[str, ...]:
        return self.globs

    def read(self, transcript: Transcript) -> list[tuple[Moment, str]]:
        if not (records := transcript.each(Watched)):
            raise CannotTell("the files that it covers were not watched")
        _, watched = records[-1]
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
        links = next((watched.links for _, watched in transcript.each(Watched)), {})
        return [
            (moment, name)
            for moment, path in transcript.changes()
            for name in names_of(path, links)
            if any(covers(glob, name) for glob in self.globs)
        ]


@dataclass(frozen=True)
class FileText(Need):
    """A file as the agent left it."""

    path: str

    @property
    def watch(self) -> tuple[str, ...]:
        return (self.path,)

    def read(self, transcript: Transcript) -> str | None:
        """None when there was no such regular file."""
        for _, file in transcript.each(FileObserved):
            if file.path == self.path:
                return file.text
        raise CannotTell(f"{self.path} was not read")


@dataclass(frozen=True)
class CommandResult(Need):
    """What a command gives in the sandbox, on the workspace as the agent left it."""

    command: str

    def read(self, transcript: Transcript) -> tuple[Moment, CommandRan]:
        for moment, ran in transcript.each(CommandRan):
            if ran.command == self.command:
                return moment, ran
        raise CannotTell(f"{shown(self.command)} was not run")


@dataclass(frozen=True)
class ProbeResults(Need):
    """Whether the agent's shell calls notice a spoiled file. `candidates` are probed until one does."""

    path: str
    using: str | None
    candidates: Callable[[Transcript], list[Call]]

    @property
    def watch(self) -> tuple[str, ...]:
        return (self.path,)

    def read(self, transcript: Transcript) -> dict[int, Probed]:
        """The result for each candidate that was probed, by the call's index in the trace."""
        own = (
            p
            for _, p in transcript.each(Probed)
            if p.path == self.path and p.using in (None, self.using or "")
        )
        probed = {(p.step, p.command): p for p in own}
        calls = self.candidates(transcript)
        results = {call.index: result for call in calls if (result := probed.get((call.step, call.command)))}
        if len(results) < len(calls) and not any(result.notices for result in results.values()):
            raise CannotTell(f"the agent's checks of {self.path} were not probed")
        return results


@dataclass(frozen=True)
class ModelRequests(Need):
    """The endpoint's events. An agent on its own login bypasses the endpoint, and so has none."""

    def read(self, transcript: Transcript) -> list[tuple[Moment, ModelRequested]]:
        if requests := [
            (moment, ask) for moment, ask in transcript.each(ModelRequested) if ask.role == "agent"
        ]:
            return requests
        raise CannotTell("the agent's model requests did not pass through the endpoint")
