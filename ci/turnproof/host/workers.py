"""Workers: threads that the host wakes, with the contract and a goal, while the backlog has work."""

from dataclasses import dataclass, field

from turnproof.host.backlog import Backlog, Task
from turnproof.host.clock import Alarm, Clock
from turnproof.host.journal import Journal
from turnproof.host.protocol import Refused, ThreadSpec, require_text
from turnproof.host.thread import Thread
from turnproof.host.threads import Threads
from turnproof.prompts import ledger, render
from turnproof.trace import WorkerChanged


def owner_of(thread: str) -> str:
    """The name under which a thread holds claims. A worker keeps its thread, and so its claims, for life."""
    return f"thread-{thread}"


@dataclass
class Worker:
    """A stalled worker failed in a way that another wake would only repeat, such as a refused key."""

    workers: Workers = field(repr=False)
    contract: str
    goal: str
    wakes: int
    id: str = ""
    thread: str = ""
    removed: bool = False
    stalled: bool = False
    recovers: bool = False

    @property
    def prompt(self) -> str:
        return render.prompt("wake", contract=self.contract, goal=self.goal)

    async def advance(self, thread: Thread) -> bool:
        return await self.workers.advance(self, thread)


class Workers:
    def __init__(self, journal: Journal, threads: Threads, clock: Clock) -> None:
        self.backlog = Backlog(journal, clock, self._schedule_all)
        self.by_thread: dict[str, Worker] = {}
        self._journal = journal
        self._threads = threads
        self._clock = clock
        self._alarm: Alarm | None = None

    def load(self) -> None:
        """Take up the stored workers, and move those on an earlier version of the contract to this one."""
        query = "SELECT id, thread, contract, goal, wakes, removed FROM workers"
        for id, thread, contract, goal, wakes, removed in self._journal.db.execute(query).fetchall():
            worker = Worker(self, contract, goal, wakes, str(id), thread, bool(removed))
            self.by_thread[thread] = worker
            current = render.text("contract")
            if not removed and contract != current and contract in ledger.versions("contract"):
                worker.contract = current
                self._store(worker)

    def create(self, spec: ThreadSpec, goal: str, wakes: int, contract: str | None) -> str:
        worker = Worker(self, render.text("contract") if contract is None else contract.rstrip(), goal, wakes)
        require_text("goal", goal)
        require_text("contract", worker.contract)
        if not 1 <= wakes <= 10_000:
            raise Refused(f"A worker needs from 1 to 10,000 wakes, not {wakes}.")
        if spec.validation:
            raise Refused("A worker gives no answer for a judge to rate. Leave out the validation.")
        with self._journal.transaction():
            worker.thread = self._threads.start(spec, worker).id
            insert = "INSERT INTO workers (thread, contract, goal, wakes) VALUES (?, '', '', ?)"
            worker.id = str(self._journal.db.execute(insert, (worker.thread, wakes)).lastrowid)
            self._store(worker)
        self.by_thread[worker.thread] = worker
        return worker.id

    def update(self, id: str, thread: str, goal: str | None) -> None:
        worker = self._own(id, thread)
        if goal is not None:
            require_text("goal", goal)
            worker.goal = goal
        self._store(worker)

    def delete(self, id: str, thread: str) -> None:
        self._remove(self._own(id, thread))

    def renew(self) -> None:
        """A new task is a reason to try a stalled worker again."""
        for worker in self.by_thread.values():
            worker.stalled = False

    def cancel_alarm(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    async def advance(self, worker: Worker, thread: Thread) -> bool:
        history = thread.history
        if not worker.removed:
            tasks = self.backlog.tasks()
            # A wake that a restart of the host interrupted is not counted, and is repeated.
            spent = sum(
                run.trigger == "wake" and not run.by_agent and run.state != "interrupted"
                for run in history.runs
            )
            if history.cancelled or (spent and all(task.status == "completed" for task in tasks)):
                self._remove(worker)
            elif not spent or (spent < worker.wakes and not worker.stalled and self._needed(worker, tasks)):
                await thread.run("wake", worker.prompt)
                ended = history.runs[-1].ended
                worker.stalled = bool(ended and ended.cause not in (None, "agent"))
                self._schedule_all()
                return True
            else:
                self._watch_leases(tasks)
        if worker.removed and not thread.spec.launch.stays:
            await thread.release()
        return False

    def _needed(self, worker: Worker, tasks: list[Task]) -> bool:
        """Whether it has a claim to resume, or free tasks outnumber the awake workers that hold none."""
        owner = owner_of(worker.thread)
        eligible = [task for task in tasks if not task.obstacle(owner)]
        holders = {task.owner for task in tasks if task.held}
        seekers = sum(
            self._journal.threads[thread].state == "running" and owner_of(thread) not in holders
            for thread in self.by_thread
        )
        return owner in holders or len(eligible) > seekers

    def _watch_leases(self, tasks: list[Task]) -> None:
        self.cancel_alarm()
        if leases := [task.lease_left for task in tasks if task.held]:
            self._alarm = self._clock.call_at(self._clock.now() + min(leases), self._schedule_all)

    def _schedule_all(self) -> None:
        for worker in self.by_thread.values():
            if not worker.removed:
                self._threads[worker.thread].schedule()

    def _own(self, id: str, thread: str) -> Worker:
        worker = self.by_thread.get(thread)
        if not worker or worker.removed or worker.id != id:
            raise Refused(f"{id!r} is not the id of your own worker.")
        return worker

    def _remove(self, worker: Worker) -> None:
        worker.removed = True
        self._store(worker)
        self._schedule_all()

    def _store(self, worker: Worker) -> None:
        with self._journal.transaction():
            update = "UPDATE workers SET contract = ?, goal = ?, removed = ? WHERE id = ?"
            self._journal.db.execute(update, (worker.contract, worker.goal, worker.removed, worker.id))
            self._journal.emit(
                WorkerChanged(
                    thread=worker.thread,
                    worker=worker.id,
                    state="removed" if worker.removed else "stored",
                    prompt=worker.prompt,
                )
            )
