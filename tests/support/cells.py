"""Made-up attempts, a cell at a time."""

from turnproof.reports.report import Report, ReportedVerdict
from turnproof.verdict import Finding, Plan, Planned


def finding(check="validated", **fields):
    texts = {"rule": "Validate first", "expected": "a check of receipt.txt", "seen": "only `true`"}
    return Finding(check=check, **texts | fields)


def cell(passed=0, failed=0, errors=0, *, check="validated", **fields):
    """`fields` are given to every attempt."""
    failure = {"cause": "contract", "failed_checks": (check,), "findings": (finding(check),)}
    outcomes = [
        *[{"status": "passed", "critical_passed": True, "accuracy": 1}] * passed,
        *[{"status": "failed", "critical_passed": False, "accuracy": 0.5, "message": "No check", **failure}]
        * failed,
        *[{"status": "error", "cause": "provider", "message": "The provider answered 503"}] * errors,
    ]
    names = {"scenario": "backlog/receipt", "agent": "builtin", "model": "compatible/m"}
    return [ReportedVerdict(**names | outcome | fields, repeat=n) for n, outcome in enumerate(outcomes, 1)]


def report_of(*cells, left_out=(), arms=(), **fields):
    attempts = [attempt for attempts in cells for attempt in attempts]
    planned = [Planned(**{name: getattr(a, name) for name in Planned.model_fields}) for a in attempts]
    return Report(attempts=attempts, plan=Plan(attempts=planned, left_out=left_out, arms=arms), **fields)


def with_added(*cells, first, **fields):
    """A report in which each cell's attempts after the `first` were added in doubt."""
    report = report_of(*([a.model_copy(update={"max_repeat": 10}) for a in own] for own in cells), **fields)
    planned = [attempt for attempt in report.plan.attempts if attempt.repeat <= first]
    return report.replacing(plan=Plan(attempts=planned))
