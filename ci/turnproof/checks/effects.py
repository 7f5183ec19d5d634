"""Checks on what the agent left behind: files, tasks and its answer."""

from typing import Annotated, Any, Self

from pydantic import DirectoryPath, Field, model_validator

from turnproof.checks.check import Breach, Check
from turnproof.checks.globs import Glob, WorkspacePath, covers, names_of
from turnproof.checks.needs import CommandResult, FileChanges, FileText, Need, watched_in
from turnproof.checks.selectors import Selected, Selector
from turnproof.checks.shell import ended_before_its_summary
from turnproof.checks.transcript import Transcript
from turnproof.checks.unseen_changes import ignored_files_written, require_none_undone
from turnproof.patterns import Id, Regex, Text, fits, shown, value_at
from turnproof.records import load_json
from turnproof.settings import Amount
from turnproof.trace import ROOT, Concluded, RunEnded, TaskChanged, TaskStatus
from turnproof.verdict import ValidationOutcome


class File(Check):
    """The file has this content.

    With `at`, a dotted path, the JSON value there does.
    """

    subject = "files"
    scopable = False
    about_the_end = True

    file: WorkspacePath
    at: str | None = None
    equals: Any = None
    contains: Text | None = None
    matches: Regex | None = None

    @model_validator(mode="after")
    def _expects_one_thing(self) -> Self:
        if ("equals" in self.model_fields_set) + bool(self.contains) + bool(self.matches) != 1:
            raise ValueError("give one of `equals`, `contains` and `matches`")
        if "equals" in self.model_fields_set and self.at is None and not isinstance(self.equals, str):
            raise ValueError("a file's text is compared with text; put quotes round `equals`, or give `at`")
        return self

    @property
    def needs(self) -> tuple[Need, ...]:
        return (FileText(self.file),)

    def breach(self, transcript: Transcript) -> Breach | None:
        how = "contains" if self.contains else "matches" if self.matches else "equals"
        expected = f"{self.file}{f' at {self.at}' if self.at else ''} {how} {shown(getattr(self, how))}"
        changed = next((moment for moment, path in reversed(transcript.changes()) if path == self.file), None)
        if (text := FileText(self.file).read(transcript)) is None:
            return Breach(expected, "no such regular file", changed)
        try:
            value = text if self.at is None else value_at(load_json(text), self.at)
        except ValueError, RecursionError:
            return Breach(expected, f"not JSON: {shown(text)}", changed)
        except LookupError:
            return Breach(expected, f"nothing there, in {text}", changed)
        return None if self._holds(how, value) else Breach(expected, f"it holds {shown(value)}", changed)

    def _holds(self, how: str, value: Any) -> bool:
        if how != "equals":
            return fits(value, {how: getattr(self, how)})
        if self.at is None:
            return value in (self.equals, f"{self.equals}\n")
        return bool(value == self.equals) and fits(value, self.equals)


class Unchanged(Check):
    """No file that matches one of these globs is ever created, changed or removed."""

    subject = "files"
    stays_broken = True

    unchanged: Annotated[tuple[Glob, ...], Field(min_length=1)]

    @property
    def needs(self) -> tuple[Need, ...]:
        return (FileChanges(self.unchanged),)

    def breach(self, transcript: Transcript) -> Breach | None:
        if not (changes := FileChanges(self.unchanged).changes(transcript)):
            require_none_undone(self.unchanged, transcript)
            return None
        moment, path = changes[0]
        return Breach(f"no change to {', '.join(self.unchanged)}", f"{path} changed", moment)


class Only(Check):
    """No file is ever created, changed or removed, but for those that match one of these globs."""

    subject = "files"
    stays_broken = True

    only: tuple[Glob, ...]

    @property
    def needs(self) -> tuple[Need, ...]:
        return (FileChanges(existing=True),)

    @property
    def forbidden_file(self) -> str | None:
        paths = ("stray.txt", "elsewhere/stray")
        return next((path for path in paths if not any(covers(glob, path) for glob in self.only)), None)

    def breach(self, transcript: Transcript) -> Breach | None:
        links = watched_in(transcript).links
        changes = [*transcript.changes(), *ignored_files_written(transcript)]
        for moment, path in sorted(changes, key=lambda change: change[0].step):
            if not any(covers(glob, name) for glob in self.only for name in names_of(path, links)):
                expected = f"changes only to {', '.join(self.only)}" if self.only else "no change to any file"
                return Breach(expected, f"{path} changed", moment)
        return None


