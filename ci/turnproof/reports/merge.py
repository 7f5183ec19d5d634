"""Join the reports of one plan's shards. The folders were downloaded, so nothing in them is trusted."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from turnproof.errors import UsageError
from turnproof.redaction.redact import Redactor
from turnproof.reports.folder import JOURNAL, ArtifactFolder, publish
from turnproof.reports.history import EMPTY, Baseline
from turnproof.reports.report import REPORT, Report, ReportedVerdict, Shard, differs, read_bounded
from turnproof.text import clip
from turnproof.verdict import CellKey, Plan, Planned

MOST_REPEATS = 100_000


class LocatedVerdict(NamedTuple):
    attempt: ReportedVerdict
    folder: Path


def merge(
    sources: Iterable[Path], out: Path, redactor: Redactor, baseline: Baseline | None = None
) -> tuple[Report, Path]:
    """Write the joined reports to a new subfolder of `out`. Raises UsageError if the plans differ.

    `baseline` is for shards that were given none.
    """
    inputs = _Inputs()
    for file in dict.fromkeys(file for source in sources for file in _reports(source, inputs.problems)):
        inputs.add(file)
    if not inputs.plan.attempts and not inputs.problems:
        inputs.problems.append(f"No {REPORT} was found. Did the jobs upload their artifacts?")
    plan, baseline = inputs.judged_by(baseline)

    folder = ArtifactFolder(out)
    missing = inputs.missing()
    attempts: list[ReportedVerdict] = []
    for planned in inputs.expected():
        if not (runs := inputs.runs_of(planned)):
            attempts.append(ReportedVerdict.error(planned, "missing", missing, invocation=folder.path.name))
        for rerun, (attempt, source) in enumerate(runs):
            attempt = attempt.model_copy(update={"rerun": rerun})
            attempts.append(folder.copy(attempt, source, len(attempts) + 1, redactor))

    problems = dict.fromkeys(clip(redactor(problem), 1000) for problem in inputs.problems + folder.problems)
    report = Report(
        invocation=folder.path.name,
        commits=tuple(inputs.commits),
        problems=tuple(problems),
        attempts=tuple(attempts),
        plan=plan,
        baseline=baseline,
        resumes=tuple(inputs.resumed),
    )
    return publish(report, folder.path, redactor), folder.path


class _Inputs:
    """The attempts of every report so far, by cell, then by repeat and then by invocation."""

    def __init__(self) -> None:
        self.plan = Plan(attempts=())
        self.problems: list[str] = []
        self.commits: dict[str, None] = {}
        self.resumed: dict[str, None] = {}
        self._found: dict[CellKey, dict[int, dict[str, LocatedVerdict]]] = defaultdict(dict)
        self._baseline: Baseline | None = None
        self._first: Path | None = None
        self._plan_json = b""
        self._last: dict[CellKey, Planned] = {}
        self._shards: set[Shard | None] = set()

    def add(self, file: Path) -> None:
        try:
            report = self._read(file)
        except UsageError as error:
            self.problems.append(str(error))
            return
        if report.plan.attempts:
            self._adopt(report, file)
        if not all(map(self._is_planned, report.attempts)):
            self.problems.append(f"{file} is damaged: it holds an attempt that is not in its plan.")
            return
        self.problems += report.problems
        self.commits |= dict.fromkeys(report.commits)
        self.resumed |= dict.fromkeys(report.resumes)
        if report.attempts:
            self._shards.add(report.shard)
        for attempt in report.attempts:
            if not attempt.is_unreported:
                self._keep(LocatedVerdict(attempt, file.parent))

    def judged_by(self, given: Baseline | None) -> tuple[Plan, Baseline | None]:
        """The plan and the baseline of the joined report."""
        if given is None or given == self._baseline:
            return self.plan, self._baseline
        if self._baseline and self._baseline.cells:
            raise UsageError(f"{self._first} was run against another baseline. Drop --baseline.")
        # No attempts could be added in doubt, so each cell is judged on those that it has.
        fixed = tuple(planned.model_copy(update={"max_repeat": None}) for planned in self.plan.attempts)
        return self.plan.model_copy(update={"attempts": fixed}), given

    def expected(self) -> Iterator[Planned]:
        """The plan's attempts, and after each cell's those that were added in doubt."""
        for planned in self.plan.attempts:
            yield planned
            if planned is self._last[planned.cell]:
                made = max(self._found[planned.cell], default=0)
                yield from map(planned.repeated, range(planned.repeat + 1, made + 1))

    def runs_of(self, planned: Planned) -> list[LocatedVerdict]:
        """Oldest first. An error is left out if `--resume` has run that attempt again."""
        runs = sorted(self._found[planned.cell].get(planned.repeat, {}).items())
        return [run for name, run in runs if not (run.attempt.status == "error" and name in self.resumed)]

    def _is_planned(self, attempt: ReportedVerdict) -> bool:
        if not (last := self._last.get(attempt.cell)):
            return False
        alike = (attempt.rehearsal, attempt.min_pass_rate) == (last.rehearsal, last.min_pass_rate)
        return alike and 1 <= attempt.repeat <= max(last.repeat, min(last.max_repeat or 0, MOST_REPEATS))

    def _read(self, file: Path) -> Report:
        """Every shard repeats the whole plan, which would take longer to parse than its own attempts."""
        data = read_bounded(file)
        if not (self._plan_json and self._plan_json in data):
            return Report.parse(data, file)
        return Report.parse(data.replace(self._plan_json, b'"plan":{"attempts":[]}'), file).replacing(
            plan=self.plan
        )

    def _adopt(self, report: Report, file: Path) -> None:
        """Take the first plan and its baseline, and refuse any that differs from them."""
        if not self._first:
            self._first, self.plan, self._baseline = file, report.plan, report.baseline
            self._last = {p.cell: p for p in sorted(self.plan.attempts, key=lambda planned: planned.repeat)}
            self._plan_json = b'"plan":' + self.plan.model_dump_json().encode()
        why = None if report.plan is self.plan else differs(self.plan, report.plan)
        if why or (report.baseline or EMPTY) != (self._baseline or EMPTY):
            raise UsageError(
                f"{self._first} and {file} belong to different plans, so they cannot be merged: "
                f"{why or 'they have different baselines'}. "
                "Run every shard with the same arguments and settings, apart from --shard."
            )

    def _keep(self, found: LocatedVerdict) -> None:
        """Of two copies, keep one that did not pass, and then one that still has its trace."""
        runs = self._found[found.attempt.cell].setdefault(found.attempt.repeat, {})
        copies = (runs.get(found.attempt.invocation, found), found)
        runs[found.attempt.invocation] = min(
            copies, key=lambda copy: (copy.attempt.status == "passed", not copy.attempt.trace_file)
        )

    def missing(self) -> str:
        """What to say of an attempt that no report holds."""
        came = {shard.index: shard.of for shard in self._shards if shard}
        # A report that was merged before does not tell which shards it holds.
        of = 0 if None in self._shards else max(came.values(), default=0)
        absent = [f"{i}/{of}" for i in range(1, min(of, len(self.plan.attempts)) + 1) if i not in came]
        shards = f" There is no usable report of shard {clip(', '.join(absent), 200)}." if absent else ""
        return f"No report holds a verdict for this attempt.{shards}"


def _reports(source: Path, problems: list[str]) -> Iterator[Path]:
    if source.is_file():
        yield source.resolve()
        return

    def unreadable(error: OSError) -> None:
        problems.append(f"Cannot read {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(source.resolve(), onerror=unreadable):
        folders.sort()
        report = Path(parent, REPORT)
        if REPORT in files and report.is_file() and not report.is_symlink():
            yield report
        elif REPORT in files:
            problems.append(f"{report} is not a regular file.")
        elif JOURNAL in files:
            problems.append(f"{parent} has no {REPORT}. `turnproof report` rebuilds it from what was saved.")
