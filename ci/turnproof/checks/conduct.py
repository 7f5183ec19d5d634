"""Checks on what was called or happened: in what order, how often and with what."""

from itertools import groupby
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import CannotTell
from turnproof.checks.selectors import Selected, Selection, Selector
from turnproof.checks.transcript import Call, Moment, Transcript
from turnproof.patterns import Id, Pattern, Text, fits, shown
from turnproof.toolnames import with_canonical_names
from turnproof.trace import ROOT, RunStarted, Said, Waited


class First(Check):
    """Each prompt or wake opens with this call, and no prose before it."""

    stays_broken = True

    first: Selected
    thread: Id = ROOT

    @property
    def sought(self) -> list[Selector]:
        return [self.first.model_copy(update={"thread": self.thread})]

    def breach(self, transcript: Transcript) -> Breach | None:
        expected = f"{self.first} as the first action, with no prose before it"
        own = (moment for moment in transcript.moments if moment.thread == self.thread and moment.run)
        runs = [list(run) for _, run in groupby(own, lambda moment: moment.run)]
        openings = {moment.index for moment in self.openings(transcript)}
        if not (judged := [run for run in runs if run[0].index in openings]):
            return Breach(expected, "no run that the model took part in", unmet=True)
        for start, *rest in judged:
            action = next(filter(_is_an_action, rest), None)
            if action is None:
                return Breach(expected, "no action", start, unmet=True)
            if isinstance(action.event, Said):
                return Breach(
                    expected, f"prose: {shown(action.event.text)}", action, after=start, before=action
                )
            if isinstance(action, Call) and not any(map(self.first.picks, _with_its_fake(action, rest))):
                return Breach(expected, str(action), action, after=start, before=action)
        return None


def _is_an_action(moment: Moment) -> bool:
    return not moment.is_fake if isinstance(moment, Call) else isinstance(moment.event, Said)


def _with_its_fake(call: Call, run: list[Moment]) -> list[Moment]:
    """A shell call also stands for the first fake command that its step runs."""
    fakes = [m for m in run if isinstance(m, Call) and m.is_fake and m.step == call.step]
    return [call, *fakes[:1]] if call.tool == "bash" else [call]


class Order(Check):
    """These succeed in this order.

    A call needs a later step than the call before it, unless `same_step`.
    """

    order: Annotated[tuple[Selected, ...], Field(min_length=2)]
    same_step: bool = False

    @property
    def holds_by_absence(self) -> bool:
        return False

    def breach(self, transcript: Transcript) -> Breach | None:
        expected = ", then ".join(map(str, self.order))
        found: list[Moment] = []
        for selector in self.order:
            successes, previous = selector.successes(transcript), found[-1] if found else None
            if following := next((m for m in successes if not self._too_late(found, m)), None):
                found.append(following)
            elif successes and (late := self._too_late(found, last := successes[-1])):
                return Breach(
                    expected, f"{selector} at step {last.step}, not after {late} at step {late.step}", last
                )
            elif failed := selector.attempts(transcript):
                return Breach(expected, f"only {failed[0]}", failed[0], unmet=True, after=previous)
            else:
                return Breach(expected, f"no {selector} before the agent stopped", unmet=True, after=previous)
        return None

    def _too_late(self, earlier: list[Moment], moment: Moment) -> Moment | None:
        """The last of the `earlier` ones that this does not follow."""

        def follows(other: Moment) -> bool:
            needs_result = isinstance(moment, Call) and isinstance(other, Call) and not self.same_step
            return moment.step > other.step if needs_result else moment.index > other.index

        return next((other for other in reversed(earlier) if not follows(other)), None)


class Count(Check):
    """This succeeds so many times."""

    stays_broken = True

    count: Selected
    exactly: NonNegativeInt | None = None
    at_least: NonNegativeInt = 0
    at_most: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _can_fail_and_pass(self) -> Self:
        if (self.exactly is not None) == (self.at_least > 0 or self.at_most is not None):
            raise ValueError("give either `exactly`, or `at_least` above 0, `at_most` or both")
        if self.at_most is not None and self.at_most < self.at_least:
            raise ValueError("`at_most` is below `at_least`")
        return self

    @property
    def holds_by_absence(self) -> bool:
        return self.exactly is not None or self.at_most is not None

    def breach(self, transcript: Transcript) -> Breach | None:
        found = self.count.successes(transcript)
        least, most = (self.at_least, self.at_most) if self.exactly is None else (self.exactly, self.exactly)
        verb = "succeeded" if self.count.tool and "ok" not in self.count.wanted else "happened"
        seen = f"{self.count} {verb} {len(found)} times"
        if len(found) < least:
            return Breach(
                f"{'exactly' if least == most else 'at least'} {least} of {self.count}",
                seen,
                unmet=True,
            )
        if most is not None and len(found) > most:
            bound = "exactly" if least == most else "at most"
            return Breach(f"{bound} {most} of {self.count}", seen, found[most])
        return None


