"""What a caller can ask of the host, in its own process or over RPC, and what it gets back."""

import re
from collections.abc import AsyncIterator, Sequence
from typing import Annotated, Literal, Protocol

from pydantic import Field, PositiveInt

from turnproof.agents.driver import Launch
from turnproof.errors import UsageError
from turnproof.models.conversation import Route
from turnproof.records import Record
from turnproof.redaction.collect import Secrets
from turnproof.settings import JudgeHistory
from turnproof.trace import DeliveryState, Event, RunOutcome, TaskExecutionResult, TaskStatus, Trigger

MAX_TEXT = 1_000_000
ItemKind = Literal["user-message", "assistant-message", "tool-call", "tool-result", "notification"]
OnExhausted = Literal["accept", "reject"]

# Stands in a stored spec for a server's own endpoint, whose port and tokens change at each start.
OWN = Route(url="", token="", dialect="chat", model="")


class Refused(UsageError):
    """The host will not do what was asked, and has changed nothing. The message says why."""


def require_text(name: str, text: str) -> None:
    if not text.strip():
        raise Refused(f"The {name} is empty.")
    if len(text) > MAX_TEXT:
        raise Refused(f"The {name} has {len(text):,} characters, and the limit is {MAX_TEXT:,}.")
    if not text.isascii() and re.search("[\ud800-\udfff]", text):
        raise Refused(f"The {name} is not valid Unicode.")


class Validation(Record):
    """`history` counts the latest messages that the judge sees. `template` replaces the judge's template."""

    criteria: Annotated[str, Field(min_length=1)]
    judge: Route
    max_attempts: PositiveInt = 3
    on_exhausted: OnExhausted = "accept"
    history: JudgeHistory = 20
    template: str | None = None
    secrets: tuple[str, ...] = Field((), repr=False)
    patterns: tuple[str, ...] = ()


class ThreadSpec(Record):
    launch: Launch
    validation: Validation | None = None

    def secrets(self) -> Secrets:
        """The agent's secrets, the validation's, and the endpoint's tokens."""
        model, validation = self.launch.model, self.validation
        values = [model.token] if isinstance(model, Route) else []
        values += [validation.judge.token, *validation.secrets] if validation else []
        own = Secrets(values=frozenset(values), patterns=frozenset(validation.patterns if validation else ()))
        return own | Secrets.of_agent(self.launch.agent)


class RunView(Record):
    """`outcome` is None while the run is open."""

    run: int
    trigger: Trigger
    outcome: RunOutcome | None


class Item(Record):
    kind: ItemKind
    text: str


class ThreadView(Record):
    """`deliveries` are keyed by child. A child has a `published` result, and a root thread a `result`."""

    parent: str | None
    cancelled: bool
    runs: tuple[RunView, ...]
    items: tuple[Item, ...]
    deliveries: dict[str, DeliveryState]
    background: tuple[str, ...]
    published: str | None
    result: TaskExecutionResult | None


class TaskView(Record):
    status: TaskStatus
    owner: str | None


class WorkerView(Record):
    thread: str
    state: Literal["stored", "removed"]
    prompt: str


class Projection(Record):
    """The host's state by id, as its events up to `seq` describe it. It holds no claimId."""

    format: Literal[1] = 1
    seq: int
    threads: dict[str, ThreadView]
    tasks: dict[str, TaskView]
    workers: dict[str, WorkerView]


class HostApi(Protocol):
    """Every method raises Refused for a request that makes no sense."""

    async def launch(self, spec: ThreadSpec, prompt: str) -> str:
        """Start a root thread, and return its id."""

    async def start(self, spec: ThreadSpec) -> str:
        """Start a root thread and its agent with no prompt, and return its id."""

    async def restart_agent(self, thread: str) -> None:
        """Once a root thread is idle, end its agent and resume its session with no prompt."""

    async def send(self, thread: str, text: str) -> None:
        """Give a root thread another prompt. It runs after the run in progress."""

    async def cancel(self, thread: str) -> None:
        """End a thread and its descendants for good. Returns once their commands have ended."""

    async def kill_agent(self, thread: str) -> None:
        """End a thread's agent as a crash would. A later run starts it again."""

    async def create_task(self, subject: str, description: str, *, depends_on: Sequence[str] = ()) -> str:
        """Add a task to the backlog, and return its id."""

    async def claim_task(self, id: str, *, owner: str, lease: float) -> str:
        """Claim a task for an outside owner for `lease` seconds, and return the claimId."""

    async def complete_task(self, id: str, claim_id: str) -> None: ...

    async def create_worker(
        self, spec: ThreadSpec, goal: str, *, wakes: int = 3, contract: str | None = None
    ) -> str:
        """Store a worker and wake it, even on an empty backlog. Returns its id."""

    def subscribe(self, after: int = 0) -> AsyncIterator[tuple[int, Event]]:
        """Every event whose sequence number is above `after`, until the host stops."""

    async def projection(self) -> Projection: ...
