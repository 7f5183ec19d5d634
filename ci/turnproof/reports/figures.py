"""How figures are worded and ordered, so that the summary and the page agree."""

from collections.abc import Mapping
from typing import TypeVar

from turnproof.errors import Exit
from turnproof.reports.explanation import REHEARSAL
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.statistics import CellStatistics, Statistics
from turnproof.verdict import Usage, Verdict

NONE = "\N{EN DASH}"

K = TypeVar("K", bound=str)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None) -> str:
    """Only all is 100% and only none is 0%, so that rounding hides no failure."""
    if share is None:
        return NONE
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def interval(statistics: Statistics) -> str:
    low, high = statistics.interval
    return f"{percent(low)[:-1]}\N{EN DASH}{percent(high)}"


def counted(counts: Mapping[K, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or NONE


def force_accepted(statistics: Statistics) -> str:
    if statistics.force_accept_rate is None:
        return NONE
    judged = statistics.attempts - statistics.validation_outcomes.get("skipped", 0)
    return f"{percent(statistics.force_accept_rate)} of {judged} judged"


def seconds(duration: float | None) -> str:
    return f"{duration:.{1 if duration >= 1 else 2}f} s" if duration else NONE


def tokens(usage: Usage) -> str:
    cached = f" ({usage.cached:,} cached)" if usage.cached else ""
    return f"{usage.input:,} in{cached}, {usage.output:,} out" if usage.input or usage.output else NONE


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    return "under $0.0001" if 0 < cost < 0.0001 else f"${cost:,.{4 if 0 < cost < 1 else 2}f}"


def spending(statistics: Statistics) -> dict[str, str]:
    return {
        "Retries": str(statistics.retries),
        "Mean duration": seconds(statistics.duration),
        "Tokens": tokens(statistics.usage),
        "Cost": dollars(statistics.cost),
    }


def sandbox(verdict: Verdict) -> str:
    if verdict.protections:
        return ", ".join(verdict.protections)
    return "none" if verdict.agent_version or verdict.status != "error" else "no agent started"


def repeat(attempt: ReportedVerdict) -> str:
    return f"{attempt.repeat} (re-run {attempt.rerun})" if attempt.rerun else str(attempt.repeat)


def headline(report: Report) -> str:
    result = {Exit.PASSED: "Passed", Exit.FAILED: "Failed"}.get(report.exit_code, "No verdict")
    return f"{result}: {report.tally}"


def rehearsals(report: Report) -> str:
    count = sum(attempt.rehearsal for attempt in report.attempts)
    live = plural(len(report.attempts) - count, "live attempt")
    return f"{plural(count, 'rehearsal')}, {live}. {REHEARSAL}" if count else ""


def attempt_rank(report: Report, verdict: Verdict) -> int:
    """Worst news first: failures, errors, failures within a minimum pass rate, passes."""
    return 2 if report.forgives(verdict) else {"failed": 0, "error": 1, "passed": 3}[verdict.status]


def cell_standing(cell: CellStatistics) -> str:
    """The cell's share in the exit code. One that failed within its minimum pass rate is `forgiven`."""
    if cell.failed and not cell.forgiving:
        return "failed"
    return "error" if cell.errors else "forgiven" if cell.failed else "passed"


def cell_rank(cell: CellStatistics) -> tuple[int, float]:
    return ("failed", "error", "forgiven", "passed").index(cell_standing(cell)), cell.pass_rate
