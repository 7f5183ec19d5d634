"""A verdict in plain text, for the console and for JUnit."""

import os
import shlex
from pathlib import Path

from turnproof.reports.report import ReportedVerdict
from turnproof.verdict import Cell, Finding, Verdict

REHEARSAL = "A rehearsal runs the scripted model, and says nothing about any real model."
_SUITES = (Path(__file__).parents[1] / "suites").resolve()
_INSTALLED_SUITES = "/turnproof/suites/"


def status_line(verdict: Verdict, *, with_outcome: bool = False) -> str:
    """The status and its cause, any validation outcome, and whether it was a rehearsal."""
    status = f"{verdict.status} ({verdict.cause})" if verdict.cause else verdict.status
    outcome = f", validationOutcome {verdict.validation_outcome}" * (with_outcome or had_criteria(verdict))
    return f"{status}{outcome}{', rehearsal' * verdict.rehearsal}"


def had_criteria(verdict: Verdict) -> bool:
    """Otherwise its validation outcome is `skipped`, which tells a reader nothing."""
    return verdict.validation_outcome != "skipped" or (
        isinstance(verdict, ReportedVerdict) and verdict.criteria
    )


def place_of(finding: Finding) -> str:
    """Its check's file and line. A built-in scenario is named by its suite and file."""
    if not finding.file:
        return ""
    file = finding.file
    if _INSTALLED_SUITES in file:
        file = file.rpartition(_INSTALLED_SUITES)[2]
    elif file.startswith("/"):
        file = file.removeprefix(f"{_SUITES}/")
    return f"{file}:{finding.line or 1}"


def repeat_command(attempt: ReportedVerdict) -> str:
    """An attempt that never ran, or that 0.1.0 reported, has no command of its own."""
    if attempt.command:
        return attempt.command
    is_built_in = os.path.isfile(f"{_SUITES}/{attempt.scenario}.yaml")  # noqa: PTH113 (Path raises on a long name)
    scenario = [attempt.scenario] if is_built_in else option("--scenario", attempt.scenario)
    return shlex.join(["turnproof", "run", *scenario, *axis_options(attempt, attempt.revision)])


def axis_options(cell: Cell, contract: str | None) -> list[str]:
    """The options of `run` that choose this cell of its scenario. `contract` is the file of its revision."""
    arm = {"--contract": contract} if contract else {"--arm": cell.arm}
    values = {"--agent": cell.agent, "--model": cell.model, "--case": cell.case, **arm}
    return [word for name, value in values.items() if value is not None for word in option(name, value)]


def option(name: str, value: str) -> list[str]:
    return [f"{name}={value}"] if value.startswith("-") else [name, value]


def explain(verdict: Verdict) -> list[str]:
    """What went wrong and how far the agent came, as lines."""
    lines = [verdict.message] if verdict.message and not _repeats_a_finding(verdict) else []
    for finding in verdict.own_findings:
        lines += _finding(finding)
        if finding is verdict.findings[0] and verdict.following:
            lines.append(_labelled("  and so", f"{verdict.following} failed too"))
    facts = {
        "undecided": ", ".join(verdict.undecided_checks),
        "calls": " → ".join(verdict.calls) or ("none" if verdict.status == "failed" else ""),
        "reached": ", ".join(verdict.milestones),
        "requested": ", ".join(verdict.requested),
        "stops": ", ".join(verdict.stop_reasons),
        "notes": "\n".join(verdict.notes),
        "evidence": verdict.evidence_dir,
    }
    if isinstance(verdict, ReportedVerdict) and verdict.status != "passed":
        facts["repeat"] = repeat_command(verdict)
    return lines + [_labelled(label, text) for label, text in facts.items() if text]


def _repeats_a_finding(verdict: Verdict) -> bool:
    return verdict.cause == "contract" and any(f.rule and f.rule in verdict.message for f in verdict.findings)


def _finding(finding: Finding) -> list[str]:
    place = f" ({place_of(finding)})" if finding.file else ""
    severity = "" if finding.severity == "critical" else f" [{finding.severity}]"
    step = [] if finding.step is None else [_labelled("  step", str(finding.step))]
    return [
        f"{finding.check}{severity}: {finding.rule}{place}",
        *step,
        *([] if finding.expected in finding.rule else [_labelled("  expected", finding.expected)]),
        _labelled("  seen", finding.seen),
    ]


def _labelled(label: str, text: str) -> str:
    return f"{label + ':':<12}" + text.replace("\n", "\n" + " " * 12)
