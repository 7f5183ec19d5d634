"""One task with no scenario file: a prompt, and perhaps criteria for a judge."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from turnproof.errors import Exit, UsageError
from turnproof.host.protocol import require_text
from turnproof.models.names import SCRIPTED
from turnproof.runner.options import Options
from turnproof.runner.plan import Job, asked_for, jobs_for
from turnproof.runner.pool import FinishedAttempt
from turnproof.scenario.binding import Verbatim
from turnproof.scenario.loading import ScenarioFile
from turnproof.settings import Settings
from turnproof.trace import Concluded, TaskError, TaskExecutionResult


def job_for(texts: Mapping[str, str], fields: Mapping[str, Any], options: Options, settings: Settings) -> Job:
    """`texts` are the prompt and the criteria, and `fields` any other keys of a scenario."""
    entry = asked_for(options, settings)
    if len(entry.agents) * len(entry.models) > 1:
        raise UsageError("A task runs on one agent and one model.")
    if SCRIPTED in (*entry.models, options.judge_model):
        raise UsageError("A task has no script to rehearse. Name a real model.")
    for name, text in texts.items():
        require_text(name, text)
    checks = {
        "finished": {"rule": "The task reaches a result.", "count": {"event": "concluded"}, "exactly": 1}
    }
    file = ScenarioFile.made(Path("task", "task"), {"checks": checks, **fields})
    return next(
        jobs_for([file.but(**{key: Verbatim(text) for key, text in texts.items()})], entry, options, settings)
    )


def result_of(finished: FinishedAttempt) -> TaskExecutionResult:
    verdict = finished.verdict
    concluded = next((event for event in reversed(finished.trace) if isinstance(event, Concluded)), None)
    result = TaskExecutionResult(success=False, validation_outcome="skipped")
    if concluded:
        result = TaskExecutionResult.model_validate(dict(concluded))
    if verdict.cause not in (None, "contract"):
        error = TaskError(cause=verdict.cause or "harness", message=verdict.message)
        result = result.model_copy(update={"success": False, "error": error})
    return result


def exit_code(result: TaskExecutionResult) -> Exit:
    """Only the judge can fail a task. One that timed out has no answer to judge, and so is an error."""
    if result.validation_outcome in ("force-accepted", "rejected"):
        return Exit.FAILED
    return Exit.PASSED if result.success else Exit.ERROR
