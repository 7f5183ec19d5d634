import os
from pathlib import Path

import click

from turnproof.errors import UsageError

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command("compare")
@click.argument("base", type=FOLDER)
@click.argument("new", type=FOLDER)
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def command(base: Path, new: Path, as_json: bool) -> None:
    """Say which cells got worse or better between two runs, and which changes are noise.

    BASE and NEW are each an output folder, or an --out folder that holds one. Exits 1 on a regression.

    \b
    Example:
      turnproof compare last-night/ .artifacts/
    """
    from turnproof.reports import changes
    from turnproof.reports.comparison import compare
    from turnproof.reports.console import inert
    from turnproof.reports.report import REPORT, Report

    comparison = compare(*(Report.read(_only(REPORT, folder)).attempts for folder in (base, new)))
    click.echo(inert(comparison.model_dump_json() if as_json else "\n".join(changes.lines(comparison))))
    if job_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(job_summary).open("a", encoding="utf-8") as file:
                file.write(f"\n{changes.markdown(comparison)}")
        except OSError as error:
            click.echo(f"Cannot add to the job summary {job_summary}: {error.strerror}.", err=True)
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
