"""summary.md, for a job's summary page: worst news first."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from turnproof.reports import figures, mistakes, movement, rule_tables, statistics
from turnproof.reports.arms import ComparedArm
from turnproof.reports.explanation import had_criteria, place_of, repeat_command
from turnproof.reports.figures import NONE, percent
from turnproof.reports.markdown import code, command, document, table
from turnproof.reports.regressions import Regression
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.statistics import CellStatistics, ModelStatistics, ScenarioStatistics, Statistics
from turnproof.verdict import CellKey, Verdict

MARKS = {"failed": "❌", "error": "⚠️", "forgiven": "🟡", "passed": "✅"}
ACCEPT = (
    "If this is to be the baseline, give this report's folder to `turnproof report DIR --accept`, "
    "or start the nightly workflow with `accept`."
)
NAMED = 3
TREND = 8


def render(report: Report) -> str:
    attempts = sorted(report.attempts, key=report.rank)
    cells = sorted(report.cells, key=figures.cell_rank)
    troubled = [cell for cell in cells if cell.passed < cell.attempts]
    # Cases that passed are counted in their scenario's row, and not listed.
    fine = [cell for cell in cells if cell.passed == cell.attempts and cell.case is None]
    worst = {attempt.cell: attempt for attempt in reversed(attempts)}
    groups = mistakes.groups(report)
    rehearsals = figures.rehearsals(report)
    return document(
        f"## {MARKS[report.exit_code.name.lower()]} {figures.headline(report)}",
        figures.origin(report),
        rehearsals and f"> {rehearsals}",
        table("Problems", report.all_problems, lambda problem: {"Problem": code(problem)}),
        table("Regressions", report.regressions, _regression),
        movement.overall(report),
        ACCEPT * movement.can_accept(report),
        *rule_tables.for_summary(report),
        table("Arms", report.arms, _arm),
        table("Failures", [g for g in groups if g.example.status == "failed"], partial(_group, report)),
        table("Errors", [g for g in groups if g.example.status == "error"], partial(_group, report)),
        table("Scenarios with cases", sorted(report.scenarios, key=figures.worst_first), _scenario),
        table("Cells with failures or errors", troubled, partial(_cell, report, worst)),
        table("Models", sorted(report.models, key=figures.worst_first), _model),
        table("Revisions", _revisions(attempts), _revision),
        table("Cells that passed every attempt", fine, partial(_cell, report, worst)),
        table("Left out of the plan", report.plan.left_out, lambda reason: {"What and why": code(reason)}),
        table("Servers", list(statistics.servers_of(attempts).items()), _servers),
        table("What was really requested", _requests(report), _request),
        table("Sandbox", [] if report.checks else _sandboxes(report), _sandbox),
        table("Notes", _notes(report), lambda note: {"Note": code(note[0]), "Attempts": str(note[1])}),
    )


def _model_name(
    subject: Verdict | CellStatistics | ModelStatistics | ScenarioStatistics | ComparedArm,
) -> str:
    return code(subject.model) + " (rehearsal)" * subject.rehearsal


def cell_name(subject: Verdict | CellStatistics) -> dict[str, str]:
    return {axis.capitalize(): code(value) for axis, value in subject.axes.items()} | {
        "Model": _model_name(subject)
    }


def _rates(measured: Statistics) -> dict[str, str]:
    return {
        "Passed": figures.passes(measured) + figures.without_added(measured),
        "95% interval": figures.interval(measured),
        "Errors": figures.counted(measured.errors),
        "Fails most": code(measured.worst_check),
        "Accuracy": percent(measured.accuracy),
        "Force-accepted": figures.force_accepted(measured),
    }


def _cell(report: Report, worst: dict[CellKey, ReportedVerdict], cell: CellStatistics) -> dict[str, str]:
    troubled = cell.passed < cell.attempts
    return {
        "": MARKS[figures.cell_standing(cell)],
        **cell_name(cell),
        "Pattern": figures.pattern(cell) if cell.failed or not cell.graded else NONE,
        **_rates(cell),
        "Against the baseline": movement.against_baseline(report, cell) or NONE,
        "Trend": " ".join(point.text for point in movement.trend(report, cell)[-TREND:]) or NONE,
        "Minimum": percent(cell.min_pass_rate),
        "pass^3": percent(cell.pass_k.get(3)),
        "validationOutcome": figures.outcomes(cell),
        **figures.spending(cell),
        "Repeat it": command(repeat_command(worst[cell.cell])) if troubled else NONE,
    }


def _model(model: ModelStatistics) -> dict[str, str]:
    return {"Model": _model_name(model), **_rates(model), **figures.spending(model)}


def _scenario(scenario: ScenarioStatistics) -> dict[str, str]:
    return {
        "Scenario": code(scenario.scenario),
        "Agent": code(scenario.agent),
        "Model": _model_name(scenario),
        "Arm": code(scenario.arm),
        "Cases": figures.failing_cases(scenario),
        "Worst cases": _some(scenario.failing_cases),
        **_rates(scenario),
        **figures.spending(scenario),
    }


def _regression(regression: Regression) -> dict[str, str]:
    return {
        "What fell": code(regression.name),
        "Baseline": movement.rate(regression.base),
        "Now": movement.now(regression),
        "Mostly on": code(regression.check),
        "Chance if nothing changed": figures.p_value(regression.p),
    }


def _arm(compared: ComparedArm) -> dict[str, str]:
    return {
        "Agent": code(compared.agent),
        "Model": _model_name(compared),
        "Baseline arm": code(figures.arm_name(compared.base)),
        "Arm": code(figures.arm_name(compared.new)),
        **figures.arm_facts(compared),
        "Scenarios and cases": str(compared.strata),
    }


def _group(report: Report, group: mistakes.Group) -> dict[str, str]:
    example, finding = group.example, mistakes.first_finding(group.example)
    forgiven = f", {excuse}" if (excuse := figures.excuse(report, example)) else ""
    cells = Counter(attempt.label("rehearsal" * attempt.rehearsal) for attempt in group.attempts)
    return {
        "Attempts": f"{len(group.attempts):,}",
        "First mistake" if example.status == "failed" else "Cause": code(group.name),
        "What happened": code(example.message),
        "Status": f"{example.status}: {example.cause}{forgiven}",
        "validationOutcome": example.validation_outcome if had_criteria(example) else NONE,
        "Where": _some([label for label, _ in cells.most_common()]),
        "Example": code(example.name),
        "And so": code(example.following),
        "Check": code(place_of(finding) if finding else None),
        "Repeat it": command(repeat_command(example)),
    }


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - NAMED:,} more" if len(names) > NAMED else ""
    return ", ".join(map(code, names[:NAMED])) + more or NONE


def _revisions(attempts: Sequence[ReportedVerdict]) -> list[list[ReportedVerdict]]:
    """Each cell's attempts, worst first, with the revisions of a scenario next to each other."""
    if len({attempt.revision for attempt in attempts}) < 2:
        return []
    groups = statistics.grouped(attempts, lambda attempt: attempt.cell).values()
    return sorted(groups, key=lambda group: [part or "" for part in group[0].cell])


