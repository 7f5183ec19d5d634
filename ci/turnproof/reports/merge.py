"""Join the reports of one plan's shards. The folders were downloaded, so nothing in them is trusted."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from turnproof.errors import UsageError
from turnproof.redaction.redact import Redactor
from turnproof.reports.folder import JOURNAL, NO_ROOM, ArtifactFolder, publish, without_trace
from turnproof.reports.report import REPORT, Report, ReportedVerdict, Shard, read_bounded
from turnproof.text import clip
from turnproof.verdict import Plan, Planned

_TRACE_FILE = re.compile(r"traces/[\w-]{1,200}\.jsonl", re.ASCII)
_identity = attrgetter(*Planned.model_fields)


class LocatedVerdict(NamedTuple):
    attempt: ReportedVerdict
    folder: Path


def merge(sources: Iterable[Path], out: Path, redactor: Redactor) -> tuple[Report, Path]:
    """Write the joined reports to a new subfolder of `out`. Raises UsageError if the plans differ."""
    inputs = _Inputs()
    for file in dict.fromkeys(file for source in sources for file in _reports(source, inputs.problems)):
        inputs.add(file)
    if not inputs.plan.attempts and not inputs.problems:
        inputs.problems.append(f"No {REPORT} was found. Did the jobs upload their artifacts?")

    folder = ArtifactFolder(out)
    missing = inputs.missing()
    attempts: list[ReportedVerdict] = []
    for planned in inputs.plan.attempts:
        runs = inputs.found[_identity(planned)]
        if not runs:
            attempts.append(ReportedVerdict.error(planned, "missing", missing, invocation=folder.path.name))
        for rerun, invocation in enumerate(sorted(runs)):
            attempt, source = runs.pop(invocation)
            attempt = folder.admit(attempt.model_copy(update={"rerun": rerun}), redactor)
            attempts.append(_with_trace(attempt, source, folder, len(attempts) + 1, redactor))

    problems = dict.fromkeys(clip(redactor(problem), 1000) for problem in inputs.problems + folder.problems)
    report = Report(
        invocation=folder.path.name, problems=tuple(problems), attempts=tuple(attempts), plan=inputs.plan
    )
    return publish(report, folder.path, redactor), folder.path


class _Inputs:
    """The attempts of every report so far, by planned attempt and then by invocation."""

    def __init__(self) -> None:
        self.plan = Plan(attempts=())
        self.found: dict[tuple[object, ...], dict[str, LocatedVerdict]] = defaultdict(dict)
        self.problems: list[str] = []
        self._first: Path | None = None
        self._plan_json = b""
        self._planned: set[tuple[object, ...]] = set()
        self._shards: set[Shard | None] = set()

    def add(self, file: Path) -> None:
        try:
            report = self._read(file)
        except UsageError as error:
            self.problems.append(str(error))
            return
        if report.plan is not self.plan:
            self._adopt(report.plan, file)
        if not self._planned.issuperset(map(_identity, report.attempts)):
            self.problems.append(f"{file} is damaged: it holds an attempt that is not in its plan.")
            return
        self.problems += report.problems
        if report.attempts:
            self._shards.add(report.shard)
        for attempt in report.attempts:
            if attempt.cause != "missing":
                self._keep(LocatedVerdict(attempt, file.parent))

    def _read(self, file: Path) -> Report:
        """Every shard repeats the whole plan, which would take longer to parse than its own attempts."""
        data = read_bounded(file)
        if not (self._plan_json and self._plan_json in data):
            return Report.parse(data, file)
        return Report.parse(data.replace(self._plan_json, b'"plan":{"attempts":[]}'), file).replacing(
            plan=self.plan
        )

    def _adopt(self, plan: Plan, file: Path) -> None:
        """Take the first plan that is not empty, and refuse any that differs from it."""
        planned = set(map(_identity, plan.attempts))
        if planned and not self._planned:
            self._first, self.plan, self._planned = file, plan, planned
            self._plan_json = b'"plan":' + plan.model_dump_json().encode()
        elif planned and planned != self._planned:
            raise UsageError(
                f"{self._first} and {file} belong to different plans, so they cannot be merged. "
                "Run every shard with the same arguments and settings, apart from --shard."
            )

    def _keep(self, found: LocatedVerdict) -> None:
        """Of two copies, keep one that did not pass, and then one that still has its trace."""
        runs = self.found[_identity(found.attempt)]
        copies = (runs.get(found.attempt.invocation, found), found)
        runs[found.attempt.invocation] = min(
            copies, key=lambda copy: (copy.attempt.status == "passed", not copy.attempt.trace_file)
        )

    def missing(self) -> str:
        """What to say of an attempt that no report holds."""
        came = {shard.index: shard.of for shard in self._shards if shard}
        # A report that was merged before does not tell which shards it holds.
        of = 0 if None in self._shards else max(came.values(), default=0)
        absent = [f"{i}/{of}" for i in range(1, min(of, len(self._planned)) + 1) if i not in came]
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
        if REPORT in files and _is_plain_file(report):
            yield report
        elif REPORT in files:
            problems.append(f"{report} is not a regular file.")
        elif JOURNAL in files:
            problems.append(f"{parent} has no {REPORT}. `turnproof report` rebuilds it from what was saved.")


def _with_trace(
    attempt: ReportedVerdict, source: Path, folder: ArtifactFolder, number: int, redactor: Redactor
) -> ReportedVerdict:
    if not attempt.trace_file:
        return attempt
    lost = "The trace was not among the shard's artifacts."
    if not _TRACE_FILE.fullmatch(attempt.trace_file) or (source / "traces").is_symlink():
        return without_trace(attempt, lost)
    file = source / attempt.trace_file
    try:
        if not _is_plain_file(file):
            return without_trace(attempt, lost)
        if file.stat().st_size > folder.room(attempt.status):
            return without_trace(attempt, NO_ROOM)
        data = file.read_bytes()
    except OSError:
        return without_trace(attempt, lost)
    return folder.attach(attempt, number, data, redactor)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
