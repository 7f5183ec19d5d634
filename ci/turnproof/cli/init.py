import click


@click.command("init")
def command() -> None:
    """Write settings, a scenario with mutants, a noxfile and two workflows here. It overwrites nothing.

    \b
    Example:
      turnproof init && turnproof run --model scripted && turnproof gate
    """
    from pathlib import Path

    from turnproof.scenario.scaffold import write

    for line in write(Path.cwd()):
        click.echo(line)
