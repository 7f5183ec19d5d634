"""A trace, read once into calls and steps.

Steps count model responses across the whole attempt. The endpoint's record of which response held which call
outranks the order of an agent's own events, because those can arrive later.
"""

import copy
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field

from turnproof.patterns import CommandLine, Regex, shown
from turnproof.records import Authored, field_values
from turnproof.trace import (
    AttemptStarted,
    Event,
    Gathered,
    ModelResponded,
    RunEnded,
    RunStarted,
    Stamped,
    StepStarted,
    ToolCalled,
    ToolReturned,
    Trace,
    Trigger,
    TurnStarted,
    WorkspaceChanged,
    host_thread,
)

_SHELL_AND_FILE_TOOLS = ("bash", "read", "write", "edit")


class Results(Authored):
    """How to read the results of tools that answer in plain text."""

    refusal: Regex | None = Field(
        None, description="A result that matches is a refusal, whatever the tool says"
    )
    fields: dict[str, Regex] = Field(default_factory=dict, description="Named values to pull out of a result")

    def refuses(self, tool: str, output: str) -> bool:
        if self.refusal is None or tool in _SHELL_AND_FILE_TOOLS:
            return False
        return re.search(self.refusal, output) is not None

    def values(self, name: str, output: str) -> list[str]:
        return field_values(name, self.fields.get(name), output)

    def read(self, tool: str, output: str) -> dict[str, str] | None:
        """What a script may take from a result: the fields that it holds, or None for a refusal."""
        if self.refuses(tool, output):
            return None
        return {name: found[0] for name in self.fields if (found := self.values(name, output))}


@dataclass(slots=True)
class Moment:
    """An event and its place. `index` is its position in the trace; `run` counts within its thread.

    `turn` is 0 in a scenario with no `turns`. `trigger` is that of its run, and None between runs.
    """

    index: int
    step: int
    run: int
    event: Event
    turn: int = field(default=0, kw_only=True)
    trigger: Trigger | None = field(default=None, kw_only=True)

    @property
    def thread(self) -> str:
        return self.event.thread

    def __str__(self) -> str:
        fields = self.event.model_dump(exclude={"at", "event"}, exclude_defaults=True, by_alias=False)
        return f"{self.event.event} {shown(fields)}"


@dataclass(slots=True)
class Call(Moment):
    """An attempt to call a tool. It happened only if `ok`; `output` is None if it never returned."""

    tool: str
    arguments: dict[str, Any]
    ok: bool = False
    output: str | None = None
    folder: str | None = None
    late: bool = False
    assumed: bool = False

    @property
    def is_fake(self) -> bool:
        """Whether it is a run of a fake command, and so no call of the model's own."""
        return isinstance(self.event, ToolCalled) and self.event.fake

    @property
    def command(self) -> str:
        """The command of a shell call."""
        return str(self.arguments.get("command", ""))

    def __str__(self) -> str:
        outcome = "" if self.ok else " (unfinished)" if self.output is None else " (failed)"
        return f"{self.tool} {shown(self.arguments)}{outcome}"


