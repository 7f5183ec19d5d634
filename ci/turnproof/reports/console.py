"""What an invocation prints: live progress on a terminal, plain lines elsewhere, or JSON lines."""

import json as jsonlib
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from textwrap import indent
from typing import Any, Self, TextIO

from turnproof.reports import annotations, closing, summary
from turnproof.reports.explanation import REHEARSAL, explain, status_line
from turnproof.reports.figures import plural
from turnproof.reports.report import Report
from turnproof.text import LogFormat, inert
from turnproof.trace import Concluded, Event, TaskExecutionResult
from turnproof.verdict import Planned, Verdict
lazy from turnproof.reports.progress import Progress  # Only a terminal needs tqdm.

LABELS = {"passed": ("PASS", "green"), "failed": ("FAIL", "red"), "error": ("ERROR", "yellow")}
LISTED = 20
STEP_SUMMARY_BYTES = 2**20


class Console:
    """Give it only what is redacted already. With `json`, standard output holds the report alone."""

    def __init__(self, json: bool = False, log_format: LogFormat = "text", total: int = 0) -> None:
        self._json = json
        self._json_lines = log_format == "json"
        self._total = total
        self._stream = sys.stderr if json else sys.stdout
        self._running: dict[str, None] = {}
        self._finished: set[str] = set()
        self._progress: Progress | None = None

    def __enter__(self) -> Self:
        if self._total and not self._json_lines and self._stream.isatty() and not os.environ.get("CI"):
            self._progress = Progress(self._stream, self._total)
        return self

    def __exit__(self, *_: object) -> None:
        if self._progress:
            self._progress.stop()
            self._progress = None

    def expect(self, attempts: int, why: str | None = None) -> None:
        """So many attempts are about to start."""
        self._total = len(self._finished) + attempts
        if why:
            self.say(f"{why}: {plural(attempts, 'more attempt')}.")

    def started(self, planned: Planned) -> None:
        self._running[planned.name] = None
        if self._json_lines:
            self._log("started", planned.model_dump(include=set(Planned.model_fields)))
        self._advance()

    def finished(self, verdict: Verdict, *, with_notes: bool = False) -> None:
        """The notes of a clean pass are shown only `with_notes`."""
        self._running.pop(verdict.name, None)
        self._finished.add(verdict.name)
        self._advance()
        if self._json_lines:
            self._log("finished", verdict.model_dump())
            return
        label, colour = LABELS[verdict.status]
        text = f"{verdict.name}  {status_line(verdict)}, {verdict.duration:.1f} s"
        if verdict.status != "passed" or verdict.findings:
            text += "\n" + indent("\n".join(explain(verdict)), " " * 6)
        elif with_notes:
            text += "".join(f"\n      note: {note}" for note in verdict.notes)
        if self._progress:
            self._progress.print(inert(text), f"{label:<6}", colour)
        else:
            _write(self._stream, inert(f"{label:<6}{text}"))

    def say(self, text: str) -> None:
        if self._json_lines:
            self._log("said", {"text": text})
        elif self._progress:
            self._progress.print(inert(text))
        else:
            _write(self._stream, inert(text))

    def closing(self, report: Report, paths: Mapping[str, Path]) -> None:
        """The last lines. `paths` names folders, such as {"artifacts": …, "evidence": …}."""
        self.__exit__()
        if self._json_lines:
            totals = report.model_dump(include={"counts", "exit_code", "problems", "regressions"})
            folders = {label.lower(): str(path) for label, path in paths.items()}
            self._log("closed", totals | {"leftOut": report.plan.left_out} | folders)
        else:
            self._conclude(report, paths)
        if os.environ.get("GITHUB_ACTIONS") == "true":
            self._tell_github(report)
        if self._json:
            _write(sys.stdout, inert(report.model_dump_json(ensure_ascii=True)))

    def concluded(
        self, result: TaskExecutionResult, events: Iterable[Event], evidence: str | None, *, judged: bool
    ) -> None:
        """The end of a single task. It is `judged` if it had criteria."""
        if self._json_lines:
            for event in events:
                if not isinstance(event, Concluded):
                    self._log(event.event, event.model_dump())
            self._log("concluded", result.model_dump() | {"evidenceDir": evidence})
        else:
            lines = [f"{result.final_answer}\n"] if result.final_answer and not self._json else []
            lines += [f"judge: {a.completion_quality}. {a.task_assessment}" for a in result.assessments]
            lines += [f"error ({result.error.cause}): {result.error.message}"] if result.error else []
            outcome = f", validationOutcome {result.validation_outcome}" * judged
            lines.append(f"success {str(result.success).lower()}{outcome}")
            self.say("\n".join([*lines, f"Evidence: {evidence}"]))
        if self._json:
            _write(sys.stdout, inert(result.model_dump_json(ensure_ascii=True)))

    def add_to_job_summary(self, markdown: str) -> None:
        if not (file := os.environ.get("GITHUB_STEP_SUMMARY")):
            return
        text = f"{markdown}\n".encode()
        try:
            with Path(file).open("ab") as step:
                # GitHub drops a larger summary whole, with what earlier commands added to it.
                if step.tell() + len(text) > STEP_SUMMARY_BYTES:
                    self.say("The job summary is full, so nothing was added to it.")
                else:
                    step.write(text)
        except OSError as error:
            self.say(f"Cannot add to the job summary {file}: {error.strerror}.")

    def _conclude(self, report: Report, paths: Mapping[str, Path]) -> None:
        unlisted = [a for a in report.attempts if a.status != "passed" and a.name not in self._finished]
        # The list is cut short, so the first attempt of each cause goes to its head.
        firsts = {attempt.cause: attempt.name for attempt in reversed(unlisted)}.values()
        for attempt in sorted(unlisted, key=lambda a: (a.name not in firsts, report.rank(a)))[:LISTED]:
            self.finished(attempt)
        lines = [f"… and {len(unlisted) - LISTED} more that did not pass."] if len(unlisted) > LISTED else []
        lines += ["", *closing.lines(report)]
        lines += [*(f"Left out: {reason}" for reason in report.plan.left_out), *report.all_problems]
        if any(attempt.rehearsal for attempt in report.attempts):
            lines.append(REHEARSAL)
        lines += closing.how_to_accept(report, paths.get("artifacts"))
        lines.append(report.tally)
        lines += [f"{label.capitalize() + ':':<11}{path}" for label, path in paths.items()]
        self.say("\n".join(lines))

    def _tell_github(self, report: Report) -> None:
        for annotation in annotations.render(report):
            _write(
                sys.stderr if self._json_lines else self._stream, f"::{inert(annotation.removeprefix('::'))}"
            )
        self.add_to_job_summary(summary.render(report))

    def _advance(self) -> None:
        if self._progress:
            oldest = next(iter(self._running), "")
            self._progress.update(len(self._finished), self._total, inert(oldest), len(self._running))

    def _log(self, event: str, fields: Mapping[str, Any]) -> None:
        now = datetime.now(UTC).isoformat(timespec="milliseconds")
        _write(self._stream, inert(jsonlib.dumps({"event": event, "time": now, **fields})))


def _write(stream: TextIO, line: str) -> None:
    """A closed pipe or a narrow encoding must not cost the invocation its reports."""
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(line.encode(encoding, "backslashreplace").decode(encoding) + "\n")
        stream.flush()
    except OSError:
        # What is still buffered would fail again at exit, and replace the exit code with 120.
        with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