def _revision(group: Sequence[Verdict]) -> dict[str, str]:
    [cell] = statistics.cells(group)
    held = sum(bool(attempt.critical_passed) for attempt in group if attempt.status != "error")
    errors = f", {figures.counted(cell.errors)}" if cell.errors else ""
    findings = (f for attempt in group for f in attempt.findings if f.check == cell.worst_check)
    finding = next((f"{f.check}: {f.seen}" for f in findings), group[0].message)
    names = cell_name(cell)
    revision = names.pop("Arm")
    return {
        "Revision": revision if cell.arm else "built-in",
        **names,
        "Critical result": f"{held}/{cell.graded} passed{errors}",
        "validationOutcome": figures.outcomes(cell),
        "Accuracy": percent(cell.accuracy),
        "Main finding": code(finding) if finding else "none",
    }


def _servers(reached: tuple[str, list[str]]) -> dict[str, str]:
    return {"Model": code(reached[0]), "Server": code(", ".join(reached[1]))}


def _requests(report: Report) -> list[tuple[str, str, str]]:
    return list(dict.fromkeys((a.agent, a.model, sent) for a in report.attempts for sent in a.requested))


def _request(sent: tuple[str, str, str]) -> dict[str, str]:
    return dict(zip(("Agent", "Model", "Requested"), map(code, sent), strict=True))


def _sandboxes(report: Report) -> list[tuple[tuple[str, str | None, str], int]]:
    return Counter((a.agent, a.agent_version, figures.sandbox(a)) for a in report.attempts).most_common()


def _sandbox(counted: tuple[tuple[str, str | None, str], int]) -> dict[str, str]:
    (agent, version, protections), attempts = counted
    return {
        "Agent": code(agent),
        "Version": code(version),
        "Protections": code(protections),
        "Attempts": str(attempts),
    }


def _notes(report: Report) -> list[tuple[str, int]]:
    return Counter(note for a in report.attempts for note in dict.fromkeys(a.notes)).most_common()
