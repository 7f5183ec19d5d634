from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from turnproof.cli import options
from turnproof.errors import Exit, UsageError
from turnproof.evidence.artifacts import EVENT
from turnproof.host.protocol import require_text
from turnproof.models.names import SCRIPTED
from turnproof.redaction.publish import publishable
from turnproof.reports.console import Console
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, asked_for, jobs_for
from turnproof.runner.pool import open_pool
from turnproof.runner.result import AttemptResult
from turnproof.scenario.file import ScenarioFile
from turnproof.scenario.templates import Verbatim
from turnproof.settings import Settings
from turnproof.settings.loading import load_settings
from turnproof.text import LogFormat
from turnproof.trace import Concluded, TaskError, TaskExecutionResult


@click.command("task")
@click.argument("text")
@click.option(
    "--criteria", metavar="TEXT", help="What the judge holds the answer to. With none, there is no judge."
)
@click.option(
    "--validation-attempts", type=options.COUNT, default=3, help="How many answers the judge rates."
)
@click.option(
    "--on-exhausted",
    type=click.Choice(["accept", "reject"]),
    default="accept",
    help="What becomes of the last answer when none was accepted.",
)
@options.agent
@options.model
@options.timeout
@options.as_json("the result")
@options.log_format
def command(
    text: str,
    criteria: str | None,
    validation_attempts: int,
    on_exhausted: str,
    as_json: bool,
    log_format: LogFormat,
    **given: Any,
) -> None:
    """Run one task in a fresh workspace, and have a judge rate the answer against what the agent did.

    Exits 0 when it is accepted or has no criteria, 1 when force-accepted or rejected, and 3 on an error.

    \b
    Example:
      turnproof task "Which Git is installed?" --criteria "Names a version" --model openai/gpt-5.5
    """

    asked, settings = Options(**given), load_settings()
    texts = {"prompt": text} | ({} if criteria is None else {"criteria": criteria})
    fields = {"validation_attempts": validation_attempts, "on_exhausted": on_exhausted}
    job = _job_for(texts, fields, asked, settings)
    attempts: list[AttemptResult] = []
    with open_pool([job], asked, settings) as pool:
        pool.run([job], lambda _, attempt: attempts.append(attempt))
    code = Exit.ERROR
    if attempts:  # A signal may come before the task has begun.
        attempt, redactor = attempts[0], attempts[0].secrets.redactor()
        result = publishable(_result_of(attempt), redactor, EVENT)
        events = (publishable(event, redactor, EVENT) for event in attempt.trace)
        Console(as_json, log_format).concluded(
            result, events, attempt.verdict.evidence_dir, judged=criteria is not None
        )
        code = _exit_code(result)
    raise SystemExit(pool.signals.exit_code(code))


def _job_for(texts: Mapping[str, str], fields: Mapping[str, Any], asked: Options, settings: Settings) -> Job:
    """`texts` are the prompt and the criteria, and `fields` any other keys of a scenario."""
    entry = asked_for(asked, settings)
    if len(entry.agents) * len(entry.models) > 1:
        raise UsageError("A task runs on one agent and one model.")
    if SCRIPTED in (*entry.models, asked.judge_model):
        raise UsageError("A task has no script to rehearse. Name a real model.")
    for name, text in texts.items():
        require_text(name, text)
    checks = {
        "finished": {"rule": "The task reaches a result.", "count": {"event": "concluded"}, "exactly": 1}
    }
    plain = {key: Verbatim(text) for key, text in texts.items()}
    file = ScenarioFile.from_data(Path("task", "task"), {"checks": checks, **plain, **fields})
    return next(jobs_for([file], entry, asked, settings))


def _result_of(attempt: AttemptResult) -> TaskExecutionResult:
    verdict = attempt.verdict
    concluded = next((event for event in reversed(attempt.trace) if isinstance(event, Concluded)), None)
    result = TaskExecutionResult(success=False, validation_outcome="skipped")
    if concluded:
        result = TaskExecutionResult.model_validate(dict(concluded))
    if verdict.cause not in (None, "contract"):
        error = TaskError(cause=verdict.cause or "harness", message=verdict.message)
        result = result.model_copy(update={"success": False, "error": error})
    return result


def _exit_code(result: TaskExecutionResult) -> Exit:
    """Only the judge can fail a task. One that timed out has no answer to judge, and so is an error."""
    if result.validation_outcome in ("force-accepted", "rejected"):
        return Exit.FAILED
    return Exit.PASSED if result.success else Exit.ERROR
