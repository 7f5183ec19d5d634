"""The counts of `turnproof check`, for the summary and for the page."""

from typing import Any

from turnproof.reports.explanation import place_of
from turnproof.reports.markdown import code, table
from turnproof.reports.report import Report
from turnproof.reports.rule_counts import RuleCount, by_check, tally
from turnproof.verdict import Finding, Verdict


def for_summary(report: Report) -> list[str]:
    counts = [*own for own in by_check(report.checks).values()]
    findings = (
        [(attempt, finding) for attempt in report.attempts for finding in attempt.findings] if counts else []
    )
    return [
        table("How often each check was broken", list(by_check(report.checks).items()), _total),
        table("By model and agent version", sorted(counts, key=lambda count: not count.broken), _count),
        table("Each place", sorted(findings, key=lambda pair: pair[1].check), _place),
    ]


def for_page(report: Report) -> list[dict[str, Any]]:
    return [
        {
            "check": check,
            "isBroken": any(count.broken for count in own),
            "tally": tally(own),
            "groups": [(count.who, tally([count]), count.broken) for count in own],
        }
        for check, own in by_check(report.checks).items()
    ]


def _total(pair: tuple[str, list[RuleCount]]) -> dict[str, str]:
    return {"Check": code(pair[0]), "Broken": tally(pair[1])}


def _count(count: RuleCount) -> dict[str, str]:
    return {
        "Check": code(count.check),
        "Agent": code(count.agent),
        "Version": code(count.agent_version),
        "Model": code(count.model),
        "Broken": tally([count]),
    }


def _place(pair: tuple[Verdict, Finding]) -> dict[str, str]:
    attempt, finding = pair
    return {
        "Check": code(finding.check),
        "Model": code(attempt.model),
        "Place": code(place_of(finding)),
        "Seen": code(finding.seen, 200),
    }
