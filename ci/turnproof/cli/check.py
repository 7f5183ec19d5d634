from pathlib import Path

import click

from turnproof.cli import options
from turnproof.reports.console import Console
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.runner.regrade import regraded
from turnproof.scenario import catalog
from turnproof.settings.loading import load_settings
from turnproof.verdict import Plan


@click.command("check")
@click.argument("scenario")
@click.argument("evidence_dir", type=options.FOLDER)
@options.as_json("the report")
def command(scenario: str, evidence_dir: Path, as_json: bool) -> None:
    """Grade a kept trace again, with no model and no agent. The exit codes are those of `run`.

    EVIDENCE_DIR is one attempt's evidence, or an invocation's, whose attempts of SCENARIO are all graded.

    \b
    Example:
      turnproof check backlog/receipt ~/.local/state/turnproof/20270102T090000Z-4f2a9c1e77d0
    """

    attempts = [
        ReportedVerdict(**dict(v)) for v in regraded(catalog.one(load_settings(), scenario), evidence_dir)
    ]
    report, console = Report(attempts=tuple(attempts), plan=Plan(attempts=tuple(attempts))), Console(as_json)
    for attempt in attempts:
        console.finished(attempt)
    console.closing(report, {})
    raise SystemExit(report.exit_code)
