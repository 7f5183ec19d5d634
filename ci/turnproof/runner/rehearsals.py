"""Rehearses each scenario before a live run, so that no token is spent on one that cannot pass here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from turnproof.host.judge import always_rating
from turnproof.models.names import SCRIPTED
from turnproof.runner.plan import DEFAULT_TIMEOUT, Job
from turnproof.runner.pool import Pool
from turnproof.runner.result import AttemptResult
from turnproof.verdict import Verdict

SUBFOLDER = "rehearsals"

Subject = tuple[Path, str | None, str]
"""A scenario, its case and an agent."""


def broken(pool: Pool, jobs: Sequence[Job]) -> dict[str, AttemptResult]:
    """By its name, the error of each live attempt whose scenario fails its own script on that agent.

    An arm may be meant to fail, so the scenario is tried as it is written, and only then under each arm.
    """
    live = [
        job for job in jobs if not job.planned.rehearsal and job.file.scenario.script and pool.can_reach(job)
    ]
    untried: dict[Subject, dict[str | None, Job]] = {}
    for job in live:
        untried.setdefault(_subject(job), {None: job.without_arm or job}).setdefault(job.planned.arm, job)
    failures: dict[Subject, AttemptResult] = {}

    def finished(job: Job, result: AttemptResult) -> None:
        if result.verdict.status == "passed" or pool.signals.caught or _only_for_want_of_a_judge(job, result):
            untried[_subject(job)].clear()
            failures.pop(_subject(job), None)
        else:
            failures.setdefault(_subject(job), result)

    while rehearsals := [_rehearsal(arms.pop(next(iter(arms)))) for arms in untried.values() if arms]:
        pool.run(rehearsals, finished, subfolder=SUBFOLDER)
    return {
        job.planned.name: _error(job, failures[_subject(job)]) for job in live if _subject(job) in failures
    }


def _subject(job: Job) -> Subject:
    return job.file.path, job.planned.case, job.planned.agent


def _rehearsal(job: Job) -> Job:
    """A short --timeout or --fail-gate may be meant to fail too."""
    file, scenario = job.file, job.file.scenario
    if job.judge and not scenario.judge_script:
        file = file.replacing(judge_script=always_rating("complete"))
    return replace(
        job,
        planned=job.planned.model_copy(update={"model": SCRIPTED, "repeat": 1, "rehearsal": True}),
        file=file,
        model=SCRIPTED,
        judge=job.judge and SCRIPTED,
        timeout=max(job.timeout, scenario.timeout or DEFAULT_TIMEOUT),
        on_login=False,
        fail_gate=False,
    )


def _only_for_want_of_a_judge(job: Job, result: AttemptResult) -> bool:
    """A judge that accepts everything stands in for a missing script, and the checks may expect another."""
    judged = any(check.subject == "outcome" for check in job.file.scenario.checks.values())
    stands_in = job.judge and not job.file.whole.data.get("judge_script")
    return bool(stands_in) and judged and result.verdict.cause == "contract"


def _error(job: Job, rehearsal: AttemptResult) -> AttemptResult:
    verdict = rehearsal.verdict
    message = f"No model was asked, because the scenario's own `script` fails here. {verdict.message}"
    cause = verdict.cause if verdict.status == "error" and verdict.cause else "invalid"
    error = Verdict.error(job.planned, cause, message, evidence_dir=verdict.evidence_dir, notes=verdict.notes)
    return replace(rehearsal, verdict=error)
