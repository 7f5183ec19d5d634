"""Prompt contracts: the ledger, and the rehearsals that check what a model is sent."""

from pathlib import Path

from turnproof.checks.prompts import Sent
from turnproof.errors import UsageError
from turnproof.prompts import ledger
from turnproof.redaction import Redactor
from turnproof.reports.junit import Case
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, work_for
from turnproof.runner.pool import FinishedAttempt
from turnproof.settings import Settings


def rehearsals(options: Options, settings: Settings) -> list[Job]:
    jobs = work_for(options, settings).jobs
    jobs = [
        job for job in jobs if any(isinstance(check, Sent) for check in job.file.scenario.checks.values())
    ]
    if not jobs and not settings.prompts:
        raise UsageError(
            "There is no prompt contract to test. Add a `sent` check, or set `prompts` in the settings."
        )
    return jobs


def ledger_case(folder: Path, redact: Redactor) -> Case:
    name = "every prompt is recorded in the ledger"
    if problems := ledger.check(folder):
        return Case(name, "failed", f"{len(problems)} prompt(s) changed.", redact("\n".join(problems)))
    return Case(name, "passed")


def case(finished: FinishedAttempt) -> Case:
    verdict = finished.verdict
    details = "" if verdict.status == "passed" else finished.explanation()
    return Case(
        f"{verdict.name} (rehearsal)", verdict.status, "", details, verdict.duration, verdict.scenario
    )
