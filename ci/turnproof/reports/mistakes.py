"""Attempts that did not pass, grouped by what went wrong first."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from turnproof.reports.figures import excuse
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.verdict import Finding, Verdict


@dataclass(frozen=True)
class Group:
    """`name` is a check, or else a cause. `numbers` are the attempts' places in the report, from 1."""

    name: str
    attempts: list[ReportedVerdict]
    numbers: list[int]

    @property
    def example(self) -> ReportedVerdict:
        return self.attempts[0]


def first_finding(verdict: Verdict) -> Finding | None:
    """None if something other than a check ended it, such as a timeout or an error."""
    critical = (finding for finding in verdict.findings if finding.severity == "critical")
    return next(critical, None) if verdict.cause == "contract" else None


def first_mistake(verdict: Verdict) -> str:
    if verdict.status == "passed":
        return ""
    if finding := first_finding(verdict):
        return finding.check
    checks: Iterable[str] = verdict.failed_checks if verdict.cause == "contract" else ()
    return next(iter(checks), verdict.cause or verdict.status)


def groups(report: Report) -> list[Group]:
    """Red failures, then errors, then forgiven failures, each with the commonest first."""
    found: dict[tuple[int, str, str], list[int]] = defaultdict(list)
    for number, attempt in enumerate(report.attempts, 1):
        if attempt.status != "passed":
            found[report.rank(attempt), excuse(report, attempt), first_mistake(attempt)].append(number)
    ordered = sorted(found.items(), key=lambda item: (item[0][0], -len(item[1])))
    return [
        Group(name, [report.attempts[n - 1] for n in numbers], numbers) for (*_, name), numbers in ordered
    ]
