import time

import click

from turnproof.evidence.cleaning import left_by, older_than, remove
from turnproof.evidence.folder import evidence_root


@click.command("clean")
@click.option(
    "--older-than",
    "days",
    metavar="DAYS",
    type=click.IntRange(0, 36500),
    default=14,
    show_default=True,
    help="Keep what is newer. 0 keeps nothing.",
)
@click.option("--dry-run", is_flag=True, help="List what would be removed.")
def command(days: int, dry_run: bool) -> None:
    """Remove old evidence, and the temporary folders that it left if it was killed.

    Artifacts, and anything that turnproof did not make, are left alone.

    \b
    Example:
      turnproof clean --older-than 7 --dry-run
    """

    old = older_than(time.time() - days * 24 * 3600)
    for folder in (path for invocation in old for path in (*left_by(invocation), invocation)):
        if not dry_run:
            remove(folder)
        click.echo(f"{'Would remove' if dry_run else 'Removed'} {folder}")
    if not old:
        click.echo(f"No evidence in {evidence_root()} is older than {days} days.")
