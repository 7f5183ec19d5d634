"""The check on what an attempt uses: tokens, money and time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Annotated, Self

from pydantic import Field, PositiveInt, model_validator

from turnproof import trace as events
from turnproof.checks.check import Breach, Check
from turnproof.checks.needs import Need, Spending
from turnproof.checks.selectors import Selector
from turnproof.checks.transcript import Moment, Transcript
from turnproof.records import Authored

Limit = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Uses = list[tuple[Moment, float]]


class Allowance(Authored):
    """`tokens` are input and output together, and `cost` is in US dollars."""

    tokens: PositiveInt | None = None
    cost: Limit | None = None
    seconds: Limit | None = None

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.tokens or self.cost or self.seconds):
            raise ValueError("give any of `tokens`, `cost` and `seconds`")
        return self


class Spends(Check):
    """The agent and its subagents use no more than this. What a judge uses does not count."""

    spends: Allowance

    @property
    def needs(self) -> tuple[Need, ...]:
        return (Spending(bool(self.spends.tokens), bool(self.spends.cost), bool(self.spends.seconds)),)

    @property
    def sought(self) -> list[Selector]:
        return [Selector(event="model-responded" if self.spends.tokens or self.spends.cost else "run-ended")]

    def breach(self, transcript: Transcript) -> Breach | None:
        replies = [(m, reply) for m, reply in transcript.each(events.ModelResponded) if reply.role == "agent"]
        measures: list[tuple[float | None, str, Uses]] = [
            (self.spends.tokens, "{:,.0f} tokens", [(m, r.usage.input + r.usage.output) for m, r in replies]),
            (self.spends.cost, "${:.6g}", [(m, reply.cost or 0) for m, reply in replies]),
            (self.spends.seconds, "{:.4g} s", list(_working_time(transcript))),
        ]
        for limit, unit, uses in measures:
            if limit and (moment := _crossing(uses, limit)):
                total = sum(amount for _, amount in uses)
                return Breach(f"at most {unit.format(limit)}", f"it used {unit.format(total)}", moment)
        return None


def _crossing(uses: Uses, limit: float) -> Moment | None:
    total = 0.0
    for moment, amount in uses:
        if round(total := total + amount, 9) > limit:
            return moment
    return None


def _working_time(transcript: Transcript) -> Iterator[tuple[Moment, float]]:
    """The seconds before each moment, while a run is open. Starting up and failed requests are left out."""
    running: set[str] = set()
    ready = {(moment.thread, moment.run): moment.index for moment in transcript.of_kind("agent-ready")}
    for earlier, moment in pairwise(transcript.moments):
        match earlier.event:
            case events.RunStarted():
                running.add(earlier.thread)
            case events.RunEnded():
                running.discard(earlier.thread)
        is_failing = events.ModelFailed in (type(earlier.event), type(moment.event))
        is_starting = moment.index <= ready.get((moment.thread, moment.run), -1)
        if running and not (is_failing or is_starting):
            yield moment, moment.event.at - earlier.event.at
