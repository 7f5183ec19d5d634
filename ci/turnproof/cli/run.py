from typing import Any

import click

from turnproof.cli import options
from turnproof.reports.console import Console
from turnproof.runner.invocation import invoke
from turnproof.runner.options import Options
from turnproof.runner.plan import plan_share
from turnproof.sandbox.connections import launcher
from turnproof.settings.loading import load_settings
from turnproof.text import LogFormat


@click.command("run")
@options.selection
@options.agent
@options.model
@options.axes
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

    \b
    Examples:
      turnproof run backlog --model scripted
      turnproof run backlog --agent pi --model anthropic/claude-haiku-4-5 --repeat 5
    """

    launcher()  # It starts up while the plan is made.
    asked, settings = Options(**given), load_settings()
    share = plan_share(asked, settings)
    with Console(as_json, log_format, len(share.jobs)) as console:
        raise SystemExit(invoke(share, asked, settings, console).exit_code)
