"""Finds the baseline in a folder, and accepts a change to it."""

from collections.abc import Sequence
from pathlib import Path

from turnproof.disk import write_atomically
from turnproof.documents import suggestion
from turnproof.errors import UsageError
from turnproof.reports.history import BASELINE, EMPTY, Baseline, CellHistory
from turnproof.reports.report import REPORT, Report, parsed, read_bounded


def read_baseline(folder: Path) -> Baseline:
    """That of an output folder, or of the newest one under it. An empty folder starts a history."""
    run = _newest_run(folder)
    if not any(run.iterdir()):
        return EMPTY
    if (run / BASELINE).is_file():
        return parsed(Baseline, read_bounded(run / BASELINE), run / BASELINE)
    report = Report.read(run / REPORT)
    if report.shard and report.shard.of > 1:
        raise UsageError(f"{run} holds only a shard. Join the shards with `turnproof merge` first.")
    return report.next_baseline


def accept(folder: Path, scenarios: Sequence[str]) -> tuple[list[CellHistory], Path]:
    """Make the red results of a run the baseline that it hands on. Returns their cells, and the file."""
    file, before = _newest_run(folder) / BASELINE, read_baseline(folder)
    known = {name for cell in before.cells for name in (cell.scenario, cell.scenario.rpartition("/")[2])}
    if unknown := next((name for name in scenarios if name not in known), None):
        raise UsageError(f"The baseline has no scenario named {unknown}.{suggestion(unknown, known)}")
    after = before.accepting(scenarios)
    write_atomically(file, after.model_dump_json().encode())
    return [new for old, new in zip(before.cells, after.cells, strict=True) if new is not old], file


def _newest_run(folder: Path) -> Path:
    if not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Name one that `run` or `merge` wrote, or an empty one.")
    if (folder / REPORT).is_file():
        return folder
    # A run that was given no baseline has no history, and must not take the place of one that has.
    runs = {file.parent for file in folder.rglob(BASELINE)} or {file.parent for file in folder.rglob(REPORT)}
    if not runs and any(folder.iterdir()):
        raise UsageError(
            f"{folder} holds no {BASELINE} or {REPORT}. Name a folder that `run` or `merge` wrote."
        )
    return folder if folder in runs else max(runs, key=lambda run: run.name, default=folder)
