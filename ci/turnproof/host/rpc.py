"""The WebSocket contract. Each frame is one JSON object, and every answer carries its call's `id`."""

from functools import cache
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter

from turnproof.host.protocol import OnExhausted, Projection, ThreadSpec
from turnproof.records import Record
from turnproof.trace import Event

FORMAT = 1
MAX_BYTES = 8 * 2**20
Seq = Annotated[int, Field(ge=0, lt=2**63)]


class Frame(Record, extra="forbid"):
    id: int = 0


class LaunchThread(Frame):
    """With no `spec`, the server's own agent and models are used, and `criteria` turn validation on."""

    method: Literal["launch"] = "launch"
    prompt: str
    spec: ThreadSpec | None = None
    criteria: str | None = None
    on_exhausted: OnExhausted = "accept"


class StartThread(Frame):
    method: Literal["start"] = "start"
    spec: ThreadSpec


class RestartAgent(Frame):
    method: Literal["restartAgent"] = "restartAgent"
    thread: str


class Send(Frame):
    method: Literal["send"] = "send"
    thread: str
    text: str


class Cancel(Frame):
    method: Literal["cancel"] = "cancel"
    thread: str


class KillAgent(Frame):
    method: Literal["killAgent"] = "killAgent"
    thread: str


class CreateTask(Frame):
    method: Literal["createTask"] = "createTask"
    subject: str
    description: str
    depends_on: tuple[str, ...] = ()


class ClaimTask(Frame):
    method: Literal["claimTask"] = "claimTask"
    task: str
    owner: str
    lease: float


class CompleteTask(Frame):
    method: Literal["completeTask"] = "completeTask"
    task: str
    claim_id: str


class CreateWorker(Frame):
    """With no `spec`, the server's own agent and model are used."""

    method: Literal["createWorker"] = "createWorker"
    goal: str
    spec: ThreadSpec | None = None
    wakes: int = 3
    contract: str | None = None


class Subscribe(Frame):
    """Answered by events until the connection closes. The connection takes no further call."""

    method: Literal["subscribe"] = "subscribe"
    after: Seq = 0


class GetProjection(Frame):
    method: Literal["projection"] = "projection"


class Returned(Frame):
    """`value` is the id or claimId that the call made, the projection, or nothing."""

    kind: Literal["returned"] = "returned"
    value: str | Projection | None = None


class Refusal(Frame):
    kind: Literal["refusal"] = "refusal"
    message: str


class Happened(Frame):
    kind: Literal["event"] = "event"
    seq: int
    event: Event


class Failure(Frame):
    """The host itself has failed."""

    kind: Literal["failure"] = "failure"
    message: str


Command = (
    LaunchThread
    | StartThread
    | RestartAgent
    | Send
    | Cancel
    | KillAgent
    | CreateTask
    | ClaimTask
    | CompleteTask
    | CreateWorker
    | GetProjection
)
ClientFrame = Annotated[Command | Subscribe, Field(discriminator="method")]
Answer = Annotated[Returned | Refusal | Happened | Failure, Field(discriminator="kind")]


@cache
def calls() -> TypeAdapter[ClientFrame]:
    return TypeAdapter(ClientFrame)


@cache
def answers() -> TypeAdapter[Answer]:
    return TypeAdapter(Answer)


def schema() -> dict[str, Any]:
    """The JSON Schema of a frame in either direction."""
    adapters: list[tuple[str, Literal["validation"], TypeAdapter[Any]]] = [
        ("call", "validation", calls()),
        ("answer", "validation", answers()),
    ]
    frames, definitions = TypeAdapter.json_schemas(adapters)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": f"turnproof host RPC, format {FORMAT}",
        "anyOf": [{"title": name, **frame} for (name, _), frame in frames.items()],
        **definitions,
    }
