"""Every thread of a host: storing them, finding them and cancelling them."""

from collections.abc import Callable, Iterator

from turnproof.agents.driver import HostTools
from turnproof.host.journal import Journal
from turnproof.host.protocol import Refused, ThreadSpec
from turnproof.host.thread import Thread, ThreadOwner
from turnproof.models.conversation import Model, Route
from turnproof.redaction.mask import Mask
from turnproof.trace import Prompted, ThreadCancelled, ThreadStarted

Connect = Callable[[Route, str], Model]


class Threads:
    """`bind` turns a stored spec into the one to use in this process."""

    def __init__(
        self,
        journal: Journal,
        connect: Connect,
        tools: Callable[[str, ThreadSpec], HostTools],
        bind: Callable[[ThreadSpec], ThreadSpec],
        mask: Mask,
    ) -> None:
        self._journal = journal
        self._connect = connect
        self._tools = tools
        self._bind = bind
        self._mask = mask
        self._threads: dict[str, Thread] = {}
        self._stopped = False

    def __iter__(self) -> Iterator[Thread]:
        return iter(list(self._threads.values()))

    def __getitem__(self, id: str) -> Thread:
        if id not in self._threads:
            raise Refused(f"There is no thread {id!r}.")
        return self._threads[id]

    def load(self, owner: Callable[[str], ThreadOwner]) -> None:
        for id, spec in self._journal.db.execute("SELECT id, spec FROM threads ORDER BY id").fetchall():
            self._adopt(str(id), self._bind(ThreadSpec.model_validate_json(spec)), owner(str(id)))

    def start(
        self, spec: ThreadSpec, owner: ThreadOwner, prompt: str | None = None, parent: str | None = None
    ) -> Thread:
        stored, bound = spec.model_dump_json(), self._bind(spec)
        with self._journal.transaction():
            id = str(self._journal.db.execute("INSERT INTO threads (spec) VALUES (?)", (stored,)).lastrowid)
            self._journal.emit(ThreadStarted(thread=id, parent=parent))
            if prompt is not None:
                self._journal.emit(Prompted(thread=id, text=prompt))
        return self._adopt(id, bound, owner)

    def start_child(self, parent: str, owner: ThreadOwner, prompt: str) -> Thread:
        """It inherits the launch as it was stored, since the bound one would not survive a restart."""
        (stored,) = self._journal.db.execute("SELECT spec FROM threads WHERE id = ?", (parent,)).fetchone()
        launch = ThreadSpec.model_validate_json(stored).launch
        return self.start(ThreadSpec(launch=launch), owner, prompt, parent)

    def stop(self) -> None:
        self._stopped = True
        for thread in self:
            thread.stop()

    async def cancel(self, id: str) -> None:
        top = self[id]
        ending = list(_unfinished(top))
        # The whole tree is marked before any of it stops, so that no crash can leave a part to wake again.
        with self._journal.transaction():
            for thread in ending:
                self._journal.emit(ThreadCancelled(thread=thread.id))
        for thread in ending:
            thread.interrupt()
        await top.idle()

    def _adopt(self, id: str, spec: ThreadSpec, owner: ThreadOwner) -> Thread:
        history = self._journal.threads[id]
        tools = self._tools(id, spec)
        thread = Thread(
            history, spec, owner, self._journal, tools, lambda route: self._connect(route, id), self._mask
        )
        self._threads[id] = thread
        if history.parent:
            self._threads[history.parent.id].children.append(thread)
        if self._stopped:  # An agent can still delegate while it is being closed.
            thread.stop()
        thread.schedule()
        return thread


def _unfinished(thread: Thread) -> Iterator[Thread]:
    if not thread.history.cancelled and not thread.history.published:
        yield thread
        for child in thread.children:
            yield from _unfinished(child)
