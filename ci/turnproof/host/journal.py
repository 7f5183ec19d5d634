"""The event log: appending, the state that is derived from it, and following it."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from turnproof import trace
from turnproof.errors import Fault
from turnproof.host.history import History
from turnproof.trace import Emit, Event, parse_event

BATCH = 256


class Journal:
    def __init__(self, db: sqlite3.Connection, observe: Emit | None = None) -> None:
        self.db = db
        self.seq = 0
        self.threads: dict[str, History] = {}
        self.tasks: dict[str, trace.TaskChanged] = {}
        self.workers: dict[str, trace.WorkerChanged] = {}
        self.claim_ids: set[str] = set()
        self._observe = observe
        self._uncommitted: list[Event] = []
        self._changed = asyncio.Event()
        self._closed = False
        self._failure: Fault | None = None
        for seq, line in db.execute("SELECT seq, event FROM events ORDER BY seq"):
            self._apply(parse_event(line))
            self.seq = seq

    def emit(self, event: Event) -> None:
        line = event.model_dump_json()
        self._apply(event)
        try:
            self.seq = self.db.execute("INSERT INTO events (event) VALUES (?)", (line,)).lastrowid or 0
        except sqlite3.Error as error:
            raise self.fail(error) from error
        self._uncommitted.append(event)
        if not self.db.in_transaction:
            self._announce()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Store all or nothing, and let no other process in between. The block must not await."""
        if self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self.db.commit()
        except BaseException as error:
            self.db.rollback()
            if self._uncommitted:
                self._uncommitted.clear()
                self.fail(error)
            raise
        self._announce()

    async def subscribe(self, after: int) -> AsyncIterator[tuple[int, Event]]:
        """Each subscriber reads the file at its own pace, so a slow one holds up nobody."""
        query = "SELECT seq, event FROM events WHERE seq > ? ORDER BY seq LIMIT ?"
        while not self._closed:
            changed = self._changed
            rows = self.db.execute(query, (after, BATCH)).fetchall()
            for seq, line in rows:
                yield seq, parse_event(line)
                after = seq
            if rows:
                await asyncio.sleep(0)  # A long replay must not keep the threads from running.
            elif self._failure:
                raise self._failure
            else:
                await changed.wait()

    def fail(self, error: BaseException) -> Fault:
        """Mark the journal as broken, and tell its subscribers and its observer."""
        if not self._failure:
            self._failure = Fault("harness", f"The host cannot go on: {error!r}")
            self._wake_subscribers()
            if self._observe:
                self._observe(trace.Faulted(cause="harness", message=str(self._failure)))
        return self._failure

    def close(self) -> None:
        self._closed = True
        self._wake_subscribers()
        self.db.close()

    def _apply(self, event: Event) -> None:
        match event:
            case trace.ThreadStarted():
                parent = self.threads[event.parent] if event.parent else None
                history = self.threads[event.thread] = History(event.thread, parent)
                if parent:
                    parent.children.append(history)
            case trace.TaskChanged():
                self.tasks[event.task] = event
                if event.claim_id:
                    self.claim_ids.add(event.claim_id)
            case trace.WorkerChanged():
                self.workers[event.worker] = event
            case _:
                self.threads[trace.host_thread(event.thread)].apply(event)

    def _announce(self) -> None:
        events, self._uncommitted = self._uncommitted, []
        self._wake_subscribers()
        if self._observe:
            for event in events:
                self._observe(event)

    def _wake_subscribers(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
