"""GitHub workflow commands that put each failure on the line of its check."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from turnproof.reports.explanation import had_criteria, repeat_command
from turnproof.reports.figures import plural
from turnproof.reports.movement import regression_line
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.text import clean, clip

MOST_PER_LEVEL = 10  # GitHub silently drops the rest of a step's annotations
LONGEST_MESSAGE = 4096

_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A", "\x85": "%0A", "\u2028": "%0A", "\u2029": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class _Location(NamedTuple):
    """Attempts that went wrong in the same place share one annotation."""

    level: str
    title: str
    file: str | None = None
    line: int | None = None


def render(report: Report) -> list[str]:
    """What turns the run red is an error. A forgiven failure or a minor finding is a warning."""
    places: dict[_Location, list[tuple[ReportedVerdict, str]]] = defaultdict(list)
    for attempt in report.attempts:
        for place, message in _messages_of(attempt, report):
            places[place].append((attempt, message))
    annotations = [(_Location("error", "turnproof"), problem) for problem in report.all_problems]
    annotations += [
        (_Location("error", "Regression"), regression_line(one)) for one in report.regressions[:3]
    ]
    annotations += [
        (place, _message(places[place])) for place in sorted(places, key=lambda place: -len(places[place]))
    ]
    commands = []
    for level in ("error", "warning"):
        shown = [(place, message) for place, message in annotations if place.level == level]
        if len(shown) > MOST_PER_LEVEL:
            more = f"{len(shown) - MOST_PER_LEVEL + 1} more {level}s are in the job's summary."
            shown[MOST_PER_LEVEL - 1 :] = [(_Location(level, "turnproof"), more)]
        commands += [_command(place, message) for place, message in shown]
    return commands


def _messages_of(attempt: ReportedVerdict, report: Report) -> Iterator[tuple[_Location, str]]:
    level = "warning" if attempt.status == "passed" or report.forgives(attempt) else "error"
    if attempt.status == "error":
        yield _Location(level, f"{attempt.model}: error ({attempt.cause})"), attempt.message
    elif attempt.status == "failed" and not (attempt.cause == "contract" and attempt.findings):
        yield _Location(level, f"{attempt.scenario}: failed ({attempt.cause})"), attempt.message
    # The findings of an attempt that ended in an error would distract from the error.
    if attempt.status != "error" or attempt.cause == "invalid":
        for finding in attempt.own_findings:
            step = f" (step {finding.step})" if finding.step is not None else ""
            its_level = "warning" if finding.severity == "minor" else level
            place = _Location(its_level, f"{attempt.scenario}: {finding.check}", finding.file, finding.line)
            yield place, f"{finding.rule}{step}\nExpected: {finding.expected}\nSeen: {finding.seen}"


def _message(messages: Sequence[tuple[ReportedVerdict, str]]) -> str:
    first, message = messages[0]
    rehearsal = " (rehearsal)"
    status = f"{first.name}{rehearsal * first.rehearsal}: {first.status}"
    outcome = f", validationOutcome {first.validation_outcome}" * had_criteria(first)
    lines = [clip(message, 2000), status + outcome]
    if first.status != "passed":
        lines.append(f"Repeat: {repeat_command(first)}")
    if len(messages) > 1:
        models = Counter(attempt.model + rehearsal * attempt.rehearsal for attempt, _ in messages)
        lines.append("In all: " + ", ".join(f"{plural(n, 'time')} on {m}" for m, n in models.most_common()))
    return "\n".join(lines)


def _command(place: _Location, message: str) -> str:
    file = _in_repository(place.file) if place.file else None
    properties = {"file": file, "line": file and place.line, "title": clip(place.title, 255)}
    named = ",".join(
        f"{key}={clean(str(value)).translate(_PROPERTY)}" for key, value in properties.items() if value
    )
    command = f"::{place.level} {named}::{clip(clean(message), LONGEST_MESSAGE).translate(_MESSAGE)}"
    # The runner's older syntax is recognised anywhere in a line.
    return command.replace("##[", "## [")


def _in_repository(file: str) -> str | None:
    """GitHub wants a path from the repository's root. A built-in scenario may lie elsewhere."""
    root, path = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve(), Path(file).resolve()
    is_own = path.is_relative_to(root) and "site-packages" not in path.relative_to(root).parts
    return path.relative_to(root).as_posix() if is_own else None
