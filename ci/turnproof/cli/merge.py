from pathlib import Path

import click

from turnproof.cli import options
from turnproof.redaction.collect import Secrets
from turnproof.reports.console import Console
from turnproof.reports.merge import merge


@click.command("merge")
@click.argument("sources", metavar="DIR...", nargs=-1, required=True, type=click.Path(path_type=Path))
@options.out
@options.as_json("report.json")
def command(sources: tuple[Path, ...], out: Path, as_json: bool) -> None:
    """Join the reports of a plan's shards into one verdict.

    Reports are found at any depth. A planned attempt that none of them holds is the error `missing`.
    The exit code is that of `run`.

    \b
    Example:
      turnproof merge downloads --out .artifacts/nightly
    """

    report, folder = merge(sources, out, Secrets().redactor())
    Console(as_json).closing(report, {"artifacts": folder})
    raise SystemExit(int(report.exit_code))
