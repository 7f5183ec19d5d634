"""Runs jobs, several at a time, until they are done or a signal stops them."""

import asyncio
import mmap
import multiprocessing
import os
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import mkdtemp

from turnproof.disk import remove_tree
from turnproof.errors import Fault, UsageError
from turnproof.evidence.folder import Evidence, temporary_prefix
from turnproof.models.names import SCRIPTED
from turnproof.models.providers import Providers, vendors_for
from turnproof.redaction.collect import Secrets
from turnproof.runner.attempt import run_attempt
from turnproof.runner.budget import Budget
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, jobs_for
from turnproof.runner.recorder import Recorder
from turnproof.runner.result import AttemptResult
from turnproof.runner.routing import Routing
from turnproof.runner.signals import Signals
from turnproof.runner.start_caches import StartCaches
from turnproof.sandbox.connections import launcher
from turnproof.sandbox.factory import available_protections
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.sources import with_sources
from turnproof.settings import MatrixEntry, Settings, Vendor
from turnproof.workspace.bases import Bases

DEFAULT_JOBS = 8
STOP_SECONDS = 1.5
ATTEMPTS_FOR_A_PROCESS = 32
MAX_PROCESSES = 4

Vendors = dict[str, Vendor]
Update = tuple[int, AttemptResult | None]
"""A job's number, with None when it starts and with its result when it ends."""


@contextmanager
def open_pool(
    jobs: Sequence[Job], options: Options, settings: Settings, vendors: Vendors | None = None
) -> Iterator[Pool]:
    """A pool for these jobs, and for others on the same models and agents. Signals stop it in good order.

    Give `vendors` when the jobs are only a share of a plan.
    """
    with Signals() as signals, closing(Pool(jobs, options, settings, signals, vendors)) as pool:
        yield pool


def run_one(job: Job, options: Options, settings: Settings) -> AttemptResult:
    """One attempt, with evidence and no artifacts. If a signal stops it, the program exits."""
    results: list[AttemptResult] = []
    with open_pool([job], options, settings) as pool:
        pool.run([job], lambda _, result: results.append(result))
    if pool.signals.caught:
        raise SystemExit(pool.signals.exit_code(0))
    return results[0]


def rehearse(file: ScenarioFile, agent: str, settings: Settings) -> AttemptResult:
    entry = MatrixEntry(agents=(agent,), models=(SCRIPTED,))
    return run_one(
        next(jobs_for([with_sources(file, settings)], entry, Options(), settings)), Options(), settings
    )


