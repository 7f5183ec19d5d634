"""Builds a trace from what a reader finds: turns and runs, steps, calls, subagents, and what is missing."""

import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from turnproof import trace as t
from turnproof.agents.calls import CanonicalCall, canonical_calls
from turnproof.documents import Place
from turnproof.models.tools import Arguments
from turnproof.records import Record
from turnproof.text import clip
from turnproof.toolnames import SUBAGENT
from turnproof.transcripts.other_tools import as_known_today
from turnproof.transcripts.session import ImportedSession
from turnproof.verdict import Usage

UNKNOWN = "unknown"
MAIN = ""
"""A reader names a subagent by any key of its own, and the main thread by this one."""
TICK = 1e-6  # Events keep their order when a saved trace is sorted by time.
WHOLE_OUTPUTS = 96 * 2**20  # bytes of a session's tool results that are kept whole
CUT_OUTPUT = 1_000  # characters that are kept of each later one

UNFINISHED = "The session is still being written, or was cut short. It was read as far as it goes."
COMPACTED = "The session was compacted. It was read as far as its file goes."
START_MISSING = "The file begins in the middle of its session."
SUBAGENTS_MISSING = "The work of a subagent is not in the session's files, and so was not checked."
OUTPUTS_CUT = "The session is so large that only the ends of its later tool results were read."
OUTCOMES_MISSING = "The file does not say how some calls ended."


@dataclass(slots=True)
class OpenStep:
    """A model response. Its parts come over several lines, so its event is made last, for `index`."""

    index: int
    at: float
    thread: str
    model: str | None
    stop: str = ""
    usage: Usage | None = None
    cost: float | None = None
    calls: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Run:
    """Its `outcome` is how it ends if nothing more comes."""

    number: int
    outcome: t.RunOutcome = "interrupted"
    words: list[str] = field(default_factory=list)
    error: str | None = None


class _Delegation(NamedTuple):
    """A subagent whose work must be there: as a thread with one of these `keys`, and with so many `calls`."""

    keys: tuple[str, ...] = ()
    calls: int | None = None


