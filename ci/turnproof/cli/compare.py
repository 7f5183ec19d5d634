from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from turnproof.cli import options
from turnproof.errors import UsageError
from turnproof.reports import changes
from turnproof.reports.comparison import compare
from turnproof.reports.console import Console
from turnproof.reports.report import REPORT, Report, ReportedVerdict
from turnproof.text import clip


def _axis[F: Callable[..., Any]](name: str) -> Callable[[F], F]:
    text = f"Give it twice, to compare the second {name} with the first."
    return click.option(f"--{name}", metavar="NAME", multiple=True, help=text)


@click.command("compare")
@click.argument("base", type=options.FOLDER)
@click.argument("new", type=options.FOLDER, required=False)
@_axis("model")
@_axis("agent")
@_axis("arm")
@click.option("--json", "as_json", is_flag=True, help="Print the comparison as JSON.")
def command(base: Path, new: Path | None, as_json: bool, **axes: tuple[str, ...]) -> None:
    """Say what got worse or better between two runs, or between two models, agents or arms.

    It tests each cell, each agent and model over all of its cells, and each check. BASE and NEW are each an
    output folder, or an --out folder that holds one. Across an axis, NEW is by default BASE.
    Exits 1 on a regression, and 3 if there is nothing to compare.

    \b
    Examples:
      turnproof compare last-night/ .artifacts/
      turnproof compare .artifacts/ --model openai/gpt-5.5 --model openai/gpt-5.5:low
    """

    chosen = {axis: names for axis, names in axes.items() if names}
    if len(chosen) > 1 or any(len(names) != 2 for names in chosen.values()):
        raise UsageError("To compare across an axis, give one of --model, --agent and --arm exactly twice.")
    if not (new or chosen):
        raise UsageError("Name a second folder, or give --model, --agent or --arm twice.")
    axis, names = next(iter(chosen.items()), (None, ("", "")))
    before, base_left_out = _side(base, axis, names[0], with_reruns=True)
    after, new_left_out = _side(new or base, axis, names[1], with_reruns=False)
    comparison = compare(before, after, axis, base_left_out + new_left_out)
    Console().say(comparison.model_dump_json() if as_json else "\n".join(changes.lines(comparison)))
    Console(json=True).add_to_job_summary(f"\n{changes.markdown(comparison)}")  # its warnings go to stderr
    raise SystemExit(comparison.exit_code)


def _side(
    folder: Path, axis: str | None, name: str, *, with_reruns: bool
) -> tuple[list[ReportedVerdict], int]:
    """The attempts to compare, and how many were left out. A re-run must not dilute the new side."""

    def name_of(attempt: ReportedVerdict) -> str:
        return (attempt.axes[axis] or "built-in") if axis else name

    report = Report.read(_only(REPORT, folder))
    names = list(map(name_of, report.attempts))
    if axis and name not in names:
        known = clip(", ".join(dict.fromkeys(names)), 400)
        raise UsageError(f"{folder} has no attempt with the {axis} {name}. It has: {known}.")
    planned = report.without_added(report.attempts if with_reruns else report.runs[0])
    attempts = [attempt for attempt in planned if name_of(attempt) == name]
    return attempts, names.count(name) - len(attempts)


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
