from typing import Any

import click

from turnproof.cli import options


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
    from turnproof.errors import UsageError
    from turnproof.models.names import SCRIPTED
    from turnproof.prompts import ledger
    from turnproof.reports.cases import Cases
    from turnproof.runner import contracts
    from turnproof.runner.options import Options
    from turnproof.runner.pool import Pool
    from turnproof.scenario.project import load_settings

    asked, settings = Options(**given, models=[SCRIPTED]), load_settings()
    if record:
        if not settings.prompts:
            raise UsageError(
                "There is no ledger to record in. Set `prompts` to the prompts' folder in the settings."
            )
        click.echo(f"Recorded: {', '.join(ledger.record(settings.prompts)) or 'nothing has changed'}.")
        return
    jobs = contracts.rehearsals(asked, settings)
    pool, cases = Pool(jobs, asked, settings), Cases("contracts", asked.out, verbose=True)
    with pool.stopping.catching():
        if settings.prompts:
            cases.add(contracts.ledger_case(settings.prompts, pool.supply.redactor))
        pool.run(jobs, lambda finished: cases.add(contracts.case(finished)))
        code = cases.close(pool.evidence.path, interrupted=bool(pool.stopping.signal))
    raise SystemExit(pool.stopping.exit_code(code))
