"""One invocation: run a plan's jobs, publish each attempt as it ends, and write the reports."""

from dataclasses import dataclass
from pathlib import Path

from turnproof.reports.console import Console
from turnproof.reports.output import Output
from turnproof.reports.report import Report
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, Share
from turnproof.runner.pool import open_pool
from turnproof.runner.rehearsals import broken
from turnproof.runner.repeating import command_for
from turnproof.runner.result import AttemptResult
from turnproof.settings import Settings


@dataclass(frozen=True)
class Invocation:
    """`artifacts` is safe to upload, and `evidence` is not. `signal` is the one that stopped it, if any."""

    report: Report
    artifacts: Path
    evidence: Path
    signal: int | None
    exit_code: int


def invoke(share: Share, options: Options, settings: Settings, console: Console | None = None) -> Invocation:
    with open_pool(share.jobs, options, settings, share.vendors) as pool:
        planned = [job.planned for job in share.jobs]
        output = Output(
            options.out,
            share.plan,
            shard=share.shard,
            attempts=planned,
            redactor=pool.secrets.redactor(),
            evidence=pool.evidence.path,
        )

        def started(job: Job) -> None:
            if console:
                console.started(job.planned)

        def finished(job: Job, result: AttemptResult) -> None:
            verdict = output.record(
                result.verdict,
                result.trace,
                result.secrets.redactor(),
                command=None if result.verdict.status == "passed" else command_for(job, options),
                criteria=job.file.scenario.criteria is not None,
            )
            if output.problems:
                pool.give_up(f"{output.problems[0]} Make room, and `turnproof report` recovers what was run.")
            if console:
                console.finished(verdict)

        if console:
            pool.prepare(share.jobs, console.say)
        errors = broken(pool, share.jobs)
        for job in share.jobs:
            if job.planned.name in errors:
                finished(job, errors[job.planned.name])
        pool.run([job for job in share.jobs if job.planned.name not in errors], finished, started)
        report = output.finish("interrupted" if pool.signals.caught else "missing")
        if console:
            console.closing(report, {"artifacts": output.path, "evidence": pool.evidence.path})
    exit_code = pool.signals.exit_code(report.exit_code)
    return Invocation(report, output.path, pool.evidence.path, pool.signals.caught, exit_code)
