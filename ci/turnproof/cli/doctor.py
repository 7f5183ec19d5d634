from typing import Any

import click

from turnproof.cli import options


@click.command("doctor")
@options.agent
@click.option(
    "--model", "models", metavar="MODEL", multiple=True, help="Default: the models in the settings."
)
@options.base_url
def command(**given: Any) -> None:
    """Check the sandbox, the scenarios and the keys, and start each agent. It calls no model.

    Exits 1 when there is a problem. Each is printed with its fix.

    \b
    Example:
      turnproof doctor --agent pi --model anthropic/claude-haiku-4-5
    """
    from turnproof.errors import Exit
    from turnproof.reports.console import Console
    from turnproof.runner.doctor import examine
    from turnproof.runner.options import Options
    from turnproof.scenario.project import load_settings

    code, console = Exit.PASSED, Console()
    for ok, text in examine(Options(**given), load_settings()):
        console.say(f"{'ok' if ok else 'PROBLEM':<9}" + text.replace("\n", "\n" + " " * 9))
        code = code if ok else Exit.FAILED
    raise SystemExit(code)
