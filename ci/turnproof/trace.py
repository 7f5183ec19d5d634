"""An attempt's typed events. A trace is all that checks may read.

Every event carries the machine's monotonic clock, which all processes share, and the id of its thread.
Thread, task and worker ids are strings that count from "1". The subagents of thread "1" are "1.1" and so on.
"""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from turnproof.errors import Cause
from turnproof.records import Record
from turnproof.verdict import Usage, ValidationOutcome

ROOT = "1"
"""The thread that an attempt starts with."""

Role = Literal["agent", "judge"]
Trigger = Literal["prompt", "wake", "notification", "background", "feedback", "recovery"]
RunOutcome = Literal["completed", "failed", "cancelled", "interrupted"]
TaskStatus = Literal["pending", "in_progress", "completed"]
DeliveryState = Literal["pending", "delivered", "acknowledged"]
Quality = Literal["failed", "partial", "complete", "excellent"]
Gap = Literal["start", "compacted", "end", "lines", "subagents", "outcomes", "outputs", "times", "tools"]
Action = Literal["kill-agent", "kill-host", "restart-host", "cancel"]


class Stamped(Record):
    at: float = Field(default_factory=time.monotonic)
    thread: str = ""


# From a driver


class AgentReady(Stamped):
    event: Literal["agent-ready"] = "agent-ready"
    version: str
    protections: tuple[str, ...] = ()


class Loaded(Stamped):
    """What the agent says that it has found, in the workspace, in its extensions and in itself."""

    event: Literal["loaded"] = "loaded"
    instructions: tuple[str, ...] = ()
    skills: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()
    subagents: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    mcp_servers: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()

    def __str__(self) -> str:
        kinds = ((kind, names) for kind, names in self if names and isinstance(names, tuple))
        return "\n".join(f"{kind.replace('_', ' ')}: {', '.join(names)}" for kind, names in kinds)


class Handled(Stamped):
    """The agent carried the prompt out as a slash command, with no model."""

    event: Literal["handled"] = "handled"
    output: str = ""


class ExtensionFailed(Stamped):
    """An extension or a hook threw."""

    event: Literal["extension-failed"] = "extension-failed"
    extension: str
    error: str


class StepStarted(Stamped):
    """A model response begins. It numbers the steps of an agent that bypasses the endpoint."""

    event: Literal["step-started"] = "step-started"


class Said(Stamped):
    """Prose from the model. Reasoning and bare whitespace are not prose."""

    event: Literal["said"] = "said"
    text: str


class ToolCalled(Stamped):
    """An attempt to call a tool. `call` is the model's own id; `tool` and `arguments` are canonical.

    A `fake` one is a run of a fake command, within a shell call.
    """

    event: Literal["tool-called"] = "tool-called"
    call: str
    tool: str
    native: str
    arguments: dict[str, Any]
    fake: bool = False


class ToolReturned(Stamped):
    """`ok` is false for a refusal, an unknown tool, bad arguments and a nonzero exit.

    `folder` is where a lasting shell stood as the call began. It is `late` if the model had already been told
    that the command was still running. `ok` is only `assumed` if a session does not say how the call ended.
    """

    event: Literal["tool-returned"] = "tool-returned"
    call: str
    ok: bool
    output: str
    folder: str | None = None
    late: bool = False
    assumed: bool = False


class Asked(Stamped):
    """The agent asked its user for a permission, or showed a dialog, and got this answer.

    `about` is the tool of the call that it concerns, if any, and `arguments` are that call's.
    """

    event: Literal["asked"] = "asked"
    kind: Literal["permission", "confirm", "select", "input"] = "permission"
    text: str = ""
    options: tuple[str, ...] = ()
    about: str | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    allowed: bool = False
    answer: str | None = None


class BackgroundChanged(Stamped):
    """The agent's own background commands that are still running."""

    event: Literal["background-changed"] = "background-changed"
    running: tuple[str, ...]


class Noted(Stamped):
    """Worth a reader's attention, but no part of a verdict: a forced stop, a stray process, a permission."""

    event: Literal["noted"] = "noted"
    text: str


# From the endpoint


class ModelRequested(Stamped):
    """What a request adds to its conversation. `system` and `tools` are given only when they change.

    `model` and `thinking` are what a real provider is asked for. `parameters` comes with `tools`, and names
    the arguments of those that have no canonical ones.
    """

    event: Literal["model-requested"] = "model-requested"
    role: Role = "agent"
    model: str | None = None
    thinking: str | None = None
    system: str | None = None
    tools: tuple[str, ...] | None = None
    parameters: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    prompts: tuple[str, ...] = ()
    results: tuple[str, ...] = ()


