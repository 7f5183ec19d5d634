"""Rehearses each scenario before a live run, so that no token is spent on one that cannot pass here."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from turnproof.models.names import SCRIPTED
from turnproof.models.script import Script
from turnproof.runner.plan import DEFAULT_TIMEOUT, Job
from turnproof.runner.pool import Pool
from turnproof.runner.result import AttemptResult
from turnproof.verdict import Verdict

SUBFOLDER = "rehearsals"
_ACCEPTS = [{"validate_task": {"taskAssessment": "Not rated.", "completionQuality": "complete"}}]


def broken(pool: Pool, jobs: Sequence[Job]) -> dict[str, AttemptResult]:
    """By its name, the error of each live attempt whose scenario fails its own script on that agent."""
    live = [
        job for job in jobs if not job.planned.rehearsal and job.file.scenario.script and pool.can_reach(job)
    ]
    failures: dict[tuple[Path, str], AttemptResult] = {}

    def finished(job: Job, result: AttemptResult) -> None:
        if result.verdict.status != "passed" and not (
            pool.signals.caught or _only_for_want_of_a_judge(job, result)
        ):
            failures[_subject(job)] = result

    if rehearsals := [_rehearsal(job) for job in {_subject(job): job for job in live}.values()]:
        pool.run(rehearsals, finished, subfolder=SUBFOLDER)
    return {
        job.planned.name: _error(job, failures[_subject(job)]) for job in live if _subject(job) in failures
    }


def _subject(job: Job) -> tuple[Path, str]:
    return job.file.path, job.planned.agent


def _rehearsal(job: Job) -> Job:
    """The scenario as it is written: a revision, a short --timeout or --fail-gate may be meant to fail."""
    file, scenario = job.unrevised, job.unrevised.scenario
    if job.judge and not scenario.judge_script:
        file = file.replacing(judge_script=Script.model_validate(_ACCEPTS))
    planned = job.planned.model_copy(
        update={"model": SCRIPTED, "arm": None, "revision": None, "repeat": 1, "rehearsal": True}
    )
    return replace(
        job,
        planned=planned,
        file=file,
        model=SCRIPTED,
        judge=job.judge and SCRIPTED,
        timeout=max(job.timeout, scenario.timeout or DEFAULT_TIMEOUT),
        on_login=False,
        fail_gate=False,
    )


def _only_for_want_of_a_judge(job: Job, result: AttemptResult) -> bool:
    """A judge that accepts everything stands in for a missing script, and the checks may expect another."""
    scenario = job.unrevised.scenario
    judged = any(check.subject == "outcome" for check in scenario.checks.values())
    return bool(job.judge) and not scenario.judge_script and judged and result.verdict.cause == "contract"


def _error(job: Job, rehearsal: AttemptResult) -> AttemptResult:
    verdict = rehearsal.verdict
    message = f"No model was asked, because the scenario's own `script` fails here. {verdict.message}"
    cause = verdict.cause if verdict.status == "error" and verdict.cause else "invalid"
    error = Verdict.error(job.planned, cause, message, evidence_dir=verdict.evidence_dir, notes=verdict.notes)
    return replace(rehearsal, verdict=error)
