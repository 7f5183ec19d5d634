"""GitHub Markdown that is bounded in bytes, and in which other people's text stays text."""

import re
from collections.abc import Callable, Mapping, Sequence

from turnproof.reports.figures import NONE
from turnproof.text import clean, clip

# GitHub drops a step's summary whole above 1 MiB. Sixteen full tables stay below it.
TABLE_BYTES = 60_000
UNFOLDED_ROWS = 15


def code(text: str | None, limit: int = 400) -> str:
    """A code span for a table's cell: the one place where GitHub makes no HTML, link, mention or emoji."""
    return _span(" ".join(clip(clean(text or ""), limit).split()))


def command(text: str) -> str:
    """Like `code`, but the spaces within its quoted words are kept."""
    return _span(re.sub(r"[^\S ]", " ", clip(clean(text), 2000)).strip())


def _span(line: str) -> str:
    if not line:
        return NONE
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    padding = " " * (len(fence) > 1)
    return fence + padding + line.replace("|", r"\|") + padding + fence


def table[T](
    title: str, items: Sequence[T], row: Callable[[T], Mapping[str, str]], *, rest: str = "report.json"
) -> str:
    """A section of as many items as fit, or nothing if there are none. A column with no value is dropped."""
    rows, size = [], 0
    for cells in map(row, items):
        size += len(_line(list(cells.values())).encode()) + 1
        if size > TABLE_BYTES:
            break
        rows.append(cells)
    if not rows:
        return ""
    columns = [column for column in rows[0] if any(cells[column] != NONE for cells in rows)]
    head = [_line(columns), _line(["---"] * len(columns))]
    lines = [_line([cells[column] for column in columns]) for cells in rows]
    parts = [f"### {title}", "\n".join(head + lines[:UNFOLDED_ROWS])]
    if folded := lines[UNFOLDED_ROWS:]:
        parts += f"<details><summary>{len(folded):,} more</summary>", "\n".join(head + folded), "</details>"
    if omitted := len(items) - len(rows):
        parts.append(f"{omitted:,} more of {len(items):,} omitted to fit the size limit. See {rest}.")
    return "\n\n".join(parts)


def document(*sections: str) -> str:
    return "\n\n".join(filter(None, sections)) + "\n"


def _line(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"
