from pathlib import Path

import click

from turnproof.cli import options
from turnproof.errors import UsageError
from turnproof.reports.baselines import accept
from turnproof.reports.console import Console
from turnproof.reports.recovery import rebuild


@click.command("report")
@click.argument("folder", metavar="DIR", type=options.FOLDER)
@click.option(
    "--accept", "accepting", is_flag=True, help="Make its red results the baseline that it hands on."
)
@click.option(
    "--scenario", "scenarios", metavar="NAME", multiple=True, help="Accept only this one. Repeatable."
)
@options.out
@options.as_json("report.json")
def command(folder: Path, accepting: bool, scenarios: tuple[str, ...], out: Path, as_json: bool) -> None:
    """Rebuild the reports of an invocation from what it saved, even if it was killed or --out was full.

    DIR is the invocation's folder, or the --out whose newest invocation is meant. It may also be its
    evidence folder, and then the reports go under --out. Attempts that had not finished are errors.
    The exit code is that of `run`.

    With --accept it rewrites only baseline.json, and exits 0.

    \b
    Examples:
      turnproof report .artifacts
      turnproof report last-night/ --accept
    """

    if scenarios and not accepting:
        raise UsageError("--scenario chooses what to accept. Give --accept too.")
    console = Console(as_json)
    if accepting:
        cells, file = accept(folder, scenarios)
        lines = [f"Accepted {cell.label()} at {cell.nights[-1]}." for cell in cells]
        if any(not cell.nights[-1].passed for cell in cells):
            lines.append("A cell that was accepted with no passes stays green however often it fails.")
        console.say("\n".join([*(lines or ["There is no red result to accept."]), f"Baseline: {file}"]))
        return
    report, folder = rebuild(folder, out)
    console.closing(report, {"artifacts": folder})
    raise SystemExit(int(report.exit_code))
