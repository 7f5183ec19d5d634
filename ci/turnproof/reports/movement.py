"""A run against its baseline, in words: what changed, and each cell's trend."""

from collections import Counter
from typing import NamedTuple

from turnproof.reports.decision import FORGIVEN, Ruling
from turnproof.reports.figures import cell_rank, p_value, passes, percent, plural
from turnproof.reports.pooling import Tally
from turnproof.reports.regressions import Regression
from turnproof.reports.report import Report
from turnproof.reports.statistics import CellStatistics

_RULINGS: dict[Ruling | None, str] = {
    "regression": "a regression from",
    "below-minimum": "below its minimum pass rate, against",
    "too-few": "never passed, with too few attempts to put that down to chance, against",
    "noise": "within the noise of",
    None: "the baseline is",
}


class Point(NamedTuple):
    """One night of a cell. Its `rate` is None if it had only errors."""

    date: str
    text: str
    rate: float | None
    is_red: bool


def rate(tally: Tally) -> str:
    return f"{tally} ({percent(tally.passed / tally.graded)})"


def now(regression: Regression) -> str:
    words = [rate(regression.new)]
    if regression.first:
        words.append(f"in the first {' or '.join(map(str, regression.first))} attempts of each cell")
    if regression.nights > 1:
        words.append(f"over the last {regression.nights} runs")
    return " ".join(words)


def regression_line(regression: Regression) -> str:
    check = f", mostly on {regression.check}" if regression.check and regression.kind != "check" else ""
    verb = "drifted" if regression.nights > 1 else "fell"
    change = f"from {rate(regression.base)} to {now(regression)}"
    return f"{regression.name} {verb} {change}{check} ({p_value(regression.p)})"


def overall(report: Report) -> str:
    """One sentence on the whole run. It holds no name, and is empty if there was no baseline."""
    if report.baseline is None:
        return ""
    cells = Counter(_lack(report, cell) for cell in report.cells)
    found = plural(len(report.regressions), "regression") if report.regressions else "No regression"
    unjudged = sum(not _lack(report, cell) and not cell.graded for cell in report.cells)
    judged = cells[""] - unjudged
    parts = [
        f"{found} in the {plural(judged, 'cell')} with a baseline." * bool(judged),
        f"{plural(unjudged, 'cell')} had no result, and could not be judged." * bool(unjudged),
    ]
    parts += [f"{plural(count, 'cell')} with no baseline ({why})." for why, count in cells.items() if why]
    if cells.keys() - {""}:
        parts.append("Without one, any failure is red unless a minimum pass rate allows it.")
    return " ".join(filter(None, parts))


def against_baseline(report: Report, cell: CellStatistics) -> str:
    if report.baseline is None:
        return ""
    if not cell.baseline:
        return f"no baseline ({_lack(report, cell)})"
    is_blind = cell.ruling == "noise" and not report.decision.tests.rules[cell.cell].can_tell
    return (
        f"{_RULINGS[cell.ruling]} {rate(cell.baseline)}"
        + ", with too few attempts to show a drop alone" * is_blind
    )


def cell_lines(report: Report) -> list[str]:
    """The whole run, and then each cell that has a failure but is in no regression."""
    if report.baseline is None:
        return []
    others = (cell for cell in sorted(report.cells, key=cell_rank) if cell.ruling not in (None, "regression"))
    return [overall(report), *(f"{c.label()}: {passes(c)}, {against_baseline(report, c)}" for c in others)]


def trend(report: Report, cell: CellStatistics) -> list[Point]:
    """Oldest first, and this run last. Empty if the cell has no earlier night."""
    planned = report.decision.tests.planned_cells.get(cell.cell)
    known = report.baseline.of(planned) if report.baseline and planned else None
    if not (known and known.nights):
        return []
    points = [
        Point(
            n.date, str(n) if n.graded else "error", n.passed / n.graded if n.graded else None, n.use == "red"
        )
        for n in known.nights
    ]
    is_red = cell.ruling is not None and cell.ruling not in FORGIVEN
    return [*points, Point("this run", passes(cell) if cell.graded else "error", cell.pass_rate, is_red)]


def can_accept(report: Report) -> bool:
    """Accepting lowers no minimum pass rate, and a shard hands on no baseline."""
    is_whole = not report.shard or report.shard.of == 1
    red = {"regression", "no-baseline", "too-few"} & set(report.decision.rulings.values())
    return report.baseline is not None and is_whole and bool(red)


def _lack(report: Report, cell: CellStatistics) -> str:
    """Why a cell has no baseline, if it has none."""
    planned = report.decision.tests.planned_cells.get(cell.cell)
    if cell.baseline or not report.baseline or not planned:
        return ""
    if report.baseline.is_edited(planned):
        return "edited"
    return "not yet green" if report.baseline.of(planned) else "new"
