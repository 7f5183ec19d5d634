from typing import Any

import click

from turnproof.cli import options


@click.command("plan")
@options.selection
@options.agent
@options.model
@options.axes
@options.as_json("the workflow matrix")
def command(as_json: bool, **given: Any) -> None:
    """Show the attempts of a plan, and print its workflow matrix: one entry for each agent and model.

    With no --model it plans the matrix in the settings. In GitHub Actions it sets the step's output `matrix`.

    \b
    Example:
      turnproof plan
    """
    import json
    import os
    from collections import Counter
    from pathlib import Path

    from turnproof.reports.console import Console
    from turnproof.runner.matrix import workflow_matrix
    from turnproof.runner.options import Options
    from turnproof.runner.plan import work_for
    from turnproof.scenario.project import load_settings

    settings, console = load_settings(), Console(as_json)
    asked = Options(**given, matrix=not (given["models"] or given["targets"]))
    plan = work_for(asked, settings).plan
    matrix = json.dumps(workflow_matrix(plan, settings))
    for cell, repeats in Counter(planned.cell for planned in plan.attempts).items():
        console.say(f"{repeats:>4} x {'  '.join(filter(None, cell))}")
    console.say(
        "\n".join([*(f"Left out: {reason}" for reason in plan.left_out), f"{len(plan.attempts)} attempts"])
    )
    Console().say(matrix)
    if output := os.environ.get("GITHUB_OUTPUT"):
        with Path(output).open("a", encoding="utf-8") as file:
            file.write(f"matrix={matrix}\n")
