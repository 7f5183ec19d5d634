"""One invocation: run a plan's jobs, add attempts where a baseline leaves doubt, and write the reports."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from turnproof.runner.resume import save_options
from turnproof.settings import Settings
from turnproof.verdict import Planned


@dataclass(frozen=True)
class Invocation:
    """`artifacts` is safe to upload, and `evidence` is not. `signal` is the one that stopped it, if any."""

    report: Report
    artifacts: Path
    evidence: Path
    signal: int | None
    exit_code: int


def invoke(share: Share, options: Options, settings: Settings, console: Console | None = None) -> Invocation:
    of_cell = {job.planned.cell: job for job in share.jobs}

    def jobs_for(attempts: Sequence[Planned]) -> list[Job]:
        return [replace(of_cell[planned.cell], planned=planned) for planned in attempts]

    with open_pool(share.jobs, options, settings, share.vendors) as pool:
        save_options(options, pool.evidence.path)
        output = Output(
            options.out,
            share.plan,
            shard=share.shard,
            attempts=[job.planned for job in share.jobs],
            redactor=pool.secrets.redactor(),
            evidence=pool.evidence.path,
            baseline=share.baseline,
            earlier=share.earlier,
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

        jobs = jobs_for(output.waiting)
        if console:
            console.expect(len(jobs), share.earlier and f"Resuming {share.earlier.folder}")
            pool.prepare(jobs, console.say)
        errors = broken(pool, jobs)
        for job in jobs:
            if job.planned.name in errors:
                finished(job, errors[job.planned.name])
        pool.run([job for job in jobs if job.planned.name not in errors], finished, started)
        while not pool.signals.caught and (added := output.add_where_in_doubt()):
            if console:
                console.expect(len(added), "In doubt against the baseline")
            pool.run(jobs_for(added), finished, started)
        report = output.finish("interrupted" if pool.signals.caught else "missing")
        if console:
            console.closing(report, {"artifacts": output.path, "evidence": pool.evidence.path})
    exit_code = pool.signals.exit_code(report.exit_code)
    return Invocation(report, output.path, pool.evidence.path, pool.signals.caught, exit_code)
