from pathlib import Path

import click

from turnproof.reports.console import Console
from turnproof.reports.show import show


@click.command("show")
@click.argument("path", type=click.Path(exists=True, path_type=Path), default=".artifacts")
@click.argument("attempt", default="")
@click.option("--full", is_flag=True, help="Unfold all text, and list the model's requests too.")
def command(path: Path, attempt: str, full: bool) -> None:
    """Show one attempt as a timeline, with secrets redacted.

    PATH is an output folder, an evidence folder or a trace file; by default, the newest invocation under
    .artifacts. ATTEMPT is a part of the attempt's name; by default, the first that did not pass.

    \b
    Example:
      turnproof show .artifacts backlog/receipt
    """

    Console().say("\n".join(show(path, attempt, full=full)))
