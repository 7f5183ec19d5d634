"""How figures are worded and ordered, so that the summary and the page agree."""

from collections.abc import Mapping

from turnproof.errors import Exit
from turnproof.reports.arms import ArmFigures, ComparedArm
from turnproof.reports.decision import FORGIVEN
from turnproof.reports.explanation import REHEARSAL
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.statistics import CellStatistics, ScenarioStatistics, Statistics
from turnproof.verdict import Usage, Verdict

NONE = "\N{EN DASH}"

_ARM_FACTS = ("Pass rate", "Passed", "Cost of an attempt", "Tokens of an attempt")
_ARM_CHANGES = {
    "better": "better",
    "worse": "worse",
    "noise": "within noise",
    "too-few": "too few attempts to tell",
}


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def percent(share: float | None) -> str:
    """Only all is 100% and only none is 0%, so that rounding hides no failure."""
    if share is None:
        return NONE
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


def interval(statistics: Statistics) -> str:
    if not statistics.interval:
        return NONE
    low, high = statistics.interval
    return f"{percent(low)[:-1]}\N{EN DASH}{percent(high)}"


def passes(statistics: Statistics) -> str:
    return f"{statistics.passed}/{statistics.graded}" if statistics.graded else "no result"


def without_added(statistics: Statistics) -> str:
    """Goes after `passes`."""
    return f", without {statistics.added} added in doubt" if statistics.added else ""


def pattern(statistics: Statistics) -> str:
    if not statistics.graded:
        return "never ran"
    if not statistics.failed:
        return "passes"
    return "flaky" if statistics.passed else "always fails" if statistics.failed > 1 else "failed once"


def outcomes(statistics: Statistics) -> str:
    """The validation outcomes, if there were criteria."""
    return counted(statistics.validation_outcomes) if statistics.force_accept_rate is not None else NONE


def p_value(p: float) -> str:
    return "p < 0.0001" if p < 0.0001 else f"p = {p:.2g}"


def failing_cases(scenario: ScenarioStatistics) -> str:
    if not scenario.graded:
        return f"none of {plural(scenario.cases, 'case')} has a result"
    return f"{len(scenario.failing_cases)} of {plural(scenario.cases, 'case')} failed"


def arm_name(arm: ArmFigures) -> str:
    return "built-in" if arm.arm is None else arm.arm


def arm_facts(compared: ComparedArm) -> dict[str, str]:
    """Each from the baseline arm to the other."""
    base, new = compared.base, compared.new
    if base.pass_rate is None or new.pass_rate is None:
        return {"Result": "nothing to compare", **dict.fromkeys(_ARM_FACTS, NONE)}
    facts = (
        f"{percent(base.pass_rate)} → {percent(new.pass_rate)}",
        f"{base.passed}/{base.graded} → {new.passed}/{new.graded}",
        f"{dollars(base.cost)} → {dollars(new.cost)}{_growth(base.cost, new.cost)}"
        if base.cost is not None or new.cost is not None
        else "unknown",
        f"{base.tokens:,.0f} → {new.tokens:,.0f}{_growth(base.tokens, new.tokens)}"
        if base.tokens or new.tokens
        else NONE,
    )
    result = f"{_ARM_CHANGES[compared.change]} ({p_value(compared.adjusted_p)})"
    return {"Result": result, **dict(zip(_ARM_FACTS, facts, strict=True))}


def _growth(base: float | None, new: float | None) -> str:
    return f" ({round(100 * (new / base - 1)):+}%)" if base and new is not None else ""


def counted[K: str](counts: Mapping[K, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items()) or NONE


def force_accepted(statistics: Statistics) -> str:
    if statistics.force_accept_rate is None:
        return NONE
    judged = statistics.graded - statistics.validation_outcomes.get("skipped", 0)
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
    regressions = f"{plural(len(report.regressions), 'regression')}; " * bool(report.regressions)
    return f"{result}: {regressions}{report.tally}"


def excuse(report: Report, verdict: Verdict) -> str:
    """Why a failure is green, if it is."""
    if not report.forgives(verdict):
        return ""
    is_noise = report.decision.rulings[verdict.cell] == "noise"
    return "within the baseline's noise" if is_noise else "within the minimum pass rate"


def origin(report: Report) -> str:
    """When it ran, and on which commit."""
    commits = (commit[:10] + " with changes" * commit.endswith("-dirty") for commit in report.commits[:3])
    return " · ".join(filter(None, (report.date, *(f"commit {commit}" for commit in commits))))


def known(facts: Mapping[str, str]) -> dict[str, str]:
    return {name: fact for name, fact in facts.items() if fact != NONE}


def rehearsals(report: Report) -> str:
    count = sum(attempt.rehearsal for attempt in report.attempts)
    live = plural(len(report.attempts) - count, "live attempt")
    return f"{plural(count, 'rehearsal')}, {live}. {REHEARSAL}" if count else ""


def cell_standing(cell: CellStatistics) -> str:
    """The cell's share in the exit code. One whose failures are green is `forgiven`."""
    if cell.failed and cell.ruling not in FORGIVEN:
        return "failed"
    return "error" if cell.errors else "forgiven" if cell.failed else "passed"


def cell_rank(cell: CellStatistics) -> tuple[int, float]:
    return ("failed", "error", "forgiven", "passed").index(cell_standing(cell)), worst_first(cell)


def worst_first(statistics: Statistics) -> float:
    """One that has no result stands after those with failures, and before those that always pass."""
    return 0.9999 if statistics.pass_rate is None else statistics.pass_rate
