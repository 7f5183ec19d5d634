from pathlib import Path

import click

from turnproof.cli.scaffold import write


@click.command("init")
def command() -> None:
    """Write settings, a scenario with mutants, a noxfile and two workflows here. It overwrites nothing.

    \b
    Example:
      turnproof init && turnproof run --model scripted && turnproof gate
    """

    for line in write(Path.cwd()):
        click.echo(line)
