from typing import Any

import click

from turnproof.cli import options


@click.command("gate")
@options.selection
@options.agent
@options.execution
@click.option("--verbose", "-v", is_flag=True, help="List every case, and not only those that are wrong.")
def command(verbose: bool, **given: Any) -> None:
    """Prove that the checks can fail: every mutant must be caught, and every variant must pass.

    It needs no key. Exits 1 if a mutant survives, a variant fails or a check is never tripped.

    \b
    Example:
      turnproof gate backlog
    """
    from turnproof.models.names import SCRIPTED
    from turnproof.reports.cases import Cases
    from turnproof.runner.mutation_gate import MutationGate
    from turnproof.runner.options import Options
    from turnproof.runner.plan import work_for
    from turnproof.runner.pool import Pool
    from turnproof.scenario.project import load_settings

    asked, settings = Options(**given, models=[SCRIPTED]), load_settings()
    jobs = work_for(asked, settings).jobs
    pool, cases = Pool(jobs, asked, settings), Cases("gate", asked.out, verbose=verbose)
    with pool.stopping.catching():
        MutationGate(pool, cases.add).run(jobs)
        code = cases.close(pool.evidence.path, interrupted=bool(pool.stopping.signal))
    raise SystemExit(pool.stopping.exit_code(code))
