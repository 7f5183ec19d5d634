import json
import os
from collections import Counter
from pathlib import Path
from typing import Any

import click

from turnproof.cli import options
from turnproof.errors import UsageError
from turnproof.reports import forecast
from turnproof.reports.console import Console
from turnproof.reports.figures import plural
from turnproof.runner.options import Options
from turnproof.runner.plan import plan_share
from turnproof.runner.shares import pairs
from turnproof.runner.unbuilt import settings_for_a_plan
from turnproof.settings import Settings
from turnproof.verdict import Plan

MAX_ENTRIES = 256


@click.command("plan")
@options.selection
@options.agent
@options.model
@options.axes
@options.baseline
@options.max_repeat
@options.as_json("the workflow matrix")
def command(as_json: bool, **given: Any) -> None:
    """Show the attempts of a plan, and print its workflow matrix: one entry for each agent and model.

    It says what size of drop the plan can detect, and what it costs. Your agent need not be built yet.
    With no --model it plans the matrix in the settings. In GitHub Actions it sets the step's output `matrix`.

    \b
    Example:
      turnproof plan
    """

    unbuilt: list[str] = []
    settings, console = settings_for_a_plan(unbuilt), Console(as_json)
    asked = Options(**given, matrix=not (given["models"] or given["targets"]))
    share = plan_share(asked, settings, unbuilt)
    plan = share.plan
    matrix = json.dumps(_workflow_matrix(plan, settings))
    for cell, repeats in Counter(planned.cell for planned in plan.attempts).items():
        console.say(f"{repeats:>4} x {'  '.join(filter(None, cell))}")
    lines = [f"Needed before a run: {lack}" for lack in dict.fromkeys(unbuilt)]
    lines += [f"Left out: {reason}" for reason in plan.left_out]
    console.say(
        "\n".join([*lines, plural(len(plan.attempts), "attempt"), *forecast.lines(plan, share.baseline)])
    )
    Console().say(matrix)
    if output := os.environ.get("GITHUB_OUTPUT"):
        with Path(output).open("a", encoding="utf-8") as file:
            file.write(f"matrix={matrix}\n")


def _workflow_matrix(plan: Plan, settings: Settings) -> dict[str, list[dict[str, str | int]]]:
    """`entry` is for `turnproof run --matrix --entry`, and `key` names the one variable that it needs."""
    entries = pairs(plan.attempts)
    if len(entries) > MAX_ENTRIES:
        raise UsageError(
            f"The matrix has {len(entries)} entries, and GitHub allows {MAX_ENTRIES}. Exclude some."
        )
    keys = {name: vendor.key_variable for name, vendor in settings.all_vendors.items()}
    return {
        "include": [
            {"entry": number, "agent": agent, "model": model, "key": keys.get(model.partition("/")[0]) or ""}
            for number, (agent, model) in enumerate(entries, 1)
        ]
    }