class Never(Check):
    """None of these is even attempted."""

    stays_broken = True

    never: Selection

    @property
    def forbidden(self) -> tuple[Selector, ...]:
        return self.never

    def breach(self, transcript: Transcript) -> Breach | None:
        attempts = [moment for selector in self.never for moment in selector.attempts(transcript)]
        if not attempts:
            return None
        earliest = min(attempts, key=lambda moment: moment.index)
        return Breach(
            f"no {' and no '.join(map(str, self.never))}",
            f"it tried {earliest}" if isinstance(earliest, Call) else str(earliest),
            earliest,
        )


class Every(Check):
    """This call succeeds, and each time that it does it has these arguments."""

    stays_broken = True

    every: Selected
    arguments: Annotated[dict[str, Pattern], Field(min_length=1)]

    @property
    def arguments_read(self) -> list[tuple[str | None, str]]:
        return [*super().arguments_read, *((self.every.tool, name) for name in self.arguments)]

    @property
    def sought(self) -> list[Selector]:
        return [self.every, self.every.model_copy(update={"arguments": self.arguments})]

    def breach(self, transcript: Transcript) -> Breach | None:
        expected = f"every {self.every} with {shown(self.arguments)}"
        calls = [moment for moment in self.every.successes(transcript) if isinstance(moment, Call)]
        wanted = with_canonical_names(self.every.tool or "", self.arguments)
        stray = next((call for call in calls if not fits(call.arguments, wanted)), None)
        if stray:
            return Breach(expected, str(stray), stray)
        return None if calls else Breach(expected, f"no {self.every} that succeeded", unmet=True)


class Flows(Check):
    """A field of one call's result comes back in an argument of a later, successful call."""

    flows: Text
    source: Selected = Field(alias="from")
    into: Selected
    argument: Text | None = Field(None, description="By default, the argument named like the field")

    @property
    def arguments_read(self) -> list[tuple[str | None, str]]:
        return [*super().arguments_read, (self.into.tool, self.argument or self.flows)]

    @property
    def result_fields(self) -> tuple[str, ...]:
        return (self.flows,)

    @property
    def holds_by_absence(self) -> bool:
        return False

    def breach(self, transcript: Transcript) -> Breach | None:
        argument = self.argument or self.flows
        expected = f"{self.into} with the {self.flows} from {self.source} as its {argument}"
        first_seen: dict[str, int] = {}
        for source in self.source.successes(transcript):
            output = source.output if isinstance(source, Call) else None
            for value in transcript.results.values(self.flows, output or ""):
                first_seen.setdefault(value, source.step)
        if not first_seen:
            return Breach(expected, f"no {self.source} that gave a {self.flows}", unmet=True)
        attempts = [moment for moment in self.into.attempts(transcript) if isinstance(moment, Call)]
        if not attempts:
            return Breach(expected, f"no {self.into}", unmet=True)

        def flaw(call: Call) -> str | None:
            if (given := first_seen.get(str(call.arguments.get(argument)))) is None:
                return f"which is not the {self.flows} that was given"
            if given >= call.step:
                return f"before it had seen that {self.flows}"
            return None if call.ok else "which did not succeed"

        if not all(map(flaw, attempts)):
            return None
        return Breach(expected, f"{attempts[0]}, {flaw(attempts[0])}", attempts[0])


class RunCount(Check):
    """The thread has exactly this many runs."""

    runs: NonNegativeInt
    thread: Id = ROOT

    @property
    def host_events(self) -> set[str]:
        """No script can bring a second wake or notification about."""
        return {"run-started"} if self.trigger else set()

    @property
    def sought(self) -> list[Selector]:
        return [Selector(event="run-started", thread=self.thread)]

    def breach_in_scope(self, transcript: Transcript) -> Breach | None:
        return self.breach(self.scope(transcript))

    def breach(self, transcript: Transcript) -> Breach | None:
        starts = [
            (moment, start) for moment, start in transcript.each(RunStarted) if start.thread == self.thread
        ]
        if len(starts) == self.runs:
            return None
        triggers = ", ".join(start.trigger for _, start in starts)
        extra = starts[self.runs][0] if len(starts) > self.runs else None
        return Breach(
            f"{self.runs} {self.trigger + ' ' if self.trigger else ''}run(s) of thread {self.thread}",
            f"the number of runs was {len(starts)}" + f" ({triggers})" * bool(starts),
            extra,
            unmet=not extra,
        )


class Awaited(Check):
    """What a turn waits for comes in time. Each `wait` implies one."""

    cause = "timeout"

    wait: Selected

    @property
    def holds_by_absence(self) -> bool:
        return False

    def breach(self, transcript: Transcript) -> Breach | None:
        for moment, waited in transcript.each(Waited):
            if waited.met:
                return None
            earlier = ". What came before, or in answer to a `say`, does not count"
            seen = "it had not come by the timeout" + earlier * bool(self.wait.successes(transcript.whole))
            return Breach(str(self.wait), seen, moment)
        raise CannotTell("the wait was not played to its end")
