import json
from pathlib import Path

import click

from turnproof.cli.choosing import opened
from turnproof.errors import UsageError
from turnproof.redaction.publish import Bounds, publishable
from turnproof.text import inert
from turnproof.transcripts.export import as_atif

BOUNDS = Bounds(characters=1_000_000, items=10_000, depth=64)


@click.command("export")
@click.argument("path", type=click.Path(exists=True, path_type=Path))
@click.argument("attempt", default="")
def command(path: Path, attempt: str) -> None:
    """Print one attempt or session as ATIF v1.8, with secrets redacted.

    PATH and ATTEMPT choose it as they do for `show`.

    \b
    Example:
      turnproof export .artifacts backlog/receipt > trajectory.json
    """

    chosen = opened(path, attempt)
    trace = [publishable(event, chosen.redactor, BOUNDS) for event in chosen.trace]
    if not (trajectory := as_atif(trace, chosen.name, chosen.agent, chosen.model)):
        raise UsageError(f"{chosen.name} has no prompt and no response to export.")
    click.echo(inert(json.dumps(trajectory, indent=1)))
    if chosen.among > 1:
        click.echo(
            inert(f"Exported {chosen.name}, one of {chosen.among}. For another, add part of its name."),
            err=True,
        )
