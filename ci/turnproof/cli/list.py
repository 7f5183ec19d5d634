from collections.abc import Sequence

import click

from turnproof.cli import options
from turnproof.reports.console import Console
from turnproof.scenario import catalog
from turnproof.settings.loading import load_settings


@click.command("list")
@options.selection
def command(
    targets: Sequence[str], scenarios: Sequence[str], tags: Sequence[str], without_tags: Sequence[str]
) -> None:
    """List scenarios. With none named, those of the project and the built-in suites.

    \b
    Example:
      turnproof list backlog
    """

    settings = load_settings()
    own = [str(folder) for folder in settings.scenarios if folder.exists()]
    files = catalog.select(
        settings, targets or [*own, *catalog.built_in_suites()], scenarios, tags, without_tags
    )
    width, console = max(len(file.name) for file in files), Console()
    for file in files:
        scenario = file.scenario
        marks = [*scenario.tags, *(f"needs {need}" for need in scenario.needs)]
        marks += [f"{len(file.cases)} cases"] if file.cases else []
        marks += ["rehearsal-only"] if scenario.live == "never" else []
        console.say(
            f"{file.name:<{width}}  {' '.join([*scenario.description.split(), *(f'[{m}]' for m in marks)])}"
        )
