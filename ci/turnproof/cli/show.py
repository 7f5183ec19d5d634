from pathlib import Path

import click

from turnproof.cli.choosing import opened
from turnproof.reports.console import Console
from turnproof.reports.show import show


@click.command("show")
@click.argument("path", type=click.Path(exists=True, path_type=Path), default=".artifacts")
@click.argument("attempt", default="")
@click.option("--full", is_flag=True, help="Unfold all text, and list the model's requests too.")
def command(path: Path, attempt: str, full: bool) -> None:
    """Show one attempt or session as a timeline, with secrets redacted.

    PATH is an output folder, an evidence folder, a trace file, a session file or a folder of sessions; by
    default, the newest invocation under .artifacts. ATTEMPT is a part of its name; by default, the first
    attempt that did not pass, or the newest session.

    \b
    Examples:
      turnproof show .artifacts backlog/receipt
      turnproof show ~/.codex/sessions
    """

    Console().say("\n".join(show(opened(path, attempt), full=full)))
