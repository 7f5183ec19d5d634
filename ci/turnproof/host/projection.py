"""The state that the events describe, in the shape that callers read."""

import json

from turnproof.host.history import History, Message
from turnproof.host.journal import Journal
from turnproof.host.protocol import Item, ItemKind, Projection, RunView, TaskView, ThreadView, WorkerView
from turnproof.redaction import Redactor
from turnproof.trace import Notified, Prompted, Said, TaskExecutionResult, ToolCalled, ToolReturned


def project(journal: Journal) -> Projection:
    # An agent can repeat its claimId anywhere: in prose, in a command or in its answer.
    redact = Redactor(journal.secrets)
    return Projection(
        seq=journal.seq,
        threads={id: _thread(history, redact) for id, history in journal.threads.items()},
        tasks={id: TaskView(status=task.status, owner=task.owner) for id, task in journal.tasks.items()},
        workers={
            id: WorkerView(thread=worker.thread, state=worker.state, prompt=redact(worker.prompt))
            for id, worker in journal.workers.items()
        },
    )


def result_of(history: History, redact: Redactor) -> TaskExecutionResult | None:
    """None while the thread is still working on its latest prompt."""
    if not (result := history.result) or history.assignment:
        return None
    error = result.error and result.error.model_copy(update={"message": redact(result.error.message)})
    answer = result.final_answer and redact(result.final_answer)
    return TaskExecutionResult.model_validate(dict(result) | {"final_answer": answer, "error": error})


def _thread(history: History, redact: Redactor) -> ThreadView:
    return ThreadView(
        parent=history.parent.id if history.parent else None,
        cancelled=history.cancelled,
        runs=tuple(
            RunView(run=run.number, trigger=run.trigger, outcome=run.ended.outcome if run.ended else None)
            for run in history.runs
        ),
        items=tuple(Item(kind=kind, text=redact(text)) for kind, text in map(_item, history.messages)),
        deliveries=dict(history.deliveries),
        background=tuple(map(redact, history.background)),
        published=redact(history.published.result) if history.published else None,
        result=result_of(history, redact),
    )


def _item(message: Message) -> tuple[ItemKind, str]:
    match message:
        case Prompted():
            return "user-message", message.text
        case Said():
            return "assistant-message", message.text
        case ToolCalled():
            return "tool-call", f"{message.tool} {json.dumps(message.arguments, ensure_ascii=False)}"
        case ToolReturned():
            return "tool-result", message.output
        case Notified():
            return "notification", message.text