class ModelResponded(Stamped):
    """`stop` is the provider's own reason for ending the reply. `cost` is in dollars, and None if unknown.

    `part` is the part of a script that gave it, counted from 1.
    """

    event: Literal["model-responded"] = "model-responded"
    role: Role = "agent"
    model: str | None = None
    stop: str = ""
    calls: tuple[str, ...] = ()
    usage: Usage = Usage()
    cost: float | None = None
    part: int | None = None


class ModelFailed(Stamped):
    """A request failed. Unless the failure is `final`, the endpoint or the agent may try again."""

    event: Literal["model-failed"] = "model-failed"
    role: Role = "agent"
    cause: Cause
    message: str
    final: bool


# From the host


class ThreadStarted(Stamped):
    event: Literal["thread-started"] = "thread-started"
    parent: str | None = None


class ThreadCancelled(Stamped):
    """The thread will never run again. Its open run, if any, ends next."""

    event: Literal["thread-cancelled"] = "thread-cancelled"


class Prompted(Stamped):
    """A user-message item: a prompt, a wake or the judge's feedback. Never a notification."""

    event: Literal["prompted"] = "prompted"
    text: str


class RunStarted(Stamped):
    """`by_agent` marks a wake that came from one of the agent's extensions, and not from the host."""

    event: Literal["run-started"] = "run-started"
    run: int
    trigger: Trigger
    by_agent: bool = False


class RunEnded(Stamped):
    event: Literal["run-ended"] = "run-ended"
    run: int
    outcome: RunOutcome
    answer: str = ""
    cause: Cause | None = None
    error: str | None = None


class Settled(Stamped):
    """Nothing is outstanding under this root thread: no run, wake, child, delivery, command or judgement."""

    event: Literal["settled"] = "settled"


class TaskChanged(Stamped):
    event: Literal["task-changed"] = "task-changed"
    task: str
    status: TaskStatus
    owner: str | None = None
    claim_id: str | None = None


class WorkerChanged(Stamped):
    event: Literal["worker-changed"] = "worker-changed"
    worker: str
    state: Literal["stored", "removed"]
    prompt: str


class ResultPublished(Stamped):
    """A child's result became available. The thread is the child's."""

    event: Literal["result-published"] = "result-published"
    ok: bool
    result: str


class Notified(Stamped):
    """The typed item that tells a parent that a child has finished. It never holds the result."""

    event: Literal["notified"] = "notified"
    child: str
    text: str


class DeliveryChanged(Stamped):
    event: Literal["delivery-changed"] = "delivery-changed"
    child: str
    state: DeliveryState


class Assessment(Record):
    task_assessment: str
    completion_quality: Quality
    feedback: str = ""

    @property
    def accepts(self) -> bool:
        return self.completion_quality in ("complete", "excellent")


class Assessed(Stamped, Assessment):
    event: Literal["assessed"] = "assessed"


class TaskError(Record):
    cause: Cause
    message: str


class TaskStats(Record):
    runs: int = 0
    tool_calls: int = 0
    validation_attempts: int = 0
    duration: float = 0


class TaskExecutionResult(Record):
    success: bool
    validation_outcome: ValidationOutcome
    final_answer: str | None = None
    error: TaskError | None = None
    stats: TaskStats = TaskStats()
    assessments: tuple[Assessment, ...] = ()


class Concluded(Stamped, TaskExecutionResult):
    """A root thread that was given a prompt has its result."""

    event: Literal["concluded"] = "concluded"


# From the runner


class AttemptStarted(Stamped):
    """The first event. `values` are this attempt's random values; `format` versions the whole trace.

    A trace is `imported` if it was read from an agent's own session file. `gaps` says what that file lacks,
    each with a sentence for readers. `fakes` are the commands that were faked. The real programs of
    the `uncovered` ones could still be called by their paths.
    """

    event: Literal["attempt-started"] = "attempt-started"
    format: Literal[1, 2] = 2
    values: dict[str, str] = Field(default_factory=dict)
    fakes: tuple[str, ...] = ()
    uncovered: tuple[str, ...] = ()
    imported: bool = False
    gaps: dict[Gap, str] = Field(default_factory=dict)


class TurnStarted(Stamped):
    """One of a scenario's `turns`. It lasts until the next one starts."""

    event: Literal["turn-started"] = "turn-started"
    turn: int
    kind: Literal["say", "restart", "wait"]


class Waited(Stamped):
    """A `wait` is over: its selector was `met`, or else the time ran out."""

    event: Literal["waited"] = "waited"
    met: bool