class TraceBuilder:
    """A reader calls `move` for each record, and then says what the record holds."""

    def __init__(self, path: Path, agent: str) -> None:
        self.agent = agent
        self.version = ""
        self.workspace = ""
        self._path = path
        self._at, self._place = 0.0, Place(path, 0)
        self._is_timed = False
        self._events: list[t.Event] = []
        self._places: list[Place] = []
        self._threads = {MAIN: t.ROOT}
        self._steps: list[OpenStep] = []
        self._latest: dict[str, OpenStep] = {}
        self._open: dict[tuple[str, str], list[t.ToolCalled]] = {}
        self._run: _Run | None = None
        self._runs = self._turns = self._outputs = 0
        self._delegations: dict[str, _Delegation] = {}
        self._unfinished: set[str] = set()
        """The threads that have not answered since their last call."""
        self._wake: t.Trigger | None = None
        self._notes: set[str] = set()
        self._gaps: dict[t.Gap, str] = {}

    def move(self, at: float, place: Place) -> None:
        """`at` is 0 for a record with no time."""
        self._at, self._place = max(self._at, at), place
        self._is_timed |= at > 0

    # What the user, or the agent's own program, did

    def prompted(self, text: str, key: str = MAIN) -> None:
        """A new turn. A subagent's prompt is already in the call that started it."""
        if key == MAIN:
            self._end_run()
            self._turns += 1
            self._add(t.TurnStarted, turn=self._turns, kind="say")
            self._add(t.Prompted, thread=t.ROOT, text=text)
            self._start_run("prompt")

    def steered(self, text: str, key: str = MAIN) -> None:
        """A message that joins the run in progress."""
        if not self.is_working:
            self.prompted(text, key)
        elif key == MAIN:
            self._add(t.Prompted, thread=t.ROOT, text=text)

    def woken(self, trigger: t.Trigger, key: str = MAIN) -> None:
        """If the model had answered and now goes on, that is a new run."""
        if key == MAIN and not self.is_working:
            self._wake = trigger

    def notified(self, text: str) -> None:
        """The model was told that a command in the background had ended."""
        self._add(t.ModelRequested, thread=t.ROOT, prompts=(text,))
        self.woken("background")

    def ended(self, outcome: t.RunOutcome, key: str = MAIN, error: str | None = None) -> None:
        """The run is over, unless another step follows."""
        if error:
            self._add(t.ModelFailed, thread=self._thread(key), cause="provider", message=error, final=True)
        self._unfinished.discard(key)
        if key == MAIN and self._run:
            self._run.outcome, self._run.error = outcome, error

    @property
    def is_working(self) -> bool:
        return self._run is not None and self._run.outcome == "interrupted"

    # What the model did

    def step(self, model: str | None, key: str = MAIN) -> OpenStep:
        if key == MAIN:
            if self._wake or not self._run:
                self._end_run()
                self._start_run(self._wake or "prompt")
            self._run = _Run(self._runs)
        thread, model = self._thread(key), model if isinstance(model, str) else None
        self._add(t.StepStarted, thread=thread)
        self._latest[key] = step = OpenStep(len(self._events), self._at, thread, model)
        self._steps.append(step)
        self._append(self._events[-1])  # This holds the place of the response.
        return step

    def latest_step(self, key: str = MAIN) -> OpenStep | None:
        return self._latest.get(key)

    def said(self, text: str, key: str = MAIN) -> None:
        if text.strip():
            self._add(t.Said, thread=self._thread(key), text=text)
            if key == MAIN and self._run:
                self._run.words.append(text)

    def called(
        self, call: str, name: str, given: Arguments | str, key: str = MAIN, native: str = ""
    ) -> list[t.ToolCalled]:
        """A call as the agent spells it. `native` is its name, if the reader has changed that."""
        calls = canonical_calls(self.agent, call, *as_known_today(name, given), [self.workspace])
        return self.called_canonically(native or name, list(calls), key)

    def called_canonically(
        self, native: str, calls: list[CanonicalCall], key: str, fake: bool = False
    ) -> list[t.ToolCalled]:
        """The first of `calls` has the model's own id."""
        step, call = self._latest.get(key) or self.step(None, key), calls[0][0]
        events = [
            t.ToolCalled(
                at=self._tick(),
                thread=step.thread,
                call=id,
                tool=tool,
                native=native,
                arguments=given,
                fake=fake,
            )
            for id, tool, given in calls
        ]
        for event in events:
            self._append(event)
        step.calls.append(call)
        self._unfinished.add(key)
        if events[0].tool == SUBAGENT:
            self.delegated(call)
        self._open[key, call] = events
        if key == MAIN and self._run:
            self._run.outcome = "interrupted"
        return events

    def delegated(self, call: str, *keys: str, calls: int | None = None) -> None:
        """This call started a subagent. Give the keys that its thread may have, and its `calls`, if known."""
        self._delegations[call] = _Delegation(keys, calls)

    def is_open(self, call: str, key: str = MAIN) -> bool:
        return (key, call) in self._open

    def returned(
        self,
        call: str,
        ok: bool | None,
        output: str,
        key: str = MAIN,
        *,
        folder: str | None = None,
        late: bool = False,
        was_stopped: bool = False,
    ) -> None:
        """`ok` is None if the file does not say. Only a call's first result counts.

        A subagent's call that failed started nothing, unless it `was_stopped` while it ran.
        """
        self._outputs += sys.getsizeof(output)
        if self._outputs > WHOLE_OUTPUTS and len(output) > CUT_OUTPUT:
            self.lacks("outputs", OUTPUTS_CUT)
            output = clip(output, CUT_OUTPUT)
        for event in self._open.pop((key, call), ()):
            if ok is None:
                self.lacks("outcomes", OUTCOMES_MISSING)
            if ok is False and not was_stopped:
                self._delegations.pop(call, None)
            self._add(
                t.ToolReturned,
                thread=event.thread,
                call=event.call,
                ok=ok is not False,
                output=output,
                folder=folder if event.tool == "bash" else None,
                late=late,
                assumed=ok is None,
            )

    # What a reader should know

    def note(self, text: str) -> None:
        if text not in self._notes:
            self._notes.add(text)
            self._add(t.Noted, text=text)

    def lacks(self, gap: t.Gap, why: str) -> None:
        if gap not in self._gaps:
            self._gaps[gap] = why
            self.note(why)

    def compacted(self, key: str = MAIN) -> None:
        """Agents keep the earlier records, unless the file itself begins with the summary."""
        if key == MAIN and not self._steps:
            self.lacks_its_start(compacted=True)
        self.note(COMPACTED)

    def lacks_its_start(self, *, compacted: bool = False) -> None:
        """Steps before the file's first prompt go on with a run whose opening is not there."""
        if compacted:
            self._gaps.pop("start", None)  # Its first record may have shown that something went before.
            self.lacks("compacted", COMPACTED)
        else:
            self.lacks("start", START_MISSING)
        self.woken("recovery")

    def damaged(self, fault: str) -> None:
        file, line = self._place
        self.lacks("lines", f"Line {line} of {file.name} is damaged: {fault}.")

    def finish(self, *, may_be_cut: bool) -> ImportedSession:
        """A file of lines `may_be_cut` between any two, which only a thread that is still working shows."""
        if may_be_cut and self.is_working:
            self.lacks("end", UNFINISHED)
        if self._lacks_a_subagent(self._unfinished if may_be_cut else set()):
            self.lacks("subagents", SUBAGENTS_MISSING)
        if not self._is_timed:
            self._gaps["times"] = "The file gives no times."
        self._end_run()
        self._add(t.Settled, thread=t.ROOT)
        for step in self._steps:
            self._events[step.index] = _lean(_responded(step))
        at = self._events[0].at
        opening: list[t.Event] = [
            t.AttemptStarted(at=at, imported=True, gaps=self._gaps),
            t.ThreadStarted(at=at, thread=t.ROOT),
            t.AgentReady(at=at, thread=t.ROOT, version=self.version or UNKNOWN),
        ]
        own = [step for step in self._steps if step.thread == t.ROOT] or self._steps
        models = Counter(step.model for step in own if step.model).most_common(1)
        return ImportedSession(
            self._path,
            self.agent,
            models[0][0] if models else UNKNOWN,
            opening + self._events,
            self._places[:1] * len(opening) + self._places,
            self._gaps,
        )

    def _lacks_a_subagent(self, unfinished: set[str]) -> bool:
        made = Counter(event.thread for event in self._events if isinstance(event, t.ToolCalled))
        others, unnamed = self._threads.keys() - {MAIN}, 0
        for keys, calls in self._delegations.values():
            key = next((key for key in keys if key in self._threads), None)
            if not keys:
                unnamed += 1
            elif key is None or (key in unfinished if calls is None else made[self._threads[key]] < calls):
                return True
            others -= {key}
        return unnamed > len(others - unfinished)

    def _start_run(self, trigger: t.Trigger) -> None:
        self._runs += 1
        self._run, self._wake = _Run(self._runs), None
        self._add(t.RunStarted, thread=t.ROOT, run=self._runs, trigger=trigger, by_agent=trigger == "wake")

    def _end_run(self) -> None:
        """A run ends at the time of its last event, and not when the next prompt comes."""
        if run := self._run:
            answer = "\n".join(run.words) if run.outcome == "completed" else ""
            ended = t.RunEnded(
                at=self._events[-1].at,
                thread=t.ROOT,
                run=run.number,
                outcome=run.outcome,
                answer=answer,
                cause="provider" if run.error else None,
                error=run.error,
            )
            self._events.append(ended)
            self._places.append(self._places[-1])

    def _thread(self, key: str) -> str:
        if key not in self._threads:
            self._threads[key] = f"{t.ROOT}.{len(self._threads)}"
            self._add(t.ThreadStarted, thread=self._threads[key], parent=t.ROOT)
        return self._threads[key]

    def _tick(self) -> float:
        self._at += TICK
        return self._at

    def _add(self, kind: Any, /, **fields: Any) -> None:
        self._append(kind(at=self._tick(), **fields))

    def _append(self, event: t.Event) -> None:
        self._events.append(_lean(event))
        self._places.append(self._place)


def _responded(step: OpenStep) -> t.ModelResponded:
    return t.ModelResponded(
        at=step.at,
        thread=step.thread,
        model=step.model,
        stop=step.stop,
        calls=tuple(step.calls),
        usage=_lean(step.usage or Usage()),
        cost=step.cost,
    )


def _lean[R: Record](record: R) -> R:
    """Without pydantic's set of the fields that were given, which takes more memory than the fields do."""
    record.model_fields_set.clear()
    return record
