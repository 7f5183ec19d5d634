"""Runs jobs, so many at a time, until they are done or a signal stops them."""

import asyncio
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from turnproof.agents.sandbox import warm
from turnproof.errors import Exit, Fault
from turnproof.evidence.artifacts import VERDICT, with_claims
from turnproof.evidence.folder import Evidence
from turnproof.models.names import SCRIPTED
from turnproof.publishing import publishable
from turnproof.redaction import Redactor
from turnproof.reports.explanation import explain, standing
from turnproof.runner.attempt import Attempt
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, jobs_for
from turnproof.runner.secrets import Secrets
from turnproof.runner.supply import Supply
from turnproof.scenario.loading import ScenarioFile
from turnproof.settings import MatrixEntry, Settings
from turnproof.trace import Trace
from turnproof.verdict import Planned, Verdict

DEFAULT_JOBS = 8
STOP_SECONDS = 1.5
ATTEMPTS_FOR_A_PROCESS = 32
MAX_PROCESSES = 4


class Outcome(NamedTuple):
    verdict: Verdict
    trace: Trace
    secrets: Secrets


News = tuple[int, Outcome | None]
"""A job's number, with None when it starts."""


@dataclass(frozen=True, slots=True)
class Finished:
    """Neither the verdict nor the trace is redacted yet. `redactor` knows this attempt's secrets."""

    job: Job
    verdict: Verdict
    trace: Trace
    redactor: Redactor

    def explanation(self) -> str:
        """Redacted and bounded."""
        verdict = publishable(self.verdict, self.redactor, VERDICT)
        return "\n".join([standing(verdict), *explain(verdict)])


class Pool:
    """`signal` is the one that stopped it, if any did. Jobs that had not begun by then get no verdict."""

    def __init__(self, jobs: Sequence[Job], options: Options, settings: Settings) -> None:
        warm()
        self.supply = Supply(jobs, options, settings)
        self.evidence = Evidence.create(self.supply.keys)
        self.signal: int | None = None
        self._width = options.jobs or settings.jobs or DEFAULT_JOBS
        self._begun = 0
        self._stops: list[Callable[[], object]] = []

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """In the block, SIGINT and SIGTERM stop the attempts and leave the process to write its reports."""

        def stop(number: int, _: object) -> None:
            if not self.signal:  # A terminal's Ctrl-C comes twice when nox passes it on.
                self.signal = number
                for each in self._stops:
                    each()

        numbers = (
            (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        )
        earlier = {number: signal.signal(number, stop) for number in numbers}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    def exit_code(self, unless_stopped: int) -> int:
        return Exit.SIGNAL + self.signal if self.signal else unless_stopped

    def run(
        self,
        jobs: Sequence[Job],
        finished: Callable[[Finished], None],
        started: Callable[[Planned], None] = lambda planned: None,
    ) -> None:
        unfinished = set(range(len(jobs)))

        def hear(news: News) -> None:
            number, outcome = news
            if outcome is None:
                return started(jobs[number].planned)
            unfinished.remove(number)
            redactor = with_claims(outcome.secrets.redactor(self.supply.redactor), outcome.trace)
            return finished(Finished(jobs[number], outcome.verdict, outcome.trace, redactor))

        processes = self._processes(jobs)
        shift = partial(self._shift, jobs, self._width // processes)
        try:
            if processes == 1:
                asyncio.run(shift(iter(range(len(jobs))), hear))
            else:
                from turnproof.runner.crew import Crew

                crew = Crew[News](processes - 1, len(jobs), shift)
                self._stops.append(crew.stop)
                asyncio.run(crew.work(hear))
        finally:
            self._stops.clear()
        for number in sorted(unfinished) if not self.signal else ():
            hear((number, _lost(jobs[number], Fault("harness", "The process that ran this attempt died."))))
        self._begun += len(jobs)
        self.evidence.close()

    def _processes(self, jobs: Sequence[Job]) -> int:
        """More than one where this process would be the bottleneck, and no limit needs a single count."""
        in_process = sum(job.agent.driver == "builtin" and not job.file.scenario.server for job in jobs)
        most = min(in_process // ATTEMPTS_FOR_A_PROCESS, self._width // 2, MAX_PROCESSES)
        if most < 2 or self.supply.limited or sys.platform != "linux":
            return 1
        self.evidence.close()  # Its thread must end first: a fork beside threads can deadlock.
        return min(most, len(os.sched_getaffinity(0))) if threading.active_count() == 1 else 1

    async def _shift(
        self, jobs: Sequence[Job], width: int, numbers: Iterator[int], tell: Callable[[News], None]
    ) -> None:
        async def work() -> None:
            for number in numbers:
                if self.signal:
                    return
                tell((number, None))
                tell((number, await self._attempt(jobs[number], self._begun + number + 1)))

        def cancel() -> None:
            for worker in workers:
                worker.cancel()
            loop.call_later(STOP_SECONDS, cancel)  # for an agent that ignores the request to stop

        loop = asyncio.get_running_loop()
        workers = [asyncio.create_task(work()) for _ in jobs[:width]]
        self._stops.append(lambda: loop.is_closed() or loop.call_soon_threadsafe(cancel))
        try:
            for outcome in await asyncio.gather(*workers, return_exceptions=True):
                if isinstance(outcome, Exception):
                    raise outcome
        finally:
            await self.supply.close()

    async def _attempt(self, job: Job, number: int) -> Outcome:
        try:
            attempt = Attempt(job, self.supply, self.evidence.attempt(number, job.planned))
        except Fault as fault:
            return _lost(job, fault)
        return Outcome(await attempt.run(), attempt.recorder.trace(), attempt.secrets)


def _lost(job: Job, fault: Fault) -> Outcome:
    return Outcome(
        Verdict.error(job.planned, fault.cause, str(fault)), (), Secrets(job.file.scenario, job.agent)
    )


def rehearse(file: ScenarioFile, agent: str, settings: Settings) -> Finished:
    """One attempt on the scripted model, with evidence and no artifacts."""
    jobs = list(jobs_for([file], MatrixEntry(agents=(agent,), models=(SCRIPTED,)), Options(), settings))
    finished: list[Finished] = []
    Pool(jobs, Options(), settings).run(jobs, finished.append)
    return finished[0]
