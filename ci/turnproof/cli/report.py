from pathlib import Path

import click

from turnproof.cli import options
from turnproof.reports.console import Console
from turnproof.reports.recovery import rebuild


@click.command("report")
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@options.out
@options.as_json("report.json")
def command(folder: Path, out: Path, as_json: bool) -> None:
    """Rebuild the reports of an invocation from what it saved, even if it was killed or --out was full.

    DIR is the invocation's folder, or the --out whose newest invocation is meant. It may also be its
    evidence folder, and then the reports go under --out. Attempts that had not finished are errors.
    The exit code is that of `run`.

    \b
    Example:
      turnproof report .artifacts
    """

    report, folder = rebuild(folder, out)
    Console(as_json).closing(report, {"artifacts": folder})
    raise SystemExit(int(report.exit_code))
