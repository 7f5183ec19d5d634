"""A verdict in plain text, for the console and for JUnit."""

from turnproof.verdict import Finding, Verdict

REHEARSAL = "A rehearsal runs the scripted model, and says nothing about any real model."


def status_line(verdict: Verdict) -> str:
    """The status and its cause, the validation outcome, and whether it was a rehearsal."""
    status = f"{verdict.status} ({verdict.cause})" if verdict.cause else verdict.status
    return f"{status}, validationOutcome {verdict.validation_outcome}{', rehearsal' * verdict.rehearsal}"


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
    return lines + [_labelled(label, text) for label, text in facts.items() if text]


def _repeats_a_finding(verdict: Verdict) -> bool:
    return verdict.cause == "contract" and any(f.rule and f.rule in verdict.message for f in verdict.findings)


def _finding(finding: Finding) -> list[str]:
    place = f" ({finding.file}:{finding.line or 1})" if finding.file else ""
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
