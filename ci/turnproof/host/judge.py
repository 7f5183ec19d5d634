"""Asking a model to rate an answer against what the agent really did."""

import re
import textwrap
from collections.abc import Callable, Sequence
from datetime import date
from itertools import pairwise
from secrets import token_hex
from typing import get_args

from pydantic import ValidationError

from turnproof.errors import Fault
from turnproof.host.history import ThreadMessage, item
from turnproof.host.protocol import Validation
from turnproof.models import signatures
from turnproof.models.conversation import Message, Model, Request
from turnproof.models.script import Script
from turnproof.prompts import render
from turnproof.text import clip
from turnproof.trace import Assessment, Notified, Quality, Said, ToolReturned

# In characters. With the template they stay under MAX_REQUEST.
MAX_FIELD = 8_000
MAX_MESSAGE = 2_000
MAX_ANSWER = 48_000
MAX_TEXTS = 76_000  # all of them together
LEAST_HISTORY = 12_000  # kept for the other messages, however long the answer is
MAX_REQUEST = 80_000
LONG_MESSAGES = 2  # This many of the agent's own messages may be longer than MAX_MESSAGE.
ASKS = 3

MARKER = "external-content"
VALIDATE_TASK = signatures.tool(
    "validate_task",
    "Give your verdict on the agent's answer.",
    taskAssessment=signatures.text("What was done, and what was not"),
    completionQuality={"type": "string", "enum": list(get_args(Quality))},
    feedback=signatures.text("What the agent must do next, if anything"),
)


async def assess(
    judge: Model,
    validation: Validation,
    task: str,
    answer: str,
    messages: Sequence[ThreadMessage],
    redact: Callable[[str], str],
) -> Assessment:
    """Raises Fault when the judge fails, or is asked ASKS times and gives no usable verdict."""
    prompt = _prompt(validation, task, answer, messages, redact)
    for ask in range(ASKS):
        text = f"{prompt}\n\n{render.text('reask')}" if ask else prompt
        reply = await judge.complete(
            Request(render.text("judge-system"), (Message("user", text),), (VALIDATE_TASK,))
        )
        if assessment := _verdict(reply.message):
            return assessment
    raise Fault("judge", f"It was asked {ASKS} times, and never made one valid validate_task call.")


def _prompt(
    validation: Validation,
    task: str,
    answer: str,
    messages: Sequence[ThreadMessage],
    redact: Callable[[str], str],
) -> str:
    """All that the judge is told."""
    texts = {
        "task": clip(redact(task), MAX_FIELD),
        "criteria": clip(redact(validation.criteria), MAX_FIELD),
        "answer": clip(_escape_markers(redact(answer)), MAX_ANSWER),
    }
    room = MAX_TEXTS - sum(map(len, texts.values()))
    variables = texts | {
        "date": date.today().isoformat(),
        "history": _history(messages, answer, validation.history, room, redact),
        # Drawn after the agent has finished, so nothing that it wrote or read can hold it.
        "marker": f"{MARKER}-{token_hex(8)}",
    }
    if validation.template is None:
        return render.prompt("judge", **variables)
    # A caller's own template may leave out what it likes, so that the effect of doing so can be measured.
    used = render.variables_of(validation.template)
    text = render.render(validation.template, **{name: variables[name] for name in used & variables.keys()})
    if len(text) > MAX_REQUEST:
        raise Fault(
            "judge", f"Its template gives {len(text):,} characters, and the limit is {MAX_REQUEST:,}."
        )
    return text


def _history(
    messages: Sequence[ThreadMessage], answer: str, latest: int, room: int, redact: Callable[[str], str]
) -> str:
    """The first message, the `latest` ones and the agent's longest, in about `room` characters."""
    if not messages:
        return ""
    # The real answer may have come with a call, so that the last words only point to it.
    lengths = {
        at: len(m.text) for at, m in enumerate(messages) if isinstance(m, Said) and m.text not in answer
    }
    longest = sorted(lengths, key=lambda at: -lengths[at])[:LONG_MESSAGES]
    kept = {0, *range(max(0, len(messages) - latest), len(messages))}
    kept |= {at for at in longest if lengths[at] > MAX_MESSAGE}

    labels, bodies = {}, {}
    for at in sorted(kept):
        label, text = _labelled(messages[at])
        is_own = messages[at].thread == messages[0].thread
        labels[at] = label if is_own else f"{label}, of subagent {messages[at].thread}"
        # Only a label starts a line, so a tool's output cannot pose as another message.
        bodies[at] = textwrap.indent(_escape_markers(redact(text)), "  ")

    # The longest take their room first, and the others share what is left.
    room -= sum(len(label) + 4 for label in labels.values())
    longest = [at for at in longest if at in kept]
    for at in longest:
        bodies[at] = clip(bodies[at], max(MAX_MESSAGE, room - LEAST_HISTORY))
        room -= len(bodies[at])
    for at in kept.difference(longest):
        bodies[at] = clip(bodies[at], min(MAX_MESSAGE, room // len(kept)))

    entries = []
    for previous, at in pairwise([-1, *bodies]):
        if left_out := at - previous - 1:
            entries.append(f"[{left_out} messages left out]")
        entries.append(f"[{labels[at]}]\n{bodies[at]}")
    return "\n".join(entries)


def always_rating(quality: Quality, assessment: str = "Not rated.") -> Script:
    """The script of a judge that gives this rating whatever it is told."""
    rating = {"taskAssessment": assessment, "completionQuality": quality, "feedback": ""}
    return Script.model_validate([{VALIDATE_TASK.name: rating}])


def _labelled(message: ThreadMessage) -> tuple[str, str]:
    match message:
        case ToolReturned(ok=False):
            return "tool-error", message.output
        case Notified():
            return "notification", f"Delegated task {message.child} has finished."
        case _:
            return item(message)


def _escape_markers(text: str) -> str:
    """Escape tags that look like the marker. They close nothing, but could mislead a model."""
    return re.sub(rf"<(?=\s*/?\s*{MARKER})", "&lt;", text, flags=re.IGNORECASE)


def _verdict(reply: Message) -> Assessment | None:
    """None unless the reply has exactly one valid call."""
    calls = [call for call in reply.calls if call.name == VALIDATE_TASK.name]
    if len(calls) != 1 or isinstance(calls[0].arguments, str):
        return None
    given = {name: value for name, value in calls[0].arguments.items() if value is not None}
    try:
        return Assessment.model_validate(given)
    except ValidationError:
        return None
