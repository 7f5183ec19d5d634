"""The state that the events describe, in the shape that callers read."""

from turnproof.host.history import item
from turnproof.host.journal import Journal
from turnproof.host.protocol import Item, Projection, RunView, TaskView, ThreadView, WorkerView
from turnproof.host.thread import Thread
from turnproof.host.threads import Threads
from turnproof.trace import TaskExecutionResult, WorkerChanged


def project(journal: Journal, threads: Threads) -> Projection:
    return Projection(
        seq=journal.seq,
        threads={thread.id: view(thread) for thread in threads},
        tasks={id: TaskView(status=task.status, owner=task.owner) for id, task in journal.tasks.items()},
        workers={id: _worker_view(worker, threads[worker.thread]) for id, worker in journal.workers.items()},
    )


def view(thread: Thread) -> ThreadView:
    # An agent can repeat a secret anywhere: in prose, in a command or in its answer.
    history, redact, result = thread.history, thread.redactor(), None
    if (given := history.result) and not history.assignment:
        error = given.error and given.error.model_copy(update={"message": redact(given.error.message)})
        answer = given.final_answer and redact(given.final_answer)
        result = TaskExecutionResult.model_validate(dict(given) | {"final_answer": answer, "error": error})
    return ThreadView(
        parent=history.parent.id if history.parent else None,
        cancelled=history.cancelled,
        runs=tuple(
            RunView(run=run.number, trigger=run.trigger, outcome=run.ended.outcome if run.ended else None)
            for run in history.runs
        ),
        items=tuple(Item(kind=kind, text=redact(text)) for kind, text in map(item, history.messages)),
        deliveries=dict(history.deliveries),
        background=tuple(map(redact, history.background)),
        published=redact(history.published.result) if history.published else None,
        result=result,
    )


def _worker_view(worker: WorkerChanged, thread: Thread) -> WorkerView:
    return WorkerView(thread=thread.id, state=worker.state, prompt=thread.redactor()(worker.prompt))
