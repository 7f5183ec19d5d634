from pathlib import Path

import click

from turnproof.cli import options
from turnproof.redaction.collect import Secrets
from turnproof.reports.console import Console
from turnproof.reports.folder import publish
from turnproof.reports.output import locate, recover


@click.command("report")
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@options.as_json("report.json")
def command(folder: Path, as_json: bool) -> None:
    """Rebuild the reports of an invocation from what it saved, even if it was killed.

    DIR is the invocation's folder, or the --out whose newest invocation is meant. Attempts that had not
    finished are errors. The exit code is that of `run`.

    \b
    Example:
      turnproof report .artifacts
    """

    folder = locate(folder)
    report = publish(recover(folder), folder, Secrets().redactor())
    Console(as_json).closing(report, {"artifacts": folder})
    raise SystemExit(int(report.exit_code))
