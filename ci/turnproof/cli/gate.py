from typing import Any

import click

from turnproof.cli import options
from turnproof.cli.cases import run_cases
from turnproof.models.names import SCRIPTED
from turnproof.mutation.gate import MutationGate
from turnproof.runner.options import Options
from turnproof.runner.plan import plan_share
from turnproof.settings.loading import load_settings


@click.command("gate")
@options.selection
@options.agent
@options.cases
@click.option("--arm", "arms", metavar="NAME", multiple=True, help="Play everything under this arm.")
@options.execution
@click.option("--verbose", "-v", is_flag=True, help="List every case, and not only those that are wrong.")
def command(verbose: bool, **given: Any) -> None:
    """Prove that the checks can fail: every mutant must be caught, and every variant must pass.

    It needs no key. Exits 1 if a mutant survives, a variant fails or a check is never tripped.

    \b
    Example:
      turnproof gate backlog
    """

    asked, settings = Options(**given, models=[SCRIPTED]), load_settings()
    jobs = plan_share(asked, settings).jobs
    run_cases(
        "gate",
        jobs,
        asked,
        settings,
        lambda pool, output: MutationGate(pool, settings, output.add).run(jobs),
        verbose=verbose,
    )
