"""One invocation: run a plan's jobs, publish each attempt as it ends, and write the reports."""

from dataclasses import dataclass
from pathlib import Path

from turnproof.reports.console import Console
from turnproof.reports.output import Output
from turnproof.reports.report import Report
from turnproof.runner.options import Options
from turnproof.runner.plan import Work
from turnproof.runner.pool import FinishedAttempt, Pool
from turnproof.settings import Settings


@dataclass(frozen=True)
class Invocation:
    """`artifacts` is safe to upload, and `evidence` is not. `signal` is the one that stopped it, if any."""

    report: Report
    artifacts: Path
    evidence: Path
    signal: int | None
    exit_code: int


def invoke(work: Work, options: Options, settings: Settings, console: Console | None = None) -> Invocation:
    pool = Pool(work.jobs, options, settings)
    with pool.stopping.catching():
        planned = [job.planned for job in work.jobs]
        output = Output(
            options.out, work.plan, shard=work.share, attempts=planned, redactor=pool.supply.redactor
        )

        def publish(finished: FinishedAttempt) -> None:
            verdict = output.record(finished.verdict, finished.trace, finished.redactor)
            if console:
                console.finished(verdict)

        pool.run(work.jobs, publish, console.started if console else lambda planned: None)
        report = output.finish("interrupted" if pool.stopping.signal else "missing")
        if console:
            console.closing(report, {"artifacts": output.path, "evidence": pool.evidence.path})
    return Invocation(
        report,
        output.path,
        pool.evidence.path,
        pool.stopping.signal,
        pool.stopping.exit_code(report.exit_code),
    )