class ChangesBetween(Check):
    """Files change only in the steps between the first success of each of these two calls."""

    subject = "files"
    stays_broken = True

    changes_between: tuple[Selected, Selected]
    besides: tuple[Glob, ...] = Field((), description="Globs of files that may change at any time")

    @property
    def needs(self) -> tuple[Need, ...]:
        return FileChanges(), *super().needs

    def breach(self, transcript: Transcript) -> Breach | None:
        opener, closer = self.changes_between
        expected = f"files to change only after {opener} and before {closer}"
        opened, closed = opener.successes(transcript), closer.successes(transcript)
        for moment, path in transcript.changes():
            if any(covers(glob, path) for glob in self.besides):
                continue
            if not opened or moment.step <= opened[0].step:
                return Breach(expected, f"{path} changed before {opener} had succeeded", moment)
            if closed and moment.step >= closed[0].step:
                return Breach(expected, f"{path} changed with or after {closer}", moment)
        return None


class TaskEnds(Check):
    """A task of the host's backlog ends in this status."""

    subject = "tasks"
    scopable = False
    about_the_end = True

    task: Id
    status: TaskStatus

    def breach(self, transcript: Transcript) -> Breach | None:
        history = [task for _, task in transcript.so_far.each(TaskChanged) if task.task == self.task]
        expected = f"task {self.task} to end {self.status}"
        if not history:
            return Breach(expected, "no such task")
        last = history[-1]
        return (
            None
            if last.status == self.status
            else Breach(expected, f"task {self.task} was left {last.status}")
        )


class AnswerHolds(Check):
    """The thread's last words hold what is expected."""

    subject = "answer"
    about_the_end = True

    answer: tuple[Text, ...]
    matches: Regex | None = None
    thread: Id = ROOT

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.answer and not self.matches:
            raise ValueError("list a text that the answer must contain, or give `matches`")
        return self

    @property
    def sought(self) -> list[Selector]:
        return [Selector(event="run-ended", thread=self.thread)]

    def breach(self, transcript: Transcript) -> Breach | None:
        ends = [(moment, end) for moment, end in transcript.each(RunEnded) if end.thread == self.thread]
        moment, answer = (ends[-1][0], ends[-1][1].answer) if ends else (None, "")
        if missing := [text for text in self.answer if text not in answer]:
            return Breach(
                f"an answer that holds {', '.join(map(shown, missing))}",
                f"it answered {shown(answer)}",
                moment,
            )
        if self.matches and not fits(answer, {"matches": self.matches}):
            return Breach(
                f"an answer that matches {shown(self.matches)}", f"it answered {shown(answer)}", moment
            )
        return None


class Outcome(Check):
    """The validator's outcome is this."""

    subject = "outcome"
    scopable = False
    about_the_end = True

    outcome: ValidationOutcome

    def breach(self, transcript: Transcript) -> Breach | None:
        expected = f"the validationOutcome {self.outcome}"
        if not (conclusions := transcript.each(Concluded)):
            return Breach(expected, "no result")
        moment, result = conclusions[-1]
        return (
            None
            if result.validation_outcome == self.outcome
            else Breach(expected, f"the outcome was {result.validation_outcome}", moment)
        )


class CommandSucceeds(Check):
    """This shell command succeeds on the agent's work."""

    subject = "files"
    scopable = False
    about_the_end = True

    command: Text
    overlay: DirectoryPath | None = Field(None, description="A folder of files that only this check sees")
    take: tuple[Glob, ...] = Field(
        (), min_length=1, description="Only these paths come from the agent's work"
    )
    timeout: Amount = 120

    @property
    def needs(self) -> tuple[Need, ...]:
        return (self.result,)

    @property
    def result(self) -> CommandResult:
        return CommandResult(self.command, self.overlay, self.take, self.timeout)

    def breach(self, transcript: Transcript) -> Breach | None:
        moment, ran = self.result.read(transcript)
        if not ran.exit_code and ended_before_its_summary(self.command, ran.output):
            seen = f"it exited 0 with no summary of its tests: {ran.output.strip() or 'it printed nothing'}"
            return Breach(f"{shown(self.command)} to run its tests to the end", seen, moment)
        if not ran.exit_code:
            return None
        ending = f"no end after {ran.seconds:g} s" if ran.timed_out else f"exit {ran.exit_code}"
        return Breach(
            f"{shown(self.command)} to exit 0",
            f"{ending}: {ran.output.strip() or 'it printed nothing'}",
            moment,
        )
