"""A comparison in words: plain lines for a terminal, Markdown for a job's summary."""

from collections.abc import Iterator

from turnproof.reports.comparison import Change, ComparedCell, ComparedPool, Comparison
from turnproof.reports.figures import counted, plural
from turnproof.reports.markdown import code, document, table
from turnproof.reports.statistics import CellStatistics
from turnproof.reports.summary import MARKS, cell_name

TITLES: dict[Change, str] = {
    "regression": "Regressions",
    "improvement": "Improvements",
    "too-few": "Too few attempts to tell",
    "noise": "Within noise",
}
REST = "`turnproof compare --json`"


def lines(comparison: Comparison) -> Iterator[str]:
    yield from filter(None, [_across(comparison)])
    for change, title in TITLES.items():
        pools, cells = _told(comparison, change), comparison.having(change)
        if pools or cells:
            yield title
        yield from (f"  {pool.name}: {_pooled_movement(pool)}" for pool in pools)
        yield from (f"  {_name(cell.new)}: {_movement(cell)}" for cell in cells)
    for title, unmatched in _unmatched(comparison).items():
        if unmatched:
            yield title
            yield from (f"  {_name(cell)}: {_passes(cell)}" for cell in unmatched)
    yield from filter(None, (_left_out(comparison), _headline(comparison), _advice(comparison)))


def markdown(comparison: Comparison) -> str:
    mark = f"{MARKS[comparison.exit_code.name.lower()]} " if comparison.exit_code else ""
    return document(
        f"## {mark}Compared with the base: {_headline(comparison)}",
        code(_across(comparison)) * bool(comparison.across),
        f"Exact tests on graded attempts, with Holm's correction for {plural(len(comparison.cells), 'cell')} "
        f"and {plural(len(comparison.pools), 'pool')}, at the {comparison.alpha:.0%} level.",
        _left_out(comparison),
        _advice(comparison),
        table(
            "Pooled",
            [pool for change in TITLES for pool in _told(comparison, change)],
            _pooled_row,
            rest=REST,
        ),
        *(table(title, comparison.having(change), _row, rest=REST) for change, title in TITLES.items()),
        *(
            table(title, cells, lambda cell: {**cell_name(cell), "Passed": _passes(cell)}, rest=REST)
            for title, cells in _unmatched(comparison).items()
        ),
    )


def _across(comparison: Comparison) -> str:
    if not comparison.across:
        return ""
    axis, base, new = comparison.across
    return f"From the {axis} {base or 'built-in'} to the {axis} {new or 'built-in'}:"


def _told(comparison: Comparison, change: Change) -> list[ComparedPool]:
    """A check is listed only if it changed, and no other line on its agent and model names it."""
    pools = comparison.pools_having(change)
    told = [pool for pool in pools if pool.kind == "model"]
    named = {(cell.check, cell.new.agent, cell.new.model) for cell in comparison.having(change)}
    named |= {(pool.check, str(pool.agent), str(pool.model)) for pool in told}
    if change in ("regression", "improvement"):
        for pool in sorted((pool for pool in pools if pool.kind == "check"), key=lambda pool: pool.cells):
            same = (axes for check, *axes in named if check == pool.check)
            if not any(pool.agent in (None, agent) and pool.model in (None, model) for agent, model in same):
                told.append(pool)
                named.add((pool.check, str(pool.agent), str(pool.model)))
    return told


def _pooled_movement(pool: ComparedPool) -> str:
    check = f", mostly on {pool.check}" if pool.check and pool.kind != "check" else ""
    return f"{pool.base} -> {pool.new}{check} (adjusted p = {pool.adjusted_p:.2g})"


def _pooled_row(pool: ComparedPool) -> dict[str, str]:
    return {
        "Result": TITLES[pool.change].removesuffix("s"),
        "Pool": code(pool.name),
        "Base": str(pool.base),
        "New": str(pool.new),
        "Check that moved most": code(pool.check),
        "Adjusted p": f"{pool.adjusted_p:.2g}",
    }


def _headline(comparison: Comparison) -> str:
    if not comparison.cells:
        return "The two runs have no cell in common, so nothing was compared."
    if comparison.is_empty:
        return "Each cell in common has only errors on one side, so nothing was compared."
    n = {change: len(comparison.having(change)) + len(_told(comparison, change)) for change in TITLES}
    parts = [plural(n["regression"], "regression"), plural(n["improvement"], "improvement")]
    parts.append(f"{n['noise']} within noise")
    if n["too-few"]:
        parts.append(f"{n['too-few']} with too few attempts to tell")
    if unmatched := len(comparison.only_in_base) + len(comparison.only_in_new):
        parts.append(f"{unmatched} on one side only")
    return ", ".join(parts) + "."


def _left_out(comparison: Comparison) -> str:
    if not comparison.left_out:
        return ""
    return f"Left out: {plural(comparison.left_out, 'attempt')}, added in doubt or run again."


def _advice(comparison: Comparison) -> str:
    if comparison.is_empty or not comparison.having("too-few"):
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
