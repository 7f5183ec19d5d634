"""Runs jobs, so many at a time, until they are done or a signal stops them."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from turnproof.agents.supervision import warm
from turnproof.errors import Fault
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
from turnproof.runner.stopping import Stopping
from turnproof.runner.supply import Supply
from turnproof.scenario.loading import ScenarioFile
from turnproof.scenario.sources import with_sources
from turnproof.settings import MatrixEntry, Settings
from turnproof.trace import Trace
from turnproof.verdict import Planned, Verdict

DEFAULT_JOBS = 8
STOP_SECONDS = 1.5
ATTEMPTS_FOR_A_PROCESS = 32
MAX_PROCESSES = 4


class Remains(NamedTuple):
    """What an attempt left, in a form that can pass between processes."""

    verdict: Verdict
    trace: Trace
    secrets: Secrets


News = tuple[int, Remains | None]
"""A job's number, with None when it starts."""


@dataclass(frozen=True, slots=True)
class FinishedAttempt:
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
    """Each job gets a verdict, unless a signal comes before it has begun."""

    def __init__(self, jobs: Sequence[Job], options: Options, settings: Settings) -> None:
        warm()
        self.supply = Supply(jobs, options, settings)
        self.evidence = Evidence.create(self.supply.keys)
        self.stopping = Stopping()
        self._width = options.jobs or settings.jobs or DEFAULT_JOBS
        self._begun = 0

    def run(
        self,
        jobs: Sequence[Job],
        finished: Callable[[FinishedAttempt], None],
        started: Callable[[Planned], None] = lambda planned: None,
    ) -> None:
        unfinished = set(range(len(jobs)))

        def hear(news: News) -> None:
            number, remains = news
            if remains is None:
                return started(jobs[number].planned)
            unfinished.remove(number)
            redactor = with_claims(remains.secrets.redactor(self.supply.redactor), remains.trace)
            return finished(FinishedAttempt(jobs[number], remains.verdict, remains.trace, redactor))

        processes = self._processes(jobs)
        shift = partial(self._shift, jobs, self._width // processes)
        if processes == 1:
            asyncio.run(shift(iter(range(len(jobs))), hear))
        else:
            from turnproof.runner.crew import Crew

            crew = Crew[News](processes - 1, len(jobs), shift)
            with self.stopping.reacting(crew.stop):
                asyncio.run(crew.work(hear))
        for number in sorted(unfinished) if not self.stopping.signal else ():
            hear((number, _lost(jobs[number], Fault("harness", "The process that ran this attempt died."))))
        self._begun += len(jobs)
        self.evidence.wait_for_project()

    def _processes(self, jobs: Sequence[Job]) -> int:
        """More than one where this process would be the bottleneck, and no limit needs a single count."""
        in_process = sum(job.agent.driver == "builtin" and not job.file.scenario.server for job in jobs)
        most = min(in_process // ATTEMPTS_FOR_A_PROCESS, self._width // 2, MAX_PROCESSES)
        if most < 2 or self.supply.limited or sys.platform != "linux":
            return 1
        self.evidence.wait_for_project()  # Its thread must end first: a fork beside threads can deadlock.
        return min(most, len(os.sched_getaffinity(0))) if threading.active_count() == 1 else 1

    async def _shift(
        self, jobs: Sequence[Job], width: int, numbers: Iterator[int], tell: Callable[[News], None]
    ) -> None:
        async def work() -> None:
            for number in numbers:
                if self.stopping.signal:
                    return
                tell((number, None))
                tell((number, await self._attempt(jobs[number], self._begun + number + 1)))

        def cancel() -> None:
            for worker in workers:
                worker.cancel()
            loop.call_later(STOP_SECONDS, cancel)  # for an agent that ignores the request to stop

        loop = asyncio.get_running_loop()
        workers = [asyncio.create_task(work()) for _ in jobs[:width]]
        with self.stopping.reacting(lambda: loop.call_soon_threadsafe(cancel)):
            ends = await asyncio.gather(*workers, return_exceptions=True)
        await self.supply.close()
        for error in (end for end in ends if isinstance(end, Exception)):
            raise error

    async def _attempt(self, job: Job, number: int) -> Remains:
        try:
            attempt = Attempt(job, self.supply, self.evidence.attempt(number, job.planned))
        except Fault as fault:
            return _lost(job, fault)
        return Remains(await attempt.run(), attempt.recorder.trace(), attempt.secrets)


def _lost(job: Job, fault: Fault) -> Remains:
    verdict = Verdict.error(job.planned, fault.cause, str(fault))
    return Remains(verdict, (), Secrets(job.agent))


def rehearse(file: ScenarioFile, agent: str, settings: Settings) -> FinishedAttempt:
    """One attempt on the scripted model, with evidence and no artifacts."""
    entry = MatrixEntry(agents=(agent,), models=(SCRIPTED,))
    jobs = list(jobs_for([with_sources(file)], entry, Options(), settings))
    finished: list[FinishedAttempt] = []
    Pool(jobs, Options(), settings).run(jobs, finished.append)
    return finished[0]
