"""The options that several commands share. Each has the name of a field of `Options`."""

import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from turnproof.text import LogFormat


def _together[F: Callable[..., Any]](*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _positive(_: click.Context, __: click.Parameter, number: float | None) -> float | None:
    if number is not None and not 0 < number < math.inf:
        raise click.BadParameter("give a number above 0.")
    return number


def _shard(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", text.strip())):
        raise click.BadParameter("write I/N, such as 1/3.")
    return int(found[1]), int(found[2])


COUNT = click.IntRange(min=1)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)

selection = _together(
    click.argument("targets", metavar="[SUITE | PATH]...", nargs=-1),
    click.option(
        "--scenario", "scenarios", metavar="NAME", multiple=True, help="Only this scenario. Repeatable."
    ),
    click.option("--tag", "tags", metavar="TAG", multiple=True, help="Only scenarios with this tag."),
    click.option(
        "--without-tag", "without_tags", metavar="TAG", multiple=True, help="No scenario with this tag."
    ),
)
agent = click.option(
    "--agent",
    "--provider",
    "agents",
    metavar="NAME",
    multiple=True,
    help="builtin (the default), pi, claude, codex, acp, or an agent from the settings.",
)
base_url = click.option("--base-url", metavar="URL", help="The address of the models' server.")
limits = _together(
    click.option("--max-tokens", type=COUNT, help="Make no model request once this many tokens are spent."),
    click.option("--max-cost", type=float, callback=_positive, help="Likewise, in US dollars."),
)
model = _together(
    click.option(
        "--model",
        "models",
        metavar="MODEL",
        multiple=True,
        help="VENDOR/NAME, or `scripted`. Or set TURNPROOF_MODEL.",
    ),
    click.option(
        "--judge-model", metavar="MODEL", help="The model that rates answers. Default: the agent's."
    ),
    base_url,
    click.option("--use-login", is_flag=True, help="Run the agent on its own subscription login."),
    limits,
    click.option("--no-sandbox", is_flag=True, help="Do not confine the agent."),
)
cases = click.option("--case", "cases", metavar="NAME", multiple=True, help="Only this case. Repeatable.")
axes = _together(
    cases,
    click.option(
        "--arm",
        "arms",
        metavar="NAME",
        multiple=True,
        help="An arm from the settings. Repeatable; the others are compared with the first.",
    ),
    click.option(
        "--contract",
        "contracts",
        metavar="FILE",
        multiple=True,
        help="An arm with this revision of the contract, or `built-in`.",
    ),
    click.option("--repeat", type=COUNT, default=1, help="Attempts for each scenario, agent and model."),
)
baseline = click.option(
    "--baseline", type=FOLDER, metavar="DIR", help="An earlier run's output, to find regressions against."
)
max_repeat = click.option(
    "--max-repeat",
    type=COUNT,
    help="Add attempts, up to this many, to a cell that the baseline leaves in doubt.",
)
share = _together(
    click.option("--matrix", is_flag=True, help="Run the matrix that the settings declare."),
    click.option("--entry", type=COUNT, help="Only this entry of `turnproof plan`."),
    click.option(
        "--shard", metavar="I/N", callback=_shard, help="Only the Ith of N even shares of the plan."
    ),
)
timeout = click.option(
    "--timeout", type=float, callback=_positive, metavar="SECONDS", help="For each attempt. Default: 300."
)
out = click.option(
    "--out", type=click.Path(path_type=Path), default=".artifacts", help="Where the artifacts go."
)
execution = _together(
    click.option("--jobs", type=COUNT, help="Attempts at a time. Default: 8."), timeout, out
)
log_format = click.option(
    "--log-format",
    type=click.Choice(get_args(LogFormat)),
    default="text",
    help="The log as text, or as JSON lines.",
)


def as_json[F: Callable[..., Any]](what: str) -> Callable[[F], F]:
    return click.option("--json", "as_json", is_flag=True, help=f"Print {what}, alone, on standard output.")
