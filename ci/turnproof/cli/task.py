from typing import Any

import click

from turnproof.cli import options
from turnproof.text import LogFormat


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
    from turnproof.errors import Exit
    from turnproof.evidence.artifacts import EVENT
    from turnproof.publishing import publishable
    from turnproof.reports.console import Console
    from turnproof.runner import task
    from turnproof.runner.options import Options
    from turnproof.runner.pool import FinishedAttempt, Pool
    from turnproof.scenario.project import load_settings

    asked, settings = Options(**given), load_settings()
    texts = {"prompt": text} | ({} if criteria is None else {"criteria": criteria})
    fields = {"validation_attempts": validation_attempts, "on_exhausted": on_exhausted}
    jobs = [task.job_for(texts, fields, asked, settings)]
    pool, finished = Pool(jobs, asked, settings), list[FinishedAttempt]()
    with pool.stopping.catching():
        pool.run(jobs, finished.append)
    code = Exit.ERROR
    for attempt in finished:
        result = publishable(task.result_of(attempt), attempt.redactor, EVENT)
        events = (publishable(event, attempt.redactor, EVENT) for event in attempt.trace)
        Console(as_json, log_format).concluded(result, events, attempt.verdict.evidence_dir)
        code = task.exit_code(result)
    raise SystemExit(pool.stopping.exit_code(code))
