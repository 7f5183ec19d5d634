"""A comparison in words: plain lines for a terminal, Markdown for a job's summary."""

from collections.abc import Iterator

from turnproof.reports.comparison import Change, ComparedCell, Comparison
from turnproof.reports.figures import counted, plural
from turnproof.reports.markdown import code, document, table
from turnproof.reports.statistics import CellStatistics
from turnproof.reports.summary import cell_name

TITLES: dict[Change, str] = {
    "regression": "Regressions",
    "improvement": "Improvements",
    "too-few": "Too few attempts to tell",
    "noise": "Within noise",
}
REST = "`turnproof compare --json`"


def lines(comparison: Comparison) -> Iterator[str]:
    for change, title in TITLES.items():
        if cells := comparison.having(change):
            yield title
            yield from (f"  {_name(cell.new)}: {_movement(cell)}" for cell in cells)
    for title, unmatched in _unmatched(comparison).items():
        if unmatched:
            yield title
            yield from (f"  {_name(cell)}: {_passes(cell)}" for cell in unmatched)
    yield from filter(None, (_headline(comparison), _advice(comparison)))


def markdown(comparison: Comparison) -> str:
    return document(
        f"## {'❌ ' * bool(comparison.exit_code)}Compared with the base: {_headline(comparison)}",
        "Fisher's exact test on graded attempts, with Holm's correction for "
        f"{plural(len(comparison.cells), 'cell')}, at the {comparison.alpha:.0%} level.",
        _advice(comparison),
        *(table(title, comparison.having(change), _row, rest=REST) for change, title in TITLES.items()),
        *(
            table(title, cells, lambda cell: {**cell_name(cell), "Passed": _passes(cell)}, rest=REST)
            for title, cells in _unmatched(comparison).items()
        ),
    )


def _headline(comparison: Comparison) -> str:
    if not comparison.cells:
        return "The two runs have no cell in common, so nothing was compared."
    n = {change: len(comparison.having(change)) for change in TITLES}
    parts = [plural(n["regression"], "regression"), plural(n["improvement"], "improvement")]
    parts.append(f"{n['noise']} within noise")
    if n["too-few"]:
        parts.append(f"{n['too-few']} with too few attempts to tell")
    if unmatched := len(comparison.only_in_base) + len(comparison.only_in_new):
        parts.append(f"{unmatched} on one side only")
    return ", ".join(parts) + "."


def _advice(comparison: Comparison) -> str:
    if not comparison.having("too-few"):
        return ""
    needed = comparison.attempts_needed
    return (
        f"A cell needs {needed} graded attempts on each side to show even a total change: --repeat {needed}."
    )


def _unmatched(comparison: Comparison) -> dict[str, tuple[CellStatistics, ...]]:
    return {"Only in the base": comparison.only_in_base, "Only in the new run": comparison.only_in_new}


def _passes(cell: CellStatistics) -> str:
    errors = f" (errors apart: {counted(cell.errors)})" if cell.errors else ""
    return f"{cell.passed}/{cell.graded}{errors}"


def _row(cell: ComparedCell) -> dict[str, str]:
    return {
        **cell_name(cell.new),
        "Base": _passes(cell.base),
        "New": _passes(cell.new),
        "Check that moved most": code(cell.check),
        "p": f"{cell.p:.2g}",
        "Adjusted p": f"{cell.adjusted_p:.2g}",
    }


def _name(cell: CellStatistics) -> str:
    return cell.label("rehearsal" * cell.rehearsal)


def _movement(cell: ComparedCell) -> str:
    check = f", mostly on {cell.check}" if cell.check else ""
    return f"{_passes(cell.base)} -> {_passes(cell.new)}{check} (adjusted p = {cell.adjusted_p:.2g})"
