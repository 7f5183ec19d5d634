"""The command line: parse, call the runner, show. Each command is the module of its name."""

import atexit
import gc
import signal
import sys
from importlib import import_module
from typing import Any

import click

from turnproof.errors import Exit, UsageError

COMMANDS = (
    *("init", "run", "gate", "contracts", "task", "check", "record", "list", "doctor", "show"),
    *("plan", "merge", "compare", "report", "serve", "schema", "clean"),
)
# At the default of 700, the collector mostly scans imported modules and attempts that are still running.
# This is a little more than starting up makes, and bounds the garbage of finished attempts at about 25 MiB.
YOUNG_OBJECTS = 120_000


class Commands(click.Group):
    """Imports a command only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        if sys.platform == "win32":
            raise click.UsageError("turnproof needs Linux or macOS. On Windows, run it inside WSL.")
        gc.set_threshold(YOUNG_OBJECTS)
        atexit.register(gc.freeze)  # Python's last collection would only free what exiting frees anyway.
        try:
            return super().invoke(ctx)
        except UsageError as error:
            from turnproof.text import inert

            click.echo(inert(f"turnproof: {error}"), err=True)
            ctx.exit(Exit.USAGE)
        except KeyboardInterrupt:  # click would exit 1, which says that an attempt failed
            ctx.exit(Exit.SIGNAL + signal.SIGINT)


@click.group("turnproof", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="turnproof")
def main() -> None:
    """Prove that a coding agent did the work its prompt demands, and that the proof can fail.

    \b
    Example:
      turnproof run backlog --model scripted
    """
