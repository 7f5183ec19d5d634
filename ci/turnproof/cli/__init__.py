"""The command line: parse, call the runner, show. Each command is the module of its name."""

import signal
import sys
from importlib import import_module
from typing import Any

import click

from turnproof.errors import Exit, UsageError
from turnproof.text import inert

COMMANDS = {
    "init": "Write settings, a scenario, a noxfile and two workflows.",
    "run": "Run scenarios on an agent and a model.",
    "gate": "Prove that the checks can fail.",
    "contracts": "Test prompts against their ledger, and by what is sent.",
    "task": "Run one task, and have a judge rate the answer.",
    "check": "Check an agent's own sessions, or grade saved evidence again.",
    "record": "Make a passing attempt into its scenario's script.",
    "list": "List scenarios.",
    "doctor": "Check the sandbox, scenarios, keys and agents.",
    "show": "Show one attempt or session as a timeline.",
    "export": "Print one attempt or session as ATIF.",
    "plan": "Show a plan's attempts, and its workflow matrix.",
    "merge": "Join the reports of a plan's shards.",
    "compare": "Say what got worse or better between two runs.",
    "report": "Rebuild the reports of an invocation.",
    "serve": "Run the host as a server.",
    "schema": "Print a JSON Schema.",
    "clean": "Remove old evidence.",
}


class Commands(click.Group):
    """Imports only the command that is run, so that `--help` and the light commands start quickly."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if sys.platform == "win32":
            raise click.UsageError("turnproof needs Linux or macOS. On Windows, run it inside WSL.")
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UsageError as error:
            click.echo(inert(f"turnproof: {error}"), err=True)
            ctx.exit(Exit.USAGE)
        except KeyboardInterrupt:  # click would exit 1, which says that an attempt failed.
            ctx.exit(Exit.SIGNAL + signal.SIGINT)
        except BrokenPipeError:
            raise  # click ends quietly on this one.
        except OSError as error:  # A traceback would exit 1 too.
            click.echo(inert(f"turnproof: {error}"), err=True)
            ctx.exit(Exit.ERROR)


@click.group("turnproof", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="turnproof")
def main() -> None:
    """Prove that a coding agent did the work its prompt demands, and that the proof can fail.

    \b
    Example:
      turnproof run backlog --model scripted
    """
