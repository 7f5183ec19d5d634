"""Runs jobs, so many at a time, until they are done or a signal stops them."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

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
from turnproof.runner.supply import Supply
from turnproof.scenario.loading import ScenarioFile
from turnproof.settings import MatrixEntry, Settings
from turnproof.trace import Trace
from turnproof.verdict import Planned, Verdict

DEFAULT_JOBS = 8
STOP_SECONDS = 1.5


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
        self._stop: Callable[[], object] = lambda: None

    @contextmanager
    def stoppable(self) -> Iterator[None]:
        """In the block, SIGINT and SIGTERM stop the attempts and leave the process to write its reports."""

        def stop(number: int, _: object) -> None:
            if not self.signal:  # A terminal's Ctrl-C comes twice when nox passes it on.
                self.signal = number
                self._stop()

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
        async def work(queue: Iterator[Job]) -> None:
            for job in queue:
                if self.signal:
                    return
                started(job.planned)
                finished(await self._attempt(job))

        async def run_all() -> None:
            queue, loop = iter(jobs), asyncio.get_running_loop()
            workers = [asyncio.create_task(work(queue)) for _ in jobs[: self._width]]

            def cancel() -> None:
                for worker in workers:
                    worker.cancel()
                loop.call_later(STOP_SECONDS, cancel)  # for an agent that ignores the request to stop

            self._stop = lambda: loop.call_soon_threadsafe(cancel)
            try:
                for outcome in await asyncio.gather(*workers, return_exceptions=True):
                    if isinstance(outcome, Exception):
                        raise outcome
            finally:
                self._stop = lambda: None
                await self.supply.close()

        asyncio.run(run_all())
        self.evidence.close()

    async def _attempt(self, job: Job) -> Finished:
        self._begun += 1
        try:
            attempt = Attempt(job, self.supply, self.evidence.attempt(self._begun, job.planned))
        except Fault as fault:
            return Finished(
                job, Verdict.error(job.planned, fault.cause, str(fault)), (), self.supply.redactor
            )
        verdict = await attempt.run()
        trace = attempt.recorder.trace()
        return Finished(
            job, verdict, trace, with_claims(attempt.secrets.redactor(self.supply.redactor), trace)
        )


def rehearse(file: ScenarioFile, agent: str, settings: Settings) -> Finished:
    """One attempt on the scripted model, with evidence and no artifacts."""
    jobs = list(jobs_for([file], MatrixEntry(agents=(agent,), models=(SCRIPTED,)), Options(), settings))
    finished: list[Finished] = []
    Pool(jobs, Options(), settings).run(jobs, finished.append)
    return finished[0]