class Pool:
    """Each job gets a result, unless a signal comes before it has begun.

    One Python process fills only one core, so a large plan is shared among forked processes.
    """

    def __init__(
        self,
        jobs: Sequence[Job],
        options: Options,
        settings: Settings,
        signals: Signals,
        vendors: Vendors | None = None,
    ) -> None:
        _require_runnable(jobs)
        models = list(dict.fromkeys(model for job in jobs for model in job.relayed_models))
        vendors = vendors or vendors_for(models, options.base_url, settings)
        self._budget = Budget(models, vendors, options, settings)
        self._providers = Providers(vendors, settings.context)
        for model in models:
            with suppress(Fault):  # A missing key is an error of its attempts, and not of usage.
                self._providers.get(model)
        passed = frozenset(name for job in jobs for name in job.agent.pass_env)
        self.secrets = Secrets(variables=passed) | Secrets.of_vendors(vendors.values())
        self.evidence = Evidence.create(self.secrets.provider_keys())
        self._folder = Path(mkdtemp(prefix=temporary_prefix(self.evidence.path))).resolve()
        launcher().remove_at_exit(self._folder)
        self._bases = Bases(self._folder, self.secrets)
        self._caches = StartCaches(self._folder)
        self.signals = signals
        self._width = options.jobs or settings.jobs or DEFAULT_JOBS
        self._numbered: Counter[str] = Counter()
        self._waiting: Iterator[tuple[int, Job]] = iter(())
        self._given_up: Fault | None = None
        self._subfolder = ""

    def prepare(self, jobs: Sequence[Job], say: Callable[[str], None] = lambda text: None) -> None:
        """Make the bases that these jobs lack. `run` does it too, in silence."""
        if self.signals.caught or not (recipes := self._bases.lacking(job.recipe for job in jobs)):
            return
        if slow := dict.fromkeys(
            job.file.name for job in jobs if job.recipe in recipes and job.file.scenario.prepare
        ):
            say(f"Preparing the workspace of {', '.join(slow)}.")
        asyncio.run(self._unless_stopped(self._bases.make(recipes)))

    def run(
        self,
        jobs: Sequence[Job],
        finished: Callable[[Job, AttemptResult], None],
        started: Callable[[Job], None] = lambda job: None,
        *,
        subfolder: str = "",
    ) -> None:
        """Both callbacks are called in this process. `subfolder` keeps these jobs' evidence apart."""
        self.prepare(jobs)
        if agents := self._caches.lacking(jobs):
            asyncio.run(self._unless_stopped(self._caches.make(agents)))
        unfinished = dict(enumerate(jobs, self._numbered[subfolder] + 1))
        self._numbered[subfolder] += len(jobs)
        self._subfolder = subfolder

        def receive(update: Update) -> None:
            number, result = update
            if result is None:
                started(unfinished[number])
            else:
                if result.unsaved:
                    self.give_up(result.unsaved)
                finished(unfinished.pop(number), result)

        count, numbered = self._process_count(jobs), list(unfinished.items())
        self._waiting = waiting = iter(numbered) if count == 1 else _shared(numbered)
        if self._given_up:
            deque(waiting, maxlen=0)
        width = min(self._width // count, len(jobs))
        children = dict(self._fork(waiting, width) for _ in range(count - 1))
        asyncio.run(self._work(waiting, width, receive, children))
        if not self.signals.caught:
            fault = self._given_up or Fault("harness", "The process that had this attempt died.")
            for job in unfinished.values():
                finished(job, AttemptResult.lost(job.planned, fault))

    def give_up(self, why: str) -> None:
        """Start no more attempts, since their results would be lost. Those under way finish."""
        self._given_up = self._given_up or Fault("harness", f"This attempt was not started. {why}")
        deque(self._waiting, maxlen=0)

    def can_reach(self, job: Job) -> bool:
        """Whether each of its models has its key."""
        try:
            return all(map(self._providers.get, job.relayed_models))
        except Fault:
            return False

    def close(self) -> None:
        remove_tree(self._folder)

    async def _unless_stopped(self, work: Coroutine[None, None, None]) -> None:
        task = asyncio.create_task(work)
        with (
            self.signals.calling(lambda: task.get_loop().call_soon_threadsafe(task.cancel)),
            suppress(asyncio.CancelledError),
        ):
            await task

    async def _work(
        self,
        waiting: Iterator[tuple[int, Job]],
        width: int,
        send: Callable[[Update], None],
        children: dict[Connection, BaseProcess],
    ) -> None:
        """Take jobs until none is waiting, and pass on the updates of this process's children."""
        loop = asyncio.get_running_loop()
        # Each attempt's work on files has a thread, so that none waits for another's.
        loop.set_default_executor(ThreadPoolExecutor(2 * width + 1))

        async def work() -> None:
            for number, job in waiting:
                if self.signals.caught:
                    return
                send((number, None))
                send((number, await self._attempt(number, job)))

        def stop() -> None:
            for child in children.values():
                child.terminate()
            for worker in workers:
                worker.cancel()
            loop.call_later(STOP_SECONDS, stop)  # Again, for an agent that ignores the request to stop.

        described = asyncio.to_thread(self.evidence.describe_project)
        workers = [asyncio.create_task(work()) for _ in range(width)]
        listeners = [_listen(pipe, send) for pipe in children]
        with self.signals.calling(lambda: loop.call_soon_threadsafe(stop)):
            ends = await asyncio.gather(*workers, *listeners, described, return_exceptions=True)
        await self._providers.aclose()
        while children:
            _, child = children.popitem()
            child.join()
            child.close()
        if error := next((end for end in ends if isinstance(end, Exception)), None):
            raise error

    async def _attempt(self, number: int, job: Job) -> AttemptResult:
        try:
            evidence = self.evidence.attempt(number, job.planned, self._subfolder)
        except Fault as fault:
            return AttemptResult.lost(job.planned, fault)
        recorder = Recorder(evidence, self.secrets | Secrets.of_agent(job.agent))
        routing = Routing(job, self._providers, self._budget, recorder)
        return await run_attempt(
            job, self._folder / f"{self._subfolder[:1]}{number}", self._bases, self._caches, routing, recorder
        )

    def _process_count(self, jobs: Sequence[Job]) -> int:
        """A limit needs a single count, and a fork beside threads can deadlock."""
        if self._budget.limited or self._providers.limits_requests:
            return 1
        if sys.platform != "linux" or threading.active_count() > 1:
            return 1
        in_process = sum(job.agent.driver == "builtin" and not job.file.scenario.server for job in jobs)
        cores = os.process_cpu_count() or 1
        return max(1, min(in_process // ATTEMPTS_FOR_A_PROCESS, self._width // 2, cores, MAX_PROCESSES))

    def _fork(self, waiting: Iterator[tuple[int, Job]], width: int) -> tuple[Connection, BaseProcess]:
        """Start a process that takes jobs too, and sends their updates down the pipe."""
        context = multiprocessing.get_context("fork")
        ours, theirs = context.Pipe(duplex=False)

        async def work() -> None:
            parent = multiprocessing.parent_process()
            assert parent
            # If the parent is killed this process ends too, and its supervisors then end its agents.
            asyncio.get_running_loop().add_reader(parent.sentinel, os._exit, 1)
            await self._work(waiting, width, theirs.send, {})

        child = context.Process(target=lambda: asyncio.run(work()), daemon=True)
        with theirs:
            child.start()
        return ours, child


def _shared(jobs: list[tuple[int, Job]]) -> Iterator[tuple[int, Job]]:
    """An iterator that forked processes share, so that each job goes to one of them."""
    # multiprocessing's own shared value would keep two descriptors open for good.
    taken, lock = memoryview(mmap.mmap(-1, 8)).cast("q"), multiprocessing.get_context("fork").Lock()

    def take() -> tuple[int, Job] | None:
        with lock:
            taken[0] += 1
            return jobs[taken[0] - 1] if taken[0] <= len(jobs) else None

    return iter(take, None)


async def _listen(pipe: Connection, receive: Callable[[Update], None]) -> None:
    """Pass on a child's updates until it exits."""
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe, readable.set)
    try:
        while await readable.wait():
            readable.clear()
            while pipe.poll():
                try:
                    update = pipe.recv()
                except EOFError, OSError:
                    return
                receive(update)
    finally:
        loop.remove_reader(pipe)
        pipe.close()


def _require_runnable(jobs: Sequence[Job]) -> None:
    confined = [job for job in jobs if job.confined]
    if confined and not available_protections() and any(job.model != SCRIPTED for job in confined):
        raise UsageError(
            "This machine has no Landlock, so a live model would get a shell with all of your rights. "
            "Use Linux 5.13 or later, or give --no-sandbox to accept that."
        )
    if {job.model for job in jobs if job.on_login} & {job.judge for job in jobs}:
        raise UsageError("A judge cannot use an agent's login. Name one with --judge-model.")
