"""junit.xml, valid against Jenkins's junit-10 schema."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import junit_xml

from turnproof.disk import write_atomically
from turnproof.errors import Exit
from turnproof.reports.explanation import REHEARSAL, explain, status_line
from turnproof.reports.report import Report, ReportedVerdict
from turnproof.text import clean

JUNIT = "junit.xml"


@dataclass(frozen=True, slots=True)
class JunitCase:
    """Its text must be redacted already. `group` is the class name, and `cause` the type of a failure."""

    name: str
    outcome: Literal["passed", "failed", "error", "skipped"]
    message: str = ""
    details: str = ""
    duration: float = 0
    group: str = ""
    cause: str | None = None
    output: str = ""


def render(report: Report) -> bytes:
    """One case for each attempt. It is red exactly when the exit code is not 0."""
    cases = [_attempt(report, attempt) for attempt in report.attempts]
    if report.exit_code != Exit.PASSED and not any(case.outcome in ("failed", "error") for case in cases):
        message = " ".join(report.all_problems) or "The report has no attempts."
        cases.append(JunitCase("the invocation", "error", message, cause="harness"))
    return _document("turnproof", cases)


def write_cases(path: Path, suite: str, cases: Iterable[JunitCase]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, _document(suite, cases))


def _document(suite: str, cases: Iterable[JunitCase]) -> bytes:
    """A name that comes again is numbered, because a passing case can hide a failure of the same name."""
    seen: Counter[str] = Counter()
    tests = []
    for case in cases:
        name = base = " ".join(clean(case.name).split())
        while name in seen:
            seen[base] += 1
            name = f"{base} ({seen[base]})"
        seen[name] += 1
        tests.append(_test(case, name, suite))
    element = junit_xml.TestSuite(clean(suite), tests).build_xml_doc()
    # The schema knows no `disabled`, and allows three decimals.
    del element.attrib["disabled"]
    element.set("time", f"{float(element.attrib['time']):.3f}")
    totals = {key: element.attrib[key] for key in ("tests", "failures", "errors", "time")}
    root = ElementTree.Element("testsuites", totals)
    root.append(element)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _attempt(report: Report, attempt: ReportedVerdict) -> JunitCase:
    forgiven = report.forgives(attempt)
    ruling = report.decision.rulings[attempt.cell] if attempt.status == "failed" else None
    message = f"{status_line(attempt, with_outcome=True)}: {attempt.message}".removesuffix(": ")
    if ruling == "minimum":
        message = f"Its cell met the minimum pass rate of {attempt.min_pass_rate}. It {message}"
    elif ruling == "noise":
        message = f"Its cell is within the baseline's noise. It {message}"
    elif ruling == "regression":
        message = f"It is part of a regression from the baseline. It {message}"
    return JunitCase(
        name=attempt.name + " (rehearsal)" * attempt.rehearsal,
        outcome="skipped" if forgiven else attempt.status,
        message=message,
        details="" if attempt.status == "passed" else "\n".join(explain(attempt)),
        duration=attempt.duration,
        group=attempt.scenario,
        cause=attempt.cause,
        output=f"status: {attempt.status}\nvalidationOutcome: {attempt.validation_outcome}\n"
        + REHEARSAL * attempt.rehearsal,
    )


def _test(case: JunitCase, name: str, suite: str) -> junit_xml.TestCase:
    test = junit_xml.TestCase(name, clean(case.group or suite), max(0, case.duration), clean(case.output))
    # junit-xml 1.9 writes a failure that has no text as a pass.
    message, details = clean(case.message) or case.outcome, clean(case.details)
    match case.outcome:
        case "failed":
            test.add_failure_info(message, details, clean(case.cause or ""))
        case "error":
            test.add_error_info(message, details, clean(case.cause or ""))
        case "skipped":
            test.add_skipped_info(message, details)
        case "passed":
            test.stdout = test.stdout or clean(f"{case.message}\n{case.details}").strip()
    return test
