"""summary.md, for a job's summary page: worst news first."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from turnproof.reports import figures, statistics
from turnproof.reports.figures import percent
from turnproof.reports.markdown import code, document, table
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.reports.statistics import CellStatistics, ModelStatistics, Statistics
from turnproof.verdict import Verdict

MARKS = {"failed": "❌", "error": "⚠️", "forgiven": "🟡", "passed": "✅"}


def render(report: Report) -> str:
    attempts = sorted(report.attempts, key=partial(figures.attempt_rank, report))
    cells = sorted(report.cells, key=figures.cell_rank)
    troubled = [cell for cell in cells if cell.passed < cell.attempts]
    models = sorted(report.models, key=lambda model: model.pass_rate)
    rehearsals = figures.rehearsals(report)
    return document(
        f"## {MARKS[report.exit_code.name.lower()]} {figures.headline(report)}",
        rehearsals and f"> {rehearsals}",
        table("Problems", report.problems, lambda problem: {"Problem": code(problem)}),
        table("Cells with failures or errors", troubled, _cell),
        table("Failures", [a for a in attempts if a.status == "failed"], partial(_attempt, report)),
        table("Errors", [a for a in attempts if a.status == "error"], partial(_attempt, report)),
        table("Models", models, _model),
        table("Revisions", _revisions(attempts), _revision),
        table("Cells that passed every attempt", cells[len(troubled) :], _cell),
        table("Left out of the plan", report.plan.left_out, lambda reason: {"What and why": code(reason)}),
        table("Servers", list(statistics.servers_of(attempts).items()), _servers),
        table("What was really requested", _requests(report), _request),
        table("Sandbox", _sandboxes(report), _sandbox),
        table("Notes", _notes(report), lambda note: {"Note": code(note[0]), "Attempts": str(note[1])}),
    )


def _model_name(subject: Verdict | CellStatistics | ModelStatistics) -> str:
    return code(subject.model) + " (rehearsal)" * subject.rehearsal


def cell_name(subject: Verdict | CellStatistics) -> dict[str, str]:
    return {axis.capitalize(): code(value) for axis, value in subject.axes.items()} | {
        "Model": _model_name(subject)
    }


def _rates(measured: Statistics) -> dict[str, str]:
    return {
        "Passed": f"{measured.passed}/{measured.attempts}",
        "95% interval": figures.interval(measured),
        "Errors": figures.counted(measured.errors),
        "Fails most": code(measured.worst_check),
        "Accuracy": percent(measured.accuracy),
        "Force-accepted": figures.force_accepted(measured),
    }


def _cell(cell: CellStatistics) -> dict[str, str]:
    return {
        "": MARKS[figures.cell_standing(cell)],
        **cell_name(cell),
        **_rates(cell),
        "Minimum": percent(cell.min_pass_rate),
        "pass^3": percent(cell.pass_k.get(3)),
        "validationOutcome": figures.counted(cell.validation_outcomes),
        **figures.spending(cell),
    }


def _model(model: ModelStatistics) -> dict[str, str]:
    return {"Model": _model_name(model), **_rates(model), **figures.spending(model)}


def _attempt(report: Report, attempt: ReportedVerdict) -> dict[str, str]:
    forgiven = ", within the minimum pass rate" * report.forgives(attempt)
    return {
        **cell_name(attempt),
        "Repeat": figures.repeat(attempt),
        "Status": f"{attempt.status}: {attempt.cause}{forgiven}",
        "validationOutcome": attempt.validation_outcome,
        "Checks": code(
            ", ".join(finding.check for finding in attempt.own_findings) or ", ".join(attempt.failed_checks)
        )
        + f", and so {code(attempt.following)}" * bool(attempt.following),
        "What happened": code(attempt.message),
    }


def _revisions(attempts: Sequence[ReportedVerdict]) -> list[list[Verdict]]:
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
        "Revision": revision if cell.revision else "built-in",
        **names,
        "Critical result": f"{held}/{cell.attempts} passed{errors}",
        "validationOutcome": figures.counted(cell.validation_outcomes),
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
