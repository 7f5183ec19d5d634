"""The output of a command whose results are cases rather than attempts: the console, and junit.xml."""

from collections import Counter
from pathlib import Path
from textwrap import indent

from turnproof.errors import Exit
from turnproof.reports.console import Console
from turnproof.reports.folder import ArtifactFolder
from turnproof.reports.junit import JUNIT, JunitCase, write_cases

_LABELS = {"passed": "ok", "failed": "FAIL", "error": "ERROR", "skipped": "skip"}


class CaseOutput:
    def __init__(self, suite: str, out: Path, *, verbose: bool) -> None:
        self._suite = suite
        self._folder = ArtifactFolder(out)
        self._verbose = verbose
        self._console = Console()
        self._cases: list[JunitCase] = []

    def add(self, case: JunitCase) -> None:
        self._cases.append(case)
        if self._verbose or case.outcome in ("failed", "error"):
            explanation = [indent(text, " " * 6) for text in (case.message, case.details) if text]
            self._console.say("\n".join([f"{_LABELS[case.outcome]:<6}{case.name}", *explanation]))

    def close(self, evidence: Path | None = None, *, interrupted: bool = False) -> Exit:
        if interrupted:
            message = "It was stopped before every case had run."
            self.add(JunitCase("the invocation", "error", message, cause="interrupted"))
        by_name = sorted(self._cases, key=lambda case: case.name)
        try:
            write_cases(self._folder.path / JUNIT, self._suite, by_name)
        except OSError as error:
            self.add(JunitCase(JUNIT, "error", f"It could not be written: {error.strerror}."))
        n = Counter(case.outcome for case in self._cases)
        totals = f"{n['passed']} passed, {n['failed'] + n['error']} failed, {n['skipped']} skipped"
        lines = [f"{self._suite}: {totals}", f"Artifacts: {self._folder.path}"]
        if evidence:
            lines.append(f"Evidence:  {evidence}")
        self._console.say("\n".join(lines))
        return Exit.FAILED if n["failed"] else Exit.ERROR if n["error"] else Exit.PASSED
