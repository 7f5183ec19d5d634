from typing import Any

import click

from turnproof.cli import options
from turnproof.reports.console import Console
from turnproof.runner.invocation import invoke
from turnproof.runner.options import Options
from turnproof.runner.resume import share_to_run
from turnproof.sandbox.connections import launcher
from turnproof.settings.loading import load_settings
from turnproof.text import LogFormat


@click.command("run")
@options.selection
@options.agent
@options.model
@options.axes
@options.baseline
@options.max_repeat
@click.option(
    "--resume", type=options.FOLDER, metavar="DIR", help="Run only the attempts that have no verdict there."
)
@options.share
@options.execution
@click.option(
    "--fail-gate", is_flag=True, help="Make every gate answer 503, to show that the checks can fail."
)
@options.as_json("report.json")
@options.log_format
def command(as_json: bool, log_format: LogFormat, **given: Any) -> None:
    """Run scenarios on an agent and a model. With none named, the project's own run.

    Exits 0 when all passed, 1 when any failed, and 3 when none failed but any reached no verdict.
    With --baseline, failures within the baseline's noise are listed, and exit 0.

    \b
    Examples:
      turnproof run backlog --model scripted
      turnproof run backlog --agent pi --model anthropic/claude-haiku-4-5 --repeat 5
      turnproof run --model openai/gpt-5.5 --baseline last-night/ --repeat 5 --max-repeat 40
    """

    launcher()  # It starts up while the plan is made.
    settings = load_settings()
    share, asked = share_to_run(Options(**given), settings)
    with Console(as_json, log_format, len(share.jobs)) as console:
        raise SystemExit(invoke(share, asked, settings, console).exit_code)
