"""What the events say about one thread. A thread decides what to do next from this alone.

So a restart needs no record of its own: it replays the events and carries on.
"""

import json
from collections import deque
from dataclasses import dataclass, field

from turnproof import trace
from turnproof.host.protocol import ItemKind
from turnproof.host.transitions import DELIVERY, RUN, require

ThreadMessage = trace.Prompted | trace.Said | trace.ToolCalled | trace.ToolReturned | trace.Notified


def item(message: ThreadMessage) -> tuple[ItemKind, str]:
    match message:
        case trace.Prompted():
            return "user-message", message.text
        case trace.Said():
            return "assistant-message", message.text
        case trace.ToolCalled():
            return "tool-call", f"{message.tool} {json.dumps(message.arguments, ensure_ascii=False)}"
        case trace.ToolReturned():
            return "tool-result", message.output
        case trace.Notified():
            return "notification", message.text


@dataclass
class Run:
    """`prompt` and the children in `notices` are the run's input, which a recovery sends again."""

    number: int
    trigger: trace.Trigger
    by_agent: bool = False
    prompt: str | None = None
    notices: list[str] = field(default_factory=list)
    ended: trace.RunEnded | None = None
    assessed: bool = False

    @property
    def state(self) -> str:
        return self.ended.outcome if self.ended else "running"


@dataclass
class Assignment:
    """All that has happened since a prompt, until its result is given."""

    began: float
    prompts: list[str] = field(default_factory=list)
    runs: int = 0
    tool_calls: int = 0
    assessments: list[trace.Assessment] = field(default_factory=list)


@dataclass
class History:
    id: str
    parent: History | None
    children: list[History] = field(default_factory=list)
    messages: list[ThreadMessage] = field(default_factory=list)
    queued: deque[str] = field(default_factory=deque)
    runs: list[Run] = field(default_factory=list)
    deliveries: dict[str, trace.DeliveryState] = field(default_factory=dict)
    undelivered: list[str] = field(default_factory=list)
    background: tuple[str, ...] = ()
    answer: str = ""
    assignment: Assignment | None = None
    published: trace.ResultPublished | None = None
    result: trace.Concluded | None = None
    served: bool = False
    cancelled: bool = False
    settled: bool = False
    expects_wake: bool = False

    @property
    def depth(self) -> int:
        return self.parent.depth + 1 if self.parent else 0

    @property
    def state(self) -> str | None:
        """The state of the latest run."""
        return self.runs[-1].state if self.runs else None

    @property
    def has_unfinished_children(self) -> bool:
        return any(not child.published for child in self.children)

    def apply(self, event: trace.Event) -> None:
        if isinstance(event, ThreadMessage):
            self.messages.append(event)
        match event:
            case trace.ToolCalled() if self.assignment:
                self.assignment.tool_calls += 1
            case trace.Prompted():
                self.queued.append(event.text)
                self.assignment = self.assignment or Assignment(event.at)
                self.settled = False
            case trace.RunStarted():
                self._start(event)
            case trace.RunEnded():
                self._end(event)
            case trace.AgentReady():
                self.served, self.settled = True, False
            case trace.DeliveryChanged():
                self._deliver(event)
            case trace.BackgroundChanged():
                self.background = event.running
                self.expects_wake = self.state == "completed"
            case trace.Assessed() if self.assignment:
                self.assignment.assessments.append(trace.Assessment.model_validate(dict(event)))
                self.runs[-1].assessed = True
            case trace.ResultPublished():
                self.published, self.assignment, self.expects_wake = event, None, False
            case trace.Concluded():
                self.result, self.assignment, self.expects_wake = event, None, False
            case trace.ThreadCancelled():
                self.cancelled, self.settled = True, False
            case trace.Settled():
                self.settled, self.expects_wake = True, False

    def _start(self, event: trace.RunStarted) -> None:
        require(RUN, f"A run of thread {self.id}", self.state, "running")
        run = Run(event.run, event.trigger, event.by_agent)
        match event.trigger:
            case "prompt":
                run.prompt = self.queued.popleft()
                if self.assignment:
                    self.assignment.prompts.append(run.prompt)
            case "wake" | "feedback":
                run.prompt = self.queued.pop()
            case "notification":
                run.notices = list(self.undelivered)
            case "recovery" | "background" if self.runs:
                # Neither has input of its own: each carries on with what the run before was told.
                run.prompt, run.notices = self.runs[-1].prompt, list(self.runs[-1].notices)
        self.runs.append(run)
        self.settled = self.expects_wake = False
        if self.assignment:
            self.assignment.runs += 1

    def _end(self, event: trace.RunEnded) -> None:
        require(RUN, f"Run {event.run} of thread {self.id}", self.state, event.outcome)
        run = self.runs[-1]
        run.ended = event
        if event.answer or run.trigger != "background":  # A silent wake keeps the last answer.
            self.answer = event.answer
        if event.outcome == "failed":
            # Drop these notifications, or a failing agent would be sent them for ever.
            self.undelivered = [child for child in self.undelivered if child not in run.notices]

    def _deliver(self, event: trace.DeliveryChanged) -> None:
        child = event.child
        require(DELIVERY, f"The delivery from thread {child}", self.deliveries.get(child), event.state)
        self.deliveries[child] = event.state
        if event.state == "pending":
            self.undelivered.append(child)
            return
        if child in self.undelivered:
            self.undelivered.remove(child)
        if self.runs and child not in self.runs[-1].notices:
            self.runs[-1].notices.append(child)
