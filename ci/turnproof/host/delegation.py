"""Child threads: starting one, publishing its result, and the parent's acknowledgement."""

from turnproof.host.history import History
from turnproof.host.journal import Journal
from turnproof.host.protocol import Refused, require_text
from turnproof.host.thread import Thread, notification
from turnproof.host.threads import Threads
from turnproof.text import not_a_command
from turnproof.trace import DeliveryChanged, Notified, Prompted, ResultPublished

MAX_DEPTH = 3
MAX_CHILDREN = 8


class Delegation:
    """The ThreadOwner of every child thread."""

    recovers = True

    def __init__(self, journal: Journal, threads: Threads) -> None:
        self._journal = journal
        self._threads = threads
        self._asked_for: dict[str, int] = {}  # For each child, the latest run that was given its id.

    def delegate(self, thread: str, prompt: str) -> History:
        history = self._journal.threads[thread]
        require_text("prompt", prompt)
        if history.state != "running":
            raise Refused("A task can be delegated only during a run.")
        prompt = not_a_command(prompt)
        child = self._delegated_before(history, prompt) or self._start(history, prompt)
        self._asked_for[child.id] = len(history.runs)
        return child

    def collect(self, thread: str, id: str) -> ResultPublished | None:
        """A child's result, if it has one yet. The first look at it is the acknowledgement."""
        history = self._journal.threads[thread]
        child = self._journal.threads.get(id)
        if not child or child.parent is not history:
            raise Refused(f"You have delegated no task with the id {id!r}.")
        if child.published and history.deliveries[id] != "acknowledged":
            self._journal.emit(DeliveryChanged(thread=thread, child=id, state="acknowledged"))
        return child.published

    async def advance(self, thread: Thread) -> bool:
        history = thread.history
        if history.published or not history.parent:
            return False
        await thread.release()
        parent = history.parent
        if not parent.cancelled:
            with self._journal.transaction():
                self._journal.emit(_result(history))
                self._journal.emit(Notified(thread=parent.id, child=thread.id, text=notification(thread.id)))
                self._journal.emit(DeliveryChanged(thread=parent.id, child=thread.id, state="pending"))
            self._threads[parent.id].schedule()
        return False

    def _start(self, parent: History, prompt: str) -> History:
        if parent.depth >= MAX_DEPTH:
            raise Refused(f"Delegation may go only {MAX_DEPTH} levels deep. Do this work yourself.")
        if sum(not child.published for child in parent.children) >= MAX_CHILDREN:
            raise Refused(f"You already have {MAX_CHILDREN} unfinished tasks. Wait for one to finish.")
        return self._threads.start_child(parent.id, self, prompt).history

    def _delegated_before(self, parent: History, prompt: str) -> History | None:
        """The child that an interrupted run started with this prompt. A recovery reuses each child once."""
        run = parent.runs[-1]
        if run.trigger != "recovery":
            return None
        for child in parent.children:
            first, repeated = child.messages[0], self._asked_for.get(child.id) == run.number
            if isinstance(first, Prompted) and first.text == prompt and not repeated:
                return child
        return None


def _result(child: History) -> ResultPublished:
    ended = child.runs[-1].ended if child.runs else None
    if child.cancelled or not ended:
        return ResultPublished(thread=child.id, ok=False, result="The task was cancelled.")
    if ended.outcome == "failed":
        return ResultPublished(thread=child.id, ok=False, result=f"{ended.cause}: {ended.error}")
    return ResultPublished(thread=child.id, ok=True, result=child.answer)
