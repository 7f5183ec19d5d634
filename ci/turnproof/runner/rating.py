"""Has the judge rate an attempt by each `judged` rubric. The agent has ended, and hears nothing of it."""

import asyncio
from collections.abc import Iterable

from turnproof.checks.needs import Need, Rating
from turnproof.checks.transcript import Transcript
from turnproof.errors import Fault
from turnproof.host.history import ThreadMessage
from turnproof.host.judge import assess
from turnproof.host.protocol import Validation
from turnproof.models.conversation import Route
from turnproof.models.endpoint import Endpoint
from turnproof.redaction.judges import for_a_judge
from turnproof.redaction.redact import Redactor
from turnproof.trace import ROOT, Prompted, Rated, RunEnded

MOST_MESSAGES = 200


async def ratings(
    needs: Iterable[tuple[int | None, Need]],
    transcript: Transcript,
    endpoint: Endpoint,
    judge: Route,
    known: Redactor,
) -> list[Rated]:
    """`needs` come with their turns. Raises Fault when the judge gives no verdict."""

    async def rate(turn: int | None, need: Rating, part: Transcript) -> Rated:
        messages = [m.event for m in part.moments if isinstance(m.event, ThreadMessage)]
        prompts = [] if need.run or need.trigger else _prompts(part)
        answers = [end.answer for _, end in part.each(RunEnded) if end.thread == ROOT and end.answer]
        assessment = await assess(
            endpoint.connect(judge, ""),
            Validation(criteria=need.rubric, judge=judge, history=MOST_MESSAGES),
            "\n\n".join(prompts or _prompts(part.so_far)),
            answers[-1] if answers else "",
            messages,
            for_a_judge([moment.event for moment in transcript.whole.moments], known, need.rubric),
        )
        return Rated(
            turn=turn, unread=max(0, len(messages) - 1 - MOST_MESSAGES), **need.identity, **dict(assessment)
        )

    wanted = [(turn, need, need.part(transcript)) for turn, need in needs if isinstance(need, Rating)]
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(rate(turn, need, part)) for turn, need, part in wanted if part]
    except* Fault as faults:
        first = faults.exceptions[0]
        is_spent = isinstance(first, Fault) and first.cause == "budget"
        raise Fault("budget" if is_spent else "judge", f"The judge gave no verdict. {first}") from None
    return [task.result() for task in tasks]


def _prompts(part: Transcript) -> list[str]:
    return [prompt.text for _, prompt in part.each(Prompted) if prompt.thread == ROOT]
