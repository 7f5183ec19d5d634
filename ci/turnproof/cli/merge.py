from pathlib import Path

import click

from turnproof.cli import options
from turnproof.redaction.collect import Secrets
from turnproof.reports.baselines import read_baseline
from turnproof.reports.console import Console
from turnproof.reports.merge import merge


@click.command("merge")
@click.argument("sources", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.baseline
@options.out
@options.as_json("report.json")
def command(sources: tuple[Path, ...], baseline: Path | None, out: Path, as_json: bool) -> None:
    """Join the reports of a plan's shards into one verdict.

    Reports are found at any depth. A planned attempt that none of them holds is the error `missing`.
    Shards carry the baseline that they ran against, so --baseline is for those that had none.
    The exit code is that of `run`.

    \b
    Example:
      turnproof merge downloads --out .artifacts/nightly
    """

    report, folder = merge(sources, out, Secrets().redactor(), read_baseline(baseline) if baseline else None)
    Console(as_json).closing(report, {"artifacts": folder})
    raise SystemExit(int(report.exit_code))
