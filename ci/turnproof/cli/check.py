from pathlib import Path
from typing import Any

import click

from turnproof.cli import options
from turnproof.runner.checking import Checking, check
from turnproof.runner.options import Options
from turnproof.scenario.rules import RulesFile
from turnproof.settings.loading import load_settings


@click.command("check")
@click.argument("rules")
@click.argument(
    "paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path)
)
@click.option(
    "--judge-model",
    "--model",
    metavar="MODEL",
    help="The model that rates `judged` checks. It is sent redacted text. Without it, nothing is sent.",
)
@options.base_url
@options.limits
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    help="Where the reports go. Default: .artifacts for sessions, and nowhere for evidence alone.",
)
@options.as_json("the report")
def command(rules: str, paths: tuple[Path, ...], out: Path | None, as_json: bool, **judging: Any) -> None:
    """Check an agent's own sessions, or grade kept evidence again. The exit codes are those of `run`.

    RULES is `habits`, a scenario, or a file with only `checks`. A PATH is a session file of Claude Code,
    Codex or pi, an ATIF file, a folder of them, or the evidence of an attempt or an invocation.

    \b
    Examples:
      turnproof check habits ~/.claude/projects
      turnproof check backlog/receipt ~/.local/state/turnproof/20270102T090000Z-4f2a9c1e77d0
    """

    asked = Checking(rules, paths, out, as_json, Options(**judging))
    raise SystemExit(check(asked, RulesFile.named(rules, load_settings())))
