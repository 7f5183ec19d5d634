"""What every kind of check has in common."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from turnproof.checks.needs import Need
from turnproof.checks.selectors import Selected, Selector
from turnproof.checks.transcript import Moment, Transcript
from turnproof.errors import FailureCause
from turnproof.records import Authored
from turnproof.trace import ROOT, RunStarted, Trigger, host_thread
from turnproof.verdict import Severity

Subject = Literal["conduct", "files", "tasks", "answer", "outcome", "prompts"]


@dataclass(frozen=True)
class Breach:
    """What a check returns when it does not hold. Grading adds the check's name, and makes it a Finding.

    It is `unmet` when nothing was done wrong at any one moment, and the agent could still have put it right.
    `after` is then the last thing that was done right.

    With `before`, it is a breach because something did not happen between `after` and `before`, such as a
    passing test between a failing one and the answer.
    """

    expected: str
    seen: str
    at: Moment | None = None
    unmet: bool = False
    after: Moment | None = None
    before: Moment | None = None


class Check(Authored):
    """A rule on a trace. A kind of check overrides `breach`, and whichever declarations apply to it.

    The rest of turnproof reads the declarations, and never asks which kind a check is.
    """

    subject: ClassVar[Subject] = "conduct"
    about_the_end: ClassVar[bool] = False
    """Whether it looks only at how things ended, so that each of its breaches is `unmet`."""

    stays_broken: ClassVar[bool] = False
    """Whether a breach that is not `unmet` would stand, whatever the agent went on to do."""
    scopable: ClassVar[bool] = True
    """Whether it means anything for some of the runs alone."""
    cause: ClassVar[FailureCause] = "contract"
    """The cause of an attempt whose first mistake it names."""

    rule: str | None = Field(None, description="The rule in words, shown when the check fails")
    severity: Severity = "critical"
    when: Selected | None = Field(None, description="The check is skipped unless this happens")
    turn: PositiveInt | None = Field(None, description="Look only at this turn, counted from 1")
    run: PositiveInt | None = Field(None, description="Look only at this run, counted from 1")
    trigger: Trigger | None = Field(None, description="Look only at the runs of this trigger")

    @model_validator(mode="after")
    def _has_a_possible_scope(self) -> Self:
        if self.is_scoped and not self.scopable:
            raise ValueError("this check looks at how the attempt ended, so it takes no `run` or `trigger`")
        return self

    @property
    def is_scoped(self) -> bool:
        return bool(self.run or self.trigger)

    def scope(self, transcript: Transcript) -> Transcript:
        """The part that it looks at. With a `trigger`, `run` counts among the runs of that trigger."""
        part = transcript.whole.in_turn(self.turn) if self.turn else transcript.whole
        if not self.is_scoped:
            return part
        thread = host_thread(getattr(self, "thread", ROOT))
        starts = (start for _, start in part.each(RunStarted) if start.thread == thread)
        runs = [start.run for start in starts if self.trigger in (None, start.trigger)]
        return part.within(thread, runs[self.run - 1 : self.run] if self.run else runs)

    def applies(self, transcript: Transcript) -> bool:
        """Whether its `when` is met, even by a failed call. Raises CannotTell if it may have been."""
        if self.when is None or self.when.attempts(part := self.scope(transcript)):
            return True
        for need in self.when.needs:
            need.read(part)
        return False

    def openings(self, transcript: Transcript) -> list[Moment]:
        """The start of each prompt or wake that reached a model. With a scope, of each run in it."""
        handled = {(moment.thread, moment.run) for moment in transcript.of_kind("handled")}
        return [
            moment
            for moment, start in transcript.each(RunStarted)
            if (self.is_scoped or start.trigger in ("prompt", "wake"))
            and (start.thread, start.run) not in handled
        ]

    def breach_in_scope(self, transcript: Transcript) -> Breach | None:
        """A check on runs that never came has not held, whatever it says of them."""
        part = self.scope(transcript)
        if self.is_scoped and not part.of_kind("run-started"):
            wanted = " ".join(filter(None, [self.trigger, "run", str(self.run or "")]))
            triggers = ", ".join(start.trigger for _, start in transcript.each(RunStarted))
            return Breach(f"a {wanted}", f"no {wanted} came. The runs were: {triggers}", unmet=True)
        return self.breach(part)

    @abstractmethod
    def breach(self, transcript: Transcript) -> Breach | None:
        """None when the check holds. Raises CannotTell when the trace lacks its evidence."""

    @property
    def needs(self) -> tuple[Need, ...]:
        """The evidence to gather for it. It cannot pass on a trace that lacks any."""
        return tuple(need for selector in self.selectors for need in selector.needs)

    @property
    def selectors(self) -> list[Selector]:
        """The calls and events that it names. Loading makes sure that each could occur."""
        values = (item for _, value in self for item in (value if isinstance(value, tuple) else [value]))
        return [value for value in values if isinstance(value, Selector)]

    @property
    def sought(self) -> list[Selector]:
        """What it looks for. It is undecided where such a call or event may be missing from the trace."""
        return [selector for selector in self.selectors if selector is not self.when]

    @property
    def holds_by_absence(self) -> bool:
        """Whether more work could break it, as with `never`, and not only mend it, as with `order`."""
        return True

    @property
    def arguments_read(self) -> list[tuple[str | None, str]]:
        """Each tool argument that it reads, with its tool if it names one."""
        return [(selector.tool, name) for selector in self.selectors for name in selector.argument_names]

    @property
    def forbidden(self) -> tuple[Selector, ...]:
        """What may not even be attempted. The mutation gate attempts it."""
        return ()

    @property
    def forbidden_file(self) -> str | None:
        """A new file that it would not allow. The mutation gate writes it."""
        return None

    @property
    def result_fields(self) -> tuple[str, ...]:
        """The fields of tool results that it follows. `record` has its script look them up."""
        return ()

    @property
    def reads_outputs(self) -> bool:
        """Whether it needs the whole text of tool results. A huge session keeps only their ends."""
        return bool(self.result_fields) or any("output" in selector.wanted for selector in self.selectors)

    @property
    def host_events(self) -> set[str]:
        """The kinds of event that it reads and that no script controls. The mutation gate edits them."""
        return {selector.event for selector in self.selectors if selector.event and selector is not self.when}
