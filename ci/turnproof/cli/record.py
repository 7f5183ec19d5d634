from pathlib import Path

import click

from turnproof.cli import options
from turnproof.recording.rewriting import as_yaml
from turnproof.recording.saving import doubts, recorded, save
from turnproof.reports.console import Console
from turnproof.scenario import catalog
from turnproof.scenario.loading import load
from turnproof.settings.loading import load_settings


@click.command("record")
@click.argument("scenario")
@click.argument("evidence_dir", type=options.FOLDER)
@click.option("--print", "only_print", is_flag=True, help="Print the script, and change no file.")
def command(scenario: str, evidence_dir: Path, only_print: bool) -> None:
    """Make a passing attempt into its scenario's script, so that it can be rehearsed with no key.

    The script is rehearsed with new random values first, and saved only if it passes.

    \b
    Example:
      turnproof record scenarios/greeting.yaml ~/.local/state/turnproof/20270102T090000Z-4f2a9c1e77d0
    """

    settings = load_settings()
    file = catalog.one(settings, scenario)
    scripts = recorded(file, evidence_dir, settings)
    if only_print:
        Console().say(as_yaml(scripts).rstrip())
    else:
        save(file, scripts)
        Console().say(f"The recorded script passed a rehearsal, and is now in {file.path}.")
        for doubt in doubts(file, load(file.path)):
            Console().say(doubt)