class GateHeld(Stamped):
    event: Literal["gate-held"] = "gate-held"
    gate: str


class GateAnswered(Stamped):
    event: Literal["gate-answered"] = "gate-answered"
    gate: str
    status: int


class Intervened(Stamped):
    event: Literal["intervened"] = "intervened"
    action: Action


class Projected(Stamped):
    """One thread as the host's projection shows it, before or after the closing restart."""

    event: Literal["projected"] = "projected"
    restarted: bool
    runs: tuple[str, ...]
    user_messages: int
    notifications: int
    acknowledged: int
    background: int


class WorkspaceChanged(Stamped):
    """Files whose content differs since the last look."""

    event: Literal["workspace-changed"] = "workspace-changed"
    paths: tuple[str, ...]


class Watched(Stamped):
    """What `workspace-changed` could and could not see. A trace in format 1 has no such event.

    `globs` were named by checks, and `ignore` is the scenario's. The paths that were not watched are listed
    by the reason: that `ignore`, or else .gitignore and the caches. A folder ends in `/`. `links` maps each
    link within the workspace to its target. With `existing`, the ignored files that were there were watched.
    """

    event: Literal["watched"] = "watched"
    globs: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    existing: bool = False
    unwatched_by_ignore: tuple[str, ...] = ()
    unwatched_by_git: tuple[str, ...] = ()
    links: dict[str, str] = Field(default_factory=dict)


class Gathered(Stamped):
    """Evidence for a check. With a `turn`, it is of that turn's end, and serves only that turn's checks."""

    turn: int | None = None


class FileObserved(Gathered):
    """A file as the agent left it. `text` is None if there is no such regular file, or it is `too_large`."""

    event: Literal["file-observed"] = "file-observed"
    path: str
    text: str | None
    too_large: bool = False


class Probed(Gathered):
    """Whether a shell call of the agent's notices when `path` is wrong.

    `using`, `kind` and `wrong` are the check's. A trace in format 1 does not give `using`. Of the calls that
    do not notice, the one with the greatest `nearness` is explained.
    """

    event: Literal["probed"] = "probed"
    step: int
    command: str
    path: str
    using: str | None = None
    kind: str | None = None
    wrong: tuple[str, ...] = ()
    notices: bool
    reason: str
    nearness: int = 2
    unrepeatable: bool = False


class CommandRan(Gathered):
    """A scenario's own command, run as a check after the agent has finished.

    `overlay`, `take` and `seconds` are the check's. It is `scripted` if a script shows that it can pass here.
    """

    event: Literal["command-ran"] = "command-ran"
    command: str
    overlay: str | None = None
    take: tuple[str, ...] = ()
    seconds: float = 120
    exit_code: int
    output: str
    timed_out: bool = False
    scripted: bool = True


class Rated(Gathered, Assessment):
    """The judge's rating for a `judged` check. `run` and `trigger` are the check's.

    `unread` counts the messages for which the judge had no room.
    """

    event: Literal["rated"] = "rated"
    rubric: str
    unread: int = 0
    run: int | None = None
    trigger: Trigger | None = None


class Faulted(Stamped):
    """Why the attempt ended before the agent had settled."""

    event: Literal["faulted"] = "faulted"
    cause: Cause
    message: str


Event = Annotated[
    AgentReady
    | Loaded
    | Handled
    | ExtensionFailed
    | StepStarted
    | Said
    | ToolCalled
    | ToolReturned
    | Asked
    | BackgroundChanged
    | Noted
    | ModelRequested
    | ModelResponded
    | ModelFailed
    | ThreadStarted
    | ThreadCancelled
    | Prompted
    | RunStarted
    | RunEnded
    | Settled
    | TaskChanged
    | WorkerChanged
    | ResultPublished
    | Notified
    | DeliveryChanged
    | Assessed
    | Concluded
    | AttemptStarted
    | TurnStarted
    | Waited
    | GateHeld
    | GateAnswered
    | Intervened
    | Projected
    | WorkspaceChanged
    | Watched
    | FileObserved
    | Probed
    | CommandRan
    | Rated
    | Faulted,
    Field(discriminator="event"),
]
Trace = Sequence[Event]
Emit = Callable[[Event], None]


@cache
def _events() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def parse_event(line: str | bytes) -> Event:
    return _events().validate_json(line)


def values_of(trace: Trace) -> dict[str, str]:
    """The values that a trace's attempt drew."""
    return next((event.values for event in trace if isinstance(event, AttemptStarted)), {})


def host_thread(thread: str) -> str:
    """The thread itself, or the one whose subagent it is."""
    return thread.partition(".")[0]
