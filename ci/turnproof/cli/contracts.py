from pathlib import Path
from typing import Any

import click

from turnproof.cli import options
from turnproof.cli.cases import run_cases
from turnproof.errors import UsageError
from turnproof.models.names import SCRIPTED
from turnproof.prompts import ledger
from turnproof.redaction.redact import Redactor
from turnproof.reports.cases import CaseOutput
from turnproof.reports.junit import JunitCase
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, plan_share
from turnproof.runner.pool import Pool
from turnproof.runner.result import AttemptResult
from turnproof.settings.loading import load_settings


@click.command("contracts")
@options.selection
@options.agent
@options.execution
@click.option("--record", is_flag=True, help="Add each changed prompt to the ledger, and run nothing.")
def command(record: bool, **given: Any) -> None:
    """Test prompts deterministically: against their ledger, and by what the model is really sent.

    It rehearses every scenario that has a `sent` check. The ledger is in the settings' `prompts` folder.

    \b
    Example:
      turnproof contracts
    """

    asked, settings = Options(**given, models=[SCRIPTED]), load_settings()
    if record:
        if not settings.prompts:
            raise UsageError(
                "There is no ledger to record in. Set `prompts` to the prompts' folder in the settings."
            )
        click.echo(f"Recorded: {', '.join(ledger.record(settings.prompts)) or 'nothing has changed'}.")
        return
    jobs = [job for job in plan_share(asked, settings).jobs if _checks_prompts(job)]
    if not jobs and not settings.prompts:
        raise UsageError(
            "There is no prompt contract to test. Add a `sent` check, or set `prompts` in the settings."
        )

    def produce(pool: Pool, output: CaseOutput) -> None:
        if settings.prompts:
            output.add(_ledger_case(settings.prompts, pool.secrets.redactor()))
        pool.run(jobs, lambda _, result: output.add(_rehearsal_case(result)))

    run_cases("contracts", jobs, asked, settings, produce, verbose=True)


def _checks_prompts(job: Job) -> bool:
    return any(check.subject == "prompts" for check in job.file.scenario.checks.values())


def _ledger_case(folder: Path, redact: Redactor) -> JunitCase:
    name = "every prompt is recorded in the ledger"
    if problems := ledger.check(folder):
        return JunitCase(name, "failed", f"{len(problems)} prompt(s) changed.", redact("\n".join(problems)))
    return JunitCase(name, "passed")


def _rehearsal_case(result: AttemptResult) -> JunitCase:
    verdict = result.verdict
    details = "" if verdict.status == "passed" else result.explanation()
    return JunitCase(
        f"{verdict.name} (rehearsal)", verdict.status, "", details, verdict.duration, verdict.scenario
    )