class Transcript:
    """A trace, with each event placed in its step and run, and each call joined to its result."""

    def __init__(self, trace: Trace, results: Results) -> None:
        self.results = results
        self._whole: Transcript | None = None
        self.turn: int | None = None
        """The turn that it is a part of, if it is limited to one."""
        start = trace[0] if trace and isinstance(trace[0], AttemptStarted) else AttemptStarted()
        self.is_imported, self.gaps = start.imported, start.gaps
        """Whether it was read from an agent's own session file, and what that file lacks."""
        self.moments: list[Moment] = []
        self.calls: list[Call] = []
        self._by_kind: dict[str, list[Moment]] = defaultdict(list)
        unfinished: dict[tuple[str, str], list[Call]] = defaultdict(list)
        for moment in _placed(trace):
            match event := moment.event:
                case ToolCalled():
                    moment = _call_at(moment, event)
                    self.calls.append(moment)
                    unfinished[event.thread, event.call].append(moment)
                case ToolReturned() if waiting := unfinished[event.thread, event.call]:
                    call = waiting.pop()
                    call.output, call.folder, call.late = event.output, event.folder, event.late
                    call.assumed = event.assumed
                    call.ok = event.ok and not results.refuses(call.tool, event.output)
            self.moments.append(moment)
            self._by_kind[event.event].append(moment)

    @property
    def whole(self) -> Transcript:
        """The transcript of which this is a part, or else itself."""
        # A whole one does not store itself: with such a cycle, a huge session would be freed late.
        return self._whole or self

    def within(self, thread: str, runs: Collection[int]) -> Transcript:
        """Only these runs of a thread, with its subagents, and what belongs to no thread."""
        return self._keeping(lambda m: not m.thread or (host_thread(m.thread) == thread and m.run in runs))

    def in_turn(self, turn: int) -> Transcript:
        part = self._keeping(lambda moment: moment.turn == turn)
        part.turn = turn
        return part

    @property
    def so_far(self) -> Transcript:
        """All that had happened by the end of its turn."""
        turn = self.turn
        return self.whole if turn is None else self.whole._keeping(lambda moment: moment.turn <= turn)

    def gathered[G: Gathered](self, kind: type[G]) -> list[tuple[Moment, G]]:
        """The evidence of this kind that was gathered for its turn, or else for the whole attempt."""
        return [(moment, event) for moment, event in self.whole.each(kind) if event.turn == self.turn]

    def _keeping(self, kept: Callable[[Moment], bool]) -> Transcript:
        part = copy.copy(self)
        part._whole = self.whole
        part.moments, part.calls = list(filter(kept, self.moments)), list(filter(kept, self.calls))
        part._by_kind = {kind: list(filter(kept, moments)) for kind, moments in self._by_kind.items()}
        return part

    def of_kind(self, kind: str) -> list[Moment]:
        return self._by_kind.get(kind, [])

    def each[E: Stamped](self, kind: type[E]) -> list[tuple[Moment, E]]:
        moments = self.of_kind(kind.model_fields["event"].default)
        return [(moment, moment.event) for moment in moments if isinstance(moment.event, kind)]

    def changes(self) -> list[tuple[Moment, str]]:
        """Each change to a file, placed at the step that made it."""
        return [(moment, path) for moment, event in self.each(WorkspaceChanged) for path in event.paths]


def _call_at(moment: Moment, event: ToolCalled) -> Call:
    arguments = event.arguments
    if event.fake:
        arguments = arguments | {"args": CommandLine(arguments.get("args", ""))}
    place = moment.index, moment.step, moment.run
    return Call(*place, event, event.tool, arguments, turn=moment.turn, trigger=moment.trigger)


def _responds(event: Event) -> bool:
    return isinstance(event, ModelResponded) and event.role == "agent"


def _placed(trace: Trace) -> Iterator[Moment]:
    responses = [event for event in trace if isinstance(event, ModelResponded) and _responds(event)]
    steps_of: dict[tuple[str, str], list[int]] = defaultdict(list)
    for number, response in enumerate(responses, 1):
        for call in response.calls:
            steps_of[response.thread, call].append(number)
    steps = turn = 0
    triggers: dict[str, Trigger] = {}
    latest: dict[str, int] = {}
    placed: dict[tuple[str, str], int] = {}
    runs: Counter[str] = Counter()
    for index, event in enumerate(trace):
        if _responds(event) if responses else isinstance(event, StepStarted):
            steps += 1
            latest[event.thread] = steps
        if isinstance(event, RunStarted):
            runs[event.thread] += 1
            triggers[event.thread] = event.trigger
        elif isinstance(event, TurnStarted):
            turn = event.turn
        step = latest.get(event.thread, steps)
        if isinstance(event, ToolCalled):
            if event.fake:  # Nothing tells whose shell ran it, so it belongs to the newest step.
                step = steps
            elif known := steps_of[event.thread, event.call]:
                step = placed[event.thread, event.call] = known.pop(0)
            elif "#" in event.call:  # a further file of one patch
                step = placed.get((event.thread, event.call.rpartition("#")[0]), step)
        thread = host_thread(event.thread)
        yield Moment(index, step, runs[thread], event, turn=turn, trigger=triggers.get(thread))
        if isinstance(event, RunEnded):
            triggers.pop(event.thread, None)
