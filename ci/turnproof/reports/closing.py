"""The console's closing lines: what a reader should take from a whole report."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from turnproof.reports import figures, mistakes, movement, rule_counts
from turnproof.reports.arms import ComparedArm
from turnproof.reports.report import Report
from turnproof.reports.statistics import ScenarioStatistics

LISTED = 20
NAMED_CASES = 5


def lines(report: Report) -> Iterator[str]:
    if report.checks:
        yield from rule_counts.as_lines(report.checks) if len(report.attempts) > 1 else ()
        return
    yield from _section("Regressions", list(map(movement.regression_line, report.regressions)))
    yield from _section("Against the baseline", movement.cell_lines(report))
    groups = [group for group in mistakes.groups(report) if group.example.status == "failed"]
    if report.counts.failed > 1:
        yield from _section("First mistakes", [_mistake(report, group) for group in groups])
    yield from _section("Cases", list(map(_cases, sorted(report.scenarios, key=figures.worst_first))))
    yield from _section("Arms", list(map(_arm, report.arms)))


def how_to_accept(report: Report, folder: Path | None) -> list[str]:
    if not (folder and movement.can_accept(report)):
        return []
    return [f"If this is to be the baseline: turnproof report {shlex.quote(str(folder))} --accept"]


def _section(title: str, entries: Sequence[str]) -> Iterator[str]:
    if entries:
        yield title
        yield from (f"  {entry}" for entry in entries[:LISTED])
    if len(entries) > LISTED:
        yield f"  … and {len(entries) - LISTED} more, in summary.md."


def _mistake(report: Report, group: mistakes.Group) -> str:
    attempts = (
        f"{figures.plural(len(group.attempts), 'attempt')} {figures.excuse(report, group.example)}".strip()
    )
    return f"{group.name}: {attempts}, such as {group.example.name}"


def _cases(scenario: ScenarioStatistics) -> str:
    axes = ", ".join(filter(None, (scenario.agent, scenario.model, scenario.arm)))
    failing = scenario.failing_cases
    named = f" ({', '.join(failing[:NAMED_CASES])}{', …' * (len(failing) > NAMED_CASES)})" if failing else ""
    passed = figures.passes(scenario) + " passed" * bool(scenario.graded) + figures.without_added(scenario)
    errors = f", errors apart: {figures.counted(scenario.errors)}" if scenario.errors else ""
    return f"{scenario.scenario} [{axes}]: {passed}{errors}; {figures.failing_cases(scenario)}{named}"


def _arm(compared: ComparedArm) -> str:
    facts = figures.known(figures.arm_facts(compared))
    result = facts.pop("Result")
    known = (f"{name.lower()} {fact}" for name, fact in facts.items())
    return (
        f"{figures.arm_name(compared.new)} against {figures.arm_name(compared.base)} "
        f"[{compared.agent}, {compared.model}]: {'; '.join((result, *known))}"
    )
