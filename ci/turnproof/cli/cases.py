"""Runs a command whose results are JUnit cases rather than attempts: `gate` and `contracts`."""

from collections.abc import Callable, Sequence
from typing import NoReturn

from turnproof.reports.cases import CaseOutput
from turnproof.reports.console import Console
from turnproof.runner.options import Options
from turnproof.runner.plan import Job
from turnproof.runner.pool import Pool, open_pool
from turnproof.settings import Settings


def run_cases(
    suite: str,
    jobs: Sequence[Job],
    options: Options,
    settings: Settings,
    produce: Callable[[Pool, CaseOutput], None],
    *,
    verbose: bool,
) -> NoReturn:
    with open_pool(jobs, options, settings) as pool:
        output = CaseOutput(suite, options.out, verbose=verbose)
        pool.prepare(jobs, Console().say)
        produce(pool, output)
        code = output.close(pool.evidence.path, interrupted=bool(pool.signals.caught))
    raise SystemExit(pool.signals.exit_code(code))
