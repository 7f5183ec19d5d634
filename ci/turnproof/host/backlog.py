"""Tasks and claims. Each change reads and writes in one transaction, so a race has one winner."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from turnproof.host import tokens
from turnproof.host.clock import Clock
from turnproof.host.journal import Journal
from turnproof.host.protocol import Refused, require_text
from turnproof.host.transitions import TASK, require
from turnproof.trace import TaskChanged, TaskStatus

LEASE = 30 * 60.0


@dataclass(frozen=True, slots=True)
class Task:
    """A task at one moment. `lease_left` is in seconds, and `blockers` are its unfinished dependencies."""

    id: str
    subject: str
    description: str
    depends_on: tuple[str, ...]
    blockers: tuple[str, ...]
    status: TaskStatus
    owner: str | None
    claim_id: str | None
    lease_left: float

    @property
    def held(self) -> bool:
        return self.status == "in_progress" and self.lease_left > 0

    def obstacle(self, owner: str) -> str | None:
        """Why this owner cannot claim the task, or None when it is eligible."""
        if self.status == "completed":
            return "it is already completed"
        if self.blockers:
            return f"it depends on unfinished task {', '.join(self.blockers)}"
        if self.held and self.owner != owner:
            return f"{self.owner} holds a live claim on it"
        return None


class Backlog:
    """`thread` is the thread that acts, and is empty for an outside caller."""

    def __init__(self, journal: Journal, clock: Clock, changed: Callable[[], None]) -> None:
        self._journal = journal
        self._db = journal.db
        self._clock = clock
        self._changed = changed

    def tasks(self) -> list[Task]:
        return self._select("ORDER BY id")

    def get(self, id: str) -> Task:
        # SQLite would take "01" and "1.0" for 1.
        for task in self._select("WHERE id = ?", id):
            if task.id == id:
                return task
        raise Refused(f"There is no task {id!r}.")

    def create(self, subject: str, description: str, depends_on: Sequence[str]) -> str:
        require_text("subject", subject)
        require_text("description", description or subject)
        with self._journal.transaction():
            # Only earlier tasks can be named, so there are no cycles.
            earlier = " ".join(self.get(id).id for id in dict.fromkeys(depends_on))
            insert = "INSERT INTO tasks (subject, description, depends_on) VALUES (?, ?, ?)"
            id = str(self._db.execute(insert, (subject, description, earlier)).lastrowid)
            self._journal.emit(TaskChanged(task=id, status="pending"))
        self._changed()
        return id

    def claim(self, id: str, owner: str, lease: float = LEASE, thread: str = "") -> str:
        require_text("owner", owner)
        if not 0 <= lease < math.inf:
            raise Refused(f"A lease is a number of seconds from 0 up, not {lease}.")
        with self._journal.transaction():
            task = self.get(id)
            if obstacle := task.obstacle(owner):
                raise Refused(f"Task {id} cannot be claimed: {obstacle}.")
            claim_id = task.claim_id if task.owner == owner else None
            if not claim_id:
                claim_id = tokens.new("claim")
                self._move(task, "in_progress", owner, claim_id, thread)
            self._renew(id, lease)
        self._changed()
        return claim_id

    def heartbeat(self, id: str, claim_id: str) -> None:
        with self._journal.transaction():
            self._renew(self._claimed(id, claim_id).id, LEASE)

    def update(self, id: str, status: TaskStatus, claim_id: str, thread: str = "") -> None:
        with self._journal.transaction():
            task = self._claimed(id, claim_id)
            if status != task.status:
                self._move(task, status, task.owner if status == "completed" else None, None, thread)
        self._changed()

    def _claimed(self, id: str, claim_id: str) -> Task:
        task = self.get(id)
        if task.status != "in_progress":
            raise Refused(f"Task {id} is {task.status}, and nobody has a claim on it.")
        if not tokens.same(claim_id, task.claim_id or ""):
            raise Refused(f"That is not the current claimId of task {id}. Use the one from TaskClaim.")
        return task

    def _move(self, task: Task, to: TaskStatus, owner: str | None, claim_id: str | None, thread: str) -> None:
        require(TASK, f"Task {task.id}", task.status, to)
        update = "UPDATE tasks SET status = ?, owner = ?, claim_id = ? WHERE id = ?"
        self._db.execute(update, (to, owner, claim_id, task.id))
        self._journal.emit(
            TaskChanged(thread=thread, task=task.id, status=to, owner=owner, claim_id=claim_id)
        )

    def _renew(self, id: str, lease: float) -> None:
        self._db.execute("UPDATE tasks SET lease_end = ? WHERE id = ?", (self._clock.now() + lease, id))

    def _select(self, clause: str, *values: str) -> list[Task]:
        columns = "id, subject, description, depends_on, status, owner, claim_id, lease_end"
        rows = self._db.execute(f"SELECT {columns} FROM tasks {clause}", values).fetchall()
        now = self._clock.now()
        tasks = []
        for id, subject, description, earlier, status, owner, claim_id, lease_end in rows:
            needs = tuple(earlier.split())
            blockers = tuple(filter(self._unfinished, needs))
            left = lease_end - now
            tasks.append(Task(str(id), subject, description, needs, blockers, status, owner, claim_id, left))
        return tasks

    def _unfinished(self, id: str) -> bool:
        query = "SELECT 1 FROM tasks WHERE id = ? AND status != 'completed'"
        return self._db.execute(query, (id,)).fetchone() is not None
