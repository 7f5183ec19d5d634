"""The owner of a prompted root thread. It has the answer judged, passes feedback on, and gives the result."""

import time

from turnproof.host.history import Assignment
from turnproof.host.journal import Journal
from turnproof.host.judge import assess
from turnproof.host.protocol import Validation
from turnproof.host.thread import Thread, cause_of
from turnproof.prompts import render
from turnproof.redaction.judges import for_a_judge
from turnproof.trace import Assessed, Concluded, TaskError, TaskStats
from turnproof.verdict import ValidationOutcome


class Validator:
    recovers = True

    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    async def advance(self, thread: Thread) -> bool:
        history, validation = thread.history, thread.spec.validation
        assignment = history.assignment
        if not assignment:
            return False
        ended = history.runs[-1].ended if history.runs else None
        if history.cancelled or not ended:
            error = TaskError(cause="interrupted", message="The thread was cancelled.")
            self._conclude(thread, assignment, "skipped", error=error)
        elif ended.cause:
            error = TaskError(cause=ended.cause, message=ended.error or "")
            self._conclude(thread, assignment, "skipped", error=error)
        elif not validation:
            self._conclude(thread, assignment, "skipped", history.answer)
        elif not history.runs[-1].assessed:
            await self._judge(thread, assignment, validation, history.answer)
        elif outcome := _outcome(assignment, validation):
            self._conclude(thread, assignment, outcome, history.answer)
        else:
            last = assignment.assessments[-1]
            said = last.feedback or last.task_assessment
            text = render.prompt("feedback", quality=last.completion_quality, feedback=said)
            await thread.run("feedback", text)
        return True

    async def _judge(
        self, thread: Thread, assignment: Assignment, validation: Validation, answer: str
    ) -> None:
        task = "\n\n".join(assignment.prompts)
        redact = for_a_judge(thread.history.messages, thread.redactor(), validation.criteria)
        try:
            judge = thread.connect(validation.judge)
            assessment = await assess(judge, validation, task, answer, thread.history.messages, redact)
        except Exception as failure:
            error = TaskError(cause="judge", message=f"The judge gave no verdict. {cause_of(failure)[1]}")
            # A prompt that came in meanwhile still needs a result, and its own judgement.
            if not thread.history.queued:
                self._conclude(thread, assignment, "skipped", answer, error)
        else:
            self._journal.emit(Assessed(thread=thread.id, **dict(assessment)))

    def _conclude(
        self,
        thread: Thread,
        assignment: Assignment,
        outcome: ValidationOutcome,
        answer: str | None = None,
        error: TaskError | None = None,
    ) -> None:
        stats = TaskStats(
            runs=assignment.runs,
            tool_calls=assignment.tool_calls,
            validation_attempts=len(assignment.assessments),
            duration=max(0, time.monotonic() - assignment.began),  # A reboot resets this clock.
        )
        self._journal.emit(
            Concluded(
                thread=thread.id,
                success=not error and outcome != "rejected",
                validation_outcome=outcome,
                final_answer=answer,
                error=error,
                stats=stats,
                assessments=tuple(assignment.assessments),
            )
        )


def _outcome(assignment: Assignment, validation: Validation) -> ValidationOutcome | None:
    """None while the agent is to try again."""
    if assignment.assessments[-1].accepts:
        return "accepted"
    if len(assignment.assessments) < validation.max_attempts:
        return None
    return "force-accepted" if validation.on_exhausted == "accept" else "rejected"
