from pathlib import Path

import click

from turnproof.cli import options
from turnproof.errors import UsageError
from turnproof.reports import changes
from turnproof.reports.comparison import compare
from turnproof.reports.console import Console
from turnproof.reports.report import REPORT, Report


@click.command("compare")
@click.argument("base", type=options.FOLDER)
@click.argument("new", type=options.FOLDER)
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def command(base: Path, new: Path, as_json: bool) -> None:
    """Say which cells got worse or better between two runs, and which changes are noise.

    BASE and NEW are each an output folder, or an --out folder that holds one. Exits 1 on a regression.

    \b
    Example:
      turnproof compare last-night/ .artifacts/
    """

    comparison = compare(*(Report.read(_only(REPORT, folder)).attempts for folder in (base, new)))
    Console().say(comparison.model_dump_json() if as_json else "\n".join(changes.lines(comparison)))
    Console(json=True).add_to_job_summary(f"\n{changes.markdown(comparison)}")  # its warnings go to stderr
    raise SystemExit(comparison.exit_code)


def _only(name: str, folder: Path) -> Path:
    found = list(folder.glob(name)) or sorted(folder.rglob(name))
    if not found:
        raise UsageError(f"{folder} holds no {name}. Name a folder that `run` or `merge` wrote.")
    if len(found) > 1:
        raise UsageError(
            f"{folder} holds {len(found)} runs. Name one, such as {found[-1].parent}, "
            "or join shards with `turnproof merge` first."
        )
    return found[0]
